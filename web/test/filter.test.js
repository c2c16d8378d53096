// Filters in the client's tail and in the console.
import assert from "node:assert/strict";
import { test } from "node:test";
import { visit } from "./browser.js";
import { startGateway } from "./gateway.js";

const GROUP = "/topics/orders/groups/inventory";
const LARGE = "body.amount > 100";

async function startWithOrders(t) {
  const gateway = await startGateway(t);
  await gateway.client().publish({ messages: [150, 50, "150", 200].map((amount) => ({ topic: "orders", body: { amount } })) });
  return gateway;
}

test("a tail tells of what its filter cannot judge, or ends there", async (t) => {
  const gateway = await startWithOrders(t);
  const heard = [];
  const options = { topic: "orders", from: "earliest", filter: LARGE };
  const strict = gateway.client().tail(options, ({ body }) => heard.push(body.amount));
  await assert.rejects(strict.closed, { code: "unjudged" });

  const onUnjudged = ({ offset }) => heard.push(`offset ${offset}`);
  const tolerant = gateway.client().tail({ ...options, ...strict.position, onUnjudged }, ({ body }) => {
    heard.push(body.amount);
    tolerant.close();
  });
  await tolerant.closed;
  assert.deepEqual(heard, [150, "offset 3", 200]);
});

test("the console tries a filter before it saves it", async (t) => {
  const gateway = await startWithOrders(t);
  await gateway.call("PUT", GROUP, { from: "latest" });
  const page = await visit(t, gateway, `/#${GROUP}`);
  const stored = async () => (await gateway.call("GET", GROUP)).filter;
  await page.confirm("Settings", { Filter: LARGE });
  await page.see(
    /Of the latest 4 messages, it takes 2 and skips 1\..* 1 would be dead letters, as at offset 3.*the string "150"/,
  );
  assert.equal(await stored(), undefined);
  await page.getByRole("button", { name: "Use it" }).click();
  await page.see(LARGE, page.card("Settings"));
  assert.equal(await stored(), LARGE);

  await page.confirm("Settings", { "Most attempts": "3" });
  assert.equal(await stored(), LARGE);
  await page.confirm("Settings", { Filter: "" });
  assert.equal(await stored(), undefined);
});

test("the console browses and tails with a filter", async (t) => {
  const gateway = await startWithOrders(t);
  const page = await visit(t, gateway, `/#/topics/orders?tab=browse&filter=${encodeURIComponent(LARGE)}`);
  await page.see("Left out 1 message, as at offset 3");
  assert.doesNotMatch(await page.card("Messages").textContent(), /"amount": ?50/);

  await page.goto(`${gateway.url}/#/topics/orders?tab=tail&filter=${encodeURIComponent(LARGE)}`);
  await page.see(/^Live$/);
  await gateway.client().publish({ topic: "orders", body: { amount: "7" } });
  await page.see("Left out 1 message, as at offset 5");
});
