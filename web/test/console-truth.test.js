// The console reports what the gateway did, and shows things as they are.
import assert from "node:assert/strict";
import { test } from "node:test";
import { bury, makeTrouble, visit } from "./browser.js";
import { startSite } from "./gateway.js";

const GROUP = "/topics/orders/groups/inventory";

test("a producer's unknown and a discarded dead letter are drawn as what they are", async (t) => {
  const gateway = await startSite(t);
  const { dead } = await makeTrouble(t, gateway);
  const { txId } = await gateway.client().half({ topic: "orders", body: 1 });
  await gateway.client().decide(txId, "unknown");
  const page = await visit(t, gateway, `/#/tx/${txId}`);
  await page.see("Left undecided by the producer");
  assert.doesNotMatch(await page.card("Timeline").textContent(), /Rolled back/);

  await gateway.call("DELETE", `${GROUP}/dead`);
  await page.open(`/tx/${dead}`);
  await page.see("Dead letter discarded from inventory");
});

test("a message for many groups names the one in trouble, and counts most of the rest", async (t) => {
  const gateway = await startSite(t);
  await Promise.all(Array.from({ length: 53 }, (_, i) => gateway.call("PUT", `/topics/orders/groups/a${i}`, {})));
  const [{ txId }] = await bury(gateway, GROUP, 1);
  const page = await visit(t, gateway, `/#/tx/${txId}`);
  await page.see("Dead letter in inventory");
  await page.see("Waiting for 3 more groups");
});

test("a topic shows its unclaimed backlog, and a group where it began", async (t) => {
  const gateway = await startSite(t);
  await gateway.client().publish({ messages: Array(5).fill({ topic: "orders", body: 1 }) });
  await gateway.call("PUT", GROUP, { from: "latest" });
  const page = await visit(t, gateway, "/#/topics/orders");
  await page.see("5 messages came while the topic had no group");
  await page.getByRole("link", { name: "inventory" }).click();
  await page.see(/Started at\s*Offset 6/, page.card("Place in the log"));
});

test("a late decision is left alone, and a rollback can be overturned on purpose", async (t) => {
  const gateway = await startSite(t);
  const client = gateway.client();
  const [first, second, third] = await Promise.all(
    ["first", "second", "third"].map(async (txId) => (await client.half({ txId, topic: "orders", body: 1 })).txId),
  );
  const page = await visit(t, gateway, `/#/tx/${first}`, { expected: /status of 409/ });
  await page.push("Roll back");
  await client.decide(first, "commit");
  await page.push("Roll back", page.dialog);
  await page.see("first: already committed, left alone.");
  assert.equal((await gateway.call("GET", `/tx/${first}`)).conflict, false);

  await page.open("/tx");
  for (const txId of [second, third]) await page.getByRole("row", { name: txId }).getByRole("checkbox").check();
  await client.decide(second, "rollback");
  await page.confirm("Commit 2");
  await page.see("Committed 1 transaction. 1 already rolled back, left alone.");

  await page.open(`/tx/${second}`);
  await page.push("Overturn");
  await page.getByLabel("I have seen").check();
  await page.push("Overturn", page.dialog);
  await page.see("committed by an operator", page.card("Timeline"));
  assert.equal((await gateway.call("GET", "/topics/orders")).messages, 3);
});

test("the overview is not all clear about producers that it has not read", async (t) => {
  const page = await visit(t, await startSite(t), "/#/me");
  await page.route("**/producers?*", (route) => route.fulfill({ json: { items: [], nextCursor: "more" } }));
  await page.open("/");
  await page.see("Not everything was looked at", page.card("Needs attention"));
});

test("the overview shows the worst groups and counts the rest, without fetching them", async (t) => {
  const gateway = await startSite(t);
  for (let dead = 1; dead <= 7; dead++) {
    await gateway.call("PUT", `/topics/topic-${dead}/groups/billing`, {});
    await bury(gateway, `/topics/topic-${dead}/groups/billing`, dead);
  }
  const page = await visit(t, gateway, "/#/me");
  const lists = [];
  page.on("response", (response) => response.url().includes("/groups?") && lists.push(response.json()));
  await page.open("/");
  await page.see("7 dead letters in topic-7 / billing", page.card("Needs attention"));
  await page.see("3 more failing groups", page.card("Needs attention"));
  page.removeAllListeners("response");
  assert.equal(Math.max(...(await Promise.all(lists)).map(({ items }) => items.length)), 4);
});

