// The console says what happened, and reads what was typed.
import assert from "node:assert/strict";
import { test } from "node:test";
import { makeTrouble, visit } from "./browser.js";
import { startGateway } from "./gateway.js";

const GROUP = "/topics/orders/groups/inventory";

test("a producer's unknown and a discarded dead letter are drawn as what they are", async (t) => {
  const gateway = await startGateway(t);
  const { dead } = await makeTrouble(t, gateway);
  const { txId } = await gateway.client().half({ topic: "orders", body: 1 });
  await gateway.client().decide(txId, "unknown");
  const page = await visit(t, gateway, `/#/tx/${txId}`);
  await page.see("Left undecided by the producer");
  assert.doesNotMatch(await page.card("Timeline").textContent(), /Rolled back/);

  await gateway.call("DELETE", `${GROUP}/dead`);
  await page.goto(`${gateway.url}/#/tx/${dead}`);
  await page.see("Dead letter discarded from inventory");
});

test("a topic shows its unclaimed backlog, and a group where it began", async (t) => {
  const gateway = await startGateway(t);
  await gateway.client().publish({ messages: Array(5).fill({ topic: "orders", body: 1 }) });
  await gateway.call("PUT", GROUP, { from: "latest" });
  const page = await visit(t, gateway, "/#/topics/orders");
  await page.see("5 messages came while the topic had no group");
  await page.getByRole("link", { name: "inventory" }).click();
  await page.see(/Started at\s*Offset 6/, page.card("Place in the log"));
});

test("a size limit takes units, and asks before it removes anything", async (t) => {
  const gateway = await startGateway(t);
  await gateway.client().publish({ messages: Array(5).fill({ topic: "orders", body: "x".repeat(1000) }) });
  const page = await visit(t, gateway, "/#/topics/orders");
  const stored = async () => {
    const { maxBytes, messages } = await gateway.call("GET", "/topics/orders");
    return [maxBytes, messages];
  };
  await page.confirm("Settings", { "Size limit": "500MB" });
  assert.deepEqual(await stored(), [500e6, 5]);
  await page.see("of 500 MB");
  await page.confirm("Settings");
  await page.see("Nothing was changed");
  assert.deepEqual(await stored(), [500e6, 5]);

  for (const lower of [{ Retention: "1ms" }, { "Size limit": "2.5kB" }]) {
    await page.confirm("Settings", lower);
    await page.see(`Remove ${lower.Retention ? 5 : 3} messages from orders?`);
    assert.deepEqual(await stored(), [500e6, 5]);
    await page.push(lower.Retention ? "Cancel" : "Remove and save");
  }
  await gateway.until("/topics/orders", ({ messages }) => messages === 2);
});

test("a number field takes no part of what was typed for the whole", async (t) => {
  const gateway = await startGateway(t);
  await gateway.call("PUT", GROUP, {});
  const page = await visit(t, gateway, "/");
  for (const [path, label, field] of [
    [GROUP, "Most attempts", "maxAttempts"],
    ["/producers/default", "Most checks", "checkMax"],
    ["/producers/default", "Calls at once", "checkConcurrency"],
  ]) {
    await page.goto(`${gateway.url}/#${path}`);
    await page.getByRole("heading", { name: path.split("/").pop(), level: 1 }).waitFor();
    await page.push("Settings");
    const input = page.getByRole("dialog").getByLabel(label);
    for (const typed of ["1k", "1.000"]) {
      await input.clear();
      await input.pressSequentially(`${typed}\n`);
      await page.see(`“${label}” is “${typed}”`);
    }
    await input.fill("１２");
    await input.press("Enter");
    await gateway.until(path, (saved) => saved[field] === 12);
  }
});

test("a late decision is left alone, and a rollback can be overturned on purpose", async (t) => {
  const gateway = await startGateway(t);
  const client = gateway.client();
  const [first, second, third] = await Promise.all(
    ["first", "second", "third"].map(async (txId) => (await client.half({ txId, topic: "orders", body: 1 })).txId),
  );
  const page = await visit(t, gateway, `/#/tx/${first}`, { expected: /status of 409/ });
  await page.push("Roll back");
  await client.decide(first, "commit");
  await page.push("Roll back", page.getByRole("dialog"));
  await page.see("first: already committed, left alone.");
  assert.equal((await gateway.call("GET", `/tx/${first}`)).conflict, false);

  await page.goto(`${gateway.url}/#/tx`);
  for (const txId of [second, third]) await page.getByRole("row", { name: txId }).getByRole("checkbox").check();
  await client.decide(second, "rollback");
  await page.confirm("Commit 2");
  await page.see("Committed 1 transaction. 1 already rolled back, left alone.");

  await page.goto(`${gateway.url}/#/tx/${second}`);
  await page.push("Overturn");
  await page.getByLabel("I have seen").check();
  await page.push("Overturn", page.getByRole("dialog"));
  await page.see("committed by an operator", page.card("Timeline"));
  assert.equal((await gateway.call("GET", "/topics/orders")).messages, 3);
});

test("the overview is not all clear about groups that it has not read", async (t) => {
  const page = await visit(t, await startGateway(t), "/healthz");
  await page.route("**/groups?*", (route) => route.fulfill({ json: { items: [], nextCursor: "more" } }));
  await page.goto(new URL("/", page.url()).href);
  await page.see("Not everything was looked at", page.card("Needs attention"));
});
