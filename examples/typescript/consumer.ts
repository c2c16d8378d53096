// Keeps a timeline of each order. The gateway pushes its messages here, and it does the work of each one once.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook, WebhookVerificationError } from "standardwebhooks";
import { transaction } from "./database.js";

type Message = { id: string; body: { order: string; step: string } };

const { HALFWAY_PUSH_SECRET } = process.env;
if (!HALFWAY_PUSH_SECRET) throw new Error("Set HALFWAY_PUSH_SECRET to the group's push.secret.");
const webhook = new Webhook(HALFWAY_PUSH_SECRET);

async function handle({ id, body }: Message): Promise<void> {
  // A message can come twice. Its id commits with the work, so a repeat finds the id and does nothing.
  await transaction(async (client) => {
    const { rowCount } = await client.query("INSERT INTO consumed (message_id) VALUES ($1) ON CONFLICT DO NOTHING", [id]);
    if (rowCount) await client.query("INSERT INTO timeline (order_id, step) VALUES ($1, $2)", [body.order, body.step]);
  });
  console.log("handled", body);
}

createServer(async (request, response) => {
  try {
    await handle(webhook.verify(await text(request), request.headers as Record<string, string>) as Message);
    response.writeHead(204).end(); // the ack
  } catch (error) {
    console.error(error);
    response.writeHead(error instanceof WebhookVerificationError ? 401 : 500).end(); // a nack: it will come again
  }
}).listen(Number(process.env.PORT ?? 9001), process.env.HOST ?? "127.0.0.1");