test("an action that did nothing says so, and one that did names who took it", async (t) => {
  const gateway = await startSite(t);
  const { conflict } = await makeTrouble(t, gateway);
  await gateway.client().half({ txId: "_open", topic: "orders", body: 1 });
  const page = await visit(t, gateway, "/#/tx/_open", { expected: /status of 409/ });
  await page.confirm("Recheck");
  await page.see("_open: not asked about, since the producer has no check URL.");

  await page.settle("/tx");
  await gateway.call("PUT", "/tx/_open", { decision: "commit", operator: true });
  await page.confirm("Commit", {}, page.getByRole("row", { name: "_open" }));
  await page.see("_open: already committed, left alone.");
  await page.see("Committed", page.getByRole("row", { name: "_open" }));
  await gateway.call("DELETE", `/tx/${conflict}/conflict?reason=refunded`);
  await page.confirm("Dismiss");
  await page.see(`${conflict}: no longer in conflict, left alone.`);

  const { name } = await gateway.call("GET", "/me");
  await page.open(`/tx/${conflict}`);
  await page.see(`Conflict dismissed by an operator (${name})refunded`);
});

test("a discard takes only the letters that it counted, and an emptied page is not an empty list", async (t) => {
  const gateway = await startSite(t);
  const letters = await bury(gateway, GROUP, 27);
  const page = await visit(t, gateway, `/#${GROUP}`);
  await page.getByRole("link", { name: "Next page" }).click();
  await page.push("Discard", page.getByRole("listitem").filter({ hasText: "#26" }));
  await page.see("Discard the dead letter at offset 26?");
  await gateway.call("POST", `${GROUP}/redrive`, { ids: [letters[25].id] });
  await page.push("Discard", page.dialog);
  await page.see("Nothing was discarded");
  await page.confirm("Discard", {}, page.getByRole("listitem").filter({ hasText: "#27" }));
  await page.see("No more on this page");

  await page.getByRole("link", { name: "First page" }).click();
  await page.push("Discard all");
  await page.see("Discard 25 dead letters?");
  const { messages } = await gateway.call("POST", `${GROUP}/pull`, {});
  await gateway.call("POST", `${GROUP}/nack`, { receipts: [messages[0].receipt], dead: true });
  await page.push("Discard", page.dialog);
  await page.see("Discarded 25 dead letters. Kept 1 that came later.");
  assert.equal((await gateway.call("GET", GROUP)).dead, 1);
});

test("retention, a search by id, lag with tags and the newest messages are shown as they are", async (t) => {
  const gateway = await startSite(t);
  const client = gateway.client();
  await gateway.call("PUT", "/topics/large", { maxBytes: "1GB" });
  const page = await visit(t, gateway, "/#/topics/large");
  await page.see(/Retention\s*Size limit only/);

  for (const _ of [1, 2, 3, 4]) await client.publish({ messages: Array(20).fill({ topic: "large", body: "x".repeat(200_000) }) });
  await page.open("/topics/large?tab=browse&from=latest");
  await page.push("Newest");
  await page.see("#80");

  const { txId } = await client.publish({ messages: ["us", "us", "eu", "us"].map((tag) => ({ topic: "orders", tag, body: 1 })) });
  for (const filter of ["show=pending", "topic=large", "producer=shop"]) {
    await page.settle(`/tx?q=${txId}&${filter}`);
    await page.see("does not fit these filters");
  }
  await page.open(`/tx?q=${txId}&show=committed&topic=orders`);
  await page.getByRole("row", { name: txId }).waitFor();

  await gateway.call("PUT", GROUP, { tags: ["eu"], from: "latest" });
  await page.open(GROUP);
  await page.confirm("Seek", { Position: "earliest" });
  await page.see("It owes at most 2 messages.");
  await page.see(/Lag\s*at most 2/);
});
