import assert from "node:assert/strict";
import { test } from "node:test";
import { Nack, pushHandler, verifyPush } from "../halfway.js";
import { inbox, startGateway, startMock } from "./gateway.js";

const GROUP = "/topics/orders/groups/inventory";
const secret = `whsec_${"B".repeat(32)}`;

test("verifyPush takes the gateway's call and nothing else", async (t) => {
  const gateway = await startGateway(t);
  const calls = inbox();
  const endpoint = await startMock(t, ({ headers }, body, response) => (calls.put({ headers, body }), response.end()));
  await gateway.call("PUT", GROUP, { push: { url: endpoint.url, secret } });
  await gateway.client().publish({ topic: "orders", body: { id: 2n ** 60n, name: "Zoë" } });
  const [{ headers, body }] = await calls.take(1);

  const message = await verifyPush(secret, headers, body);
  assert.deepEqual([message.offset, message.attempt, message.body], [1, 1, { id: 2n ** 60n, name: "Zoë" }]);
  await assert.rejects(verifyPush(secret, headers, `${body} `), { code: "bad_signature" });
  await assert.rejects(gateway.client().consume({ topic: "orders", group: "inventory" }, () => {}).closed, {
    code: "push_group",
  });
});

test("a pushHandler's result settles the message", async (t) => {
  const gateway = await startGateway(t);
  const handler = pushHandler(secret, ({ body, attempt }) => {
    if (body === "hopeless") throw new Nack("no such sku", { dead: true });
    if (body === "later") throw new Nack("not yet", { delay: "1h", snooze: true });
    if (attempt === 1) throw new Error("flaky");
  });
  const endpoint = await startMock(t, async ({ headers }, body, response) => {
    const answer = await handler(new Request(endpoint.url, { method: "POST", headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  await gateway.call("PUT", GROUP, { retryDelays: ["1ms"], push: { url: endpoint.url, secret } });
  for (const body of ["flaky", "hopeless", "later"]) await gateway.client().publish({ txId: body, topic: "orders", body });

  await gateway.until(GROUP, ({ lag, dead, retrying }) => lag === 1 && dead === 1 && retrying === 1);
  const [{ attempts, reason }] = (await gateway.call("GET", `${GROUP}/dead`)).items;
  assert.deepEqual([attempts, reason], [1, "status 500; the body begins: no such sku"]);
  const { retryAt, attempts: spent = 0 } = (await gateway.call("GET", "/tx/later")).messages[0].groups[0];
  assert.deepEqual([Math.round((Date.parse(retryAt) - Date.now()) / 600_000), spent], [6, 0]);
  assert.equal((await handler(new Request(endpoint.url, { method: "POST", body: "{}" }))).status, 401);
});
