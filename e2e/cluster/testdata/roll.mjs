// Sends until standard input ends, printing a line for each, and then waits for every message.
import assert from "node:assert/strict";
import { Halfway } from "../../../web/halfway.js";

const [token, ...url] = process.argv.slice(2);
const halfway = new Halfway({ url, token });
const unhandled = new Set();
let sending = true;
let finish;
process.stdin.on("end", () => (sending = false)).resume();

const consumer = halfway.consume({ topic: "orders", group: "inventory" }, ({ txId }) => {
  unhandled.delete(txId);
  if (unhandled.size === 0) finish?.();
});
while (sending) {
  const { txId, state } = await halfway.send({ topic: "orders", body: 1 }, (txId) => unhandled.add(txId));
  assert.equal(state, "committed");
  console.log(txId);
}
setTimeout(() => assert.fail(`${unhandled.size} messages never came`), 60_000).unref();
if (unhandled.size > 0) await new Promise((resolve) => (finish = resolve));
await consumer.close();
