// Runs half, commit, pull and ack through a generated client. Arguments: URL TOKEN TOPIC.
import { deepStrictEqual } from "node:assert";
import { Configuration, ConsumingApi, TransactionsApi } from "./index";

async function main(basePath: string, accessToken: string, topic: string): Promise<void> {
  const configuration = new Configuration({ basePath, accessToken });
  const transactions = new TransactionsApi(configuration);
  const consuming = new ConsumingApi(configuration);
  const group = "inventory";

  for (const body of [{ sku: "A1", qty: 2 }, [1, "two", { three: 3 }], "naïve 注文"]) {
    const half = await transactions.createHalf({ half: { topic, body } });
    deepStrictEqual(half.state, "pending");
    deepStrictEqual((await consuming.pull({ topic, group, pull: { wait: "0s" } })).messages, []);

    const decided = await transactions.decide({ id: half.txId, verdict: { decision: "commit" } });
    deepStrictEqual(decided.state, "committed");

    const { messages } = await consuming.pull({ topic, group });
    deepStrictEqual(messages.map((message) => [message.txId, message.body]), [[half.txId, body]]);
    await consuming.ack({ topic, group, receipts: { receipts: [messages[0].receipt!] } });

    const shown = await transactions.getTransaction({ id: half.txId });
    deepStrictEqual(shown.messages?.[0].groups?.[0].state, "acked");
  }
}

main(process.argv[2], process.argv[3], process.argv[4]);
