// An order service. POST /orders/order-1/paid records that step, and tells the topic "orders".
import { createServer } from "node:http";
import { send } from "./halfway.js";

const TAKE_STEP = "INSERT INTO order_steps (order_id, step) VALUES ($1, $2) ON CONFLICT DO NOTHING";

class AlreadyTaken extends Error {}

async function takeStep(order: string, step: string): Promise<void> {
  await send("orders", order, { order, step }, async (client) => {
    const { rowCount } = await client.query(TAKE_STEP, [order, step]);
    if (!rowCount) throw new AlreadyTaken("The order has taken this step already."); // rolls back, so nothing is sent
  });
}

createServer(async (request, response) => {
  const [, order, step] = request.url?.match(/^\/orders\/([^/?]+)\/([^/?]+)$/) ?? [];
  if (request.method !== "POST" || !order || !step) return response.writeHead(404).end();
  try {
    await takeStep(decodeURIComponent(order), decodeURIComponent(step));
    response.writeHead(201).end();
  } catch (error) {
    if (error instanceof AlreadyTaken) return response.writeHead(409).end(error.message);
    console.error(error);
    response.writeHead(500).end();
  }
}).listen(Number(process.env.PORT ?? 9000), process.env.HOST ?? "127.0.0.1");
