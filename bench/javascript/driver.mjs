// Drives the gateway with its JavaScript client. driver.go describes stdin and stdout.
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Halfway } from "../../web/halfway.js";

const SEQ_DIGITS = 16;
const { url, token, topics, group, window, producers, bodyBytes, rate, keys } = JSON.parse(process.argv[2]);
const halfway = new Halfway({ url, token, retryFor: 0 });
const noise = randomBytes(12 << 20).toString("base64");
const noiseBytes = bodyBytes - SEQ_DIGITS - '""'.length;
let begun = 0;
let stopping = false;

/** @type {Buffer[]} */
const events = [];
setInterval(() => process.stdout.write(Buffer.concat(events.splice(0))), 10);

/** @param {string} kind */
function emit(kind, seq = 0, milliseconds = 0) {
  const event = Buffer.allocUnsafe(1 + 8 + 8);
  event.write(kind);
  event.writeBigUInt64BE(BigInt(seq), 1);
  event.writeBigInt64BE(BigInt(Math.round(milliseconds * 1e6)), 9);
  events.push(event);
}

/** @param {number} began */
async function produce(began) {
  while (!stopping) {
    const seq = begun++;
    const wait = rate ? began + (seq / rate) * 1000 - performance.now() : 0;
    if (wait > 0) await sleep(wait);
    const late = Math.max(0, -wait);
    const sent = performance.now();
    const start = randomInt(noise.length - noiseBytes);
    const body = String(seq).padStart(SEQ_DIGITS, "0") + noise.slice(start, start + noiseBytes);
    const half = { topic: topics[seq % topics.length], key: keys ? `order-${seq}` : undefined, body };
    await halfway.send(half, () => emit("C", seq, performance.now() - late));
    emit("F", seq, performance.now() - sent + late);
  }
}

for (const topic of topics) {
  await halfway.consume({ topic, group, window }, ({ body }) => emit("A", Number(body.slice(0, SEQ_DIGITS)), performance.now())).ready;
}
emit("R");
await once(process.stdin, "data");
process.stdin.once("data", () => (stopping = true));
const began = performance.now();
await Promise.all(Array.from({ length: producers }, () => produce(began)));
emit("S");
