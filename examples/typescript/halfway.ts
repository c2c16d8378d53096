// All that a producer needs of Halfway. Copy this file.
import { randomUUID } from "node:crypto";
import { transaction, type Work } from "./database.js";

const { HALFWAY_URL = "http://127.0.0.1:8080", HALFWAY_TOKEN } = process.env;
const headers = { "content-type": "application/json", ...(HALFWAY_TOKEN && { authorization: `Bearer ${HALFWAY_TOKEN}` }) };
const FENCE = "INSERT INTO halfway_fence (tx_id, outcome, key, half) VALUES ($1, 'commit', $2, $3)";

/** Gives undefined if the gateway does not answer. */
const post = (path: string, body?: string) =>
  fetch(HALFWAY_URL + path, { method: "POST", headers, body, signal: AbortSignal.timeout(2000) })
    .then(async (answer) => ({ status: answer.status, text: await answer.text() }))
    .catch(() => undefined);

/** Runs the work in a transaction. The message goes out if, and only if, that commits. */
export async function send(topic: string, key: string, body: unknown, work: Work): Promise<void> {
  const txId = randomUUID();
  const half = JSON.stringify({ txId, producer: "orders", topic, key, orderingKey: key, body });
  const answer = await post("/half", half);
  const down = !answer || answer.status >= 500 || answer.status === 429;
  if (!down && answer.status >= 300) throw new Error(`Halfway refuses the message: ${answer.text}`);
  await transaction(async (client) => {
    // While the gateway is down the row carries the message, and the gateway publishes it later.
    await client.query(FENCE, [txId, key, down ? half : null]);
    await work(client);
    // The gateway reads the outcome from the table. If the recheck is lost, it does so a few seconds later.
  }).finally(() => void post(`/tx/${txId}/recheck`));
}
