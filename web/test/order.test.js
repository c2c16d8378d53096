// Order by key, timers and traces, in the client and the console.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Nack } from "../halfway.js";
import { visit } from "./browser.js";
import { inbox, startGateway } from "./gateway.js";

const step = (txId) => ({ txId, topic: "orders", orderingKey: "order-1", body: 1 });

test("the client sets, cancels and snoozes timers", async (t) => {
  const gateway = await startGateway(t);
  const client = gateway.client();
  const deliverAt = new Date(Date.now() + 3600_000);
  await client.publish({ ...step("timer"), deliverAt });
  const [message] = (await client.cancel("timer", { reason: "paid" })).messages;
  assert.deepEqual([message.cancelled, new Date(message.dueAt)], [true, deliverAt]);

  await client.publish(step("now"));
  await assert.rejects(client.cancel("now"), { code: "not_cancellable" });
  const attempts = inbox();
  let snoozes = 2;
  const member = client.consume({ topic: "orders", group: "billing" }, ({ attempt }) => {
    attempts.put(attempt);
    if (snoozes-- > 0) throw new Nack("not yet", { snooze: true, delay: "1ms" });
  });
  assert.deepEqual(await attempts.take(3), [1, 1, 1]);
  await member.close();
});

test("halves that share a batch keep their own traces", async (t) => {
  const gateway = await startGateway(t);
  let traceparent;
  const client = gateway.client({ trace: () => ({ traceparent }) });
  const traces = Array.from({ length: 12 }, (_, n) =>
    n % 3 ? `00-${"a".repeat(32)}-${String(n).padStart(16, "0")}-01` : undefined,
  );
  const sent = traces.map((trace, n) => ((traceparent = trace), client.half({ topic: "orders", body: n })));
  for (const [n, { txId }] of (await Promise.all(sent)).entries())
    assert.equal((await gateway.call("GET", `/tx/${txId}`)).messages[0].headers?.traceparent, traces[n]);
});

test("the console leads from a held key to its half, and withdraws a timer", async (t) => {
  const gateway = await startGateway(t);
  await gateway.client().half(step("created"));
  await gateway.client().publish(step("paid"));
  await gateway.client().publish({ ...step("timer"), delay: "1h" });
  const page = await visit(t, gateway, "/#/tx/paid");
  await page.see("Held by created");

  await page.clock.setSystemTime(Date.now() + 120_000);
  await page.goto(`${gateway.url}/#/`);
  await page.getByText("1 committed message is held").click();
  await page.getByRole("link", { name: "created", exact: true }).click();
  await page.see("holds back 1 committed message");

  await page.goto(`${gateway.url}/#/tx?show=delayed`);
  await page.getByRole("link", { name: "timer", exact: true }).click();
  await page.see("Delayed for orders");
  await page.confirm("Withdraw", { Reason: "it was paid" });
  await page.see("Withdrawn from orders");
  await page.see("it was paid", page.card("Timeline"));
});
