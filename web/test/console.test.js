// The console's main paths.
import assert from "node:assert/strict";
import { test } from "node:test";
import { makeTrouble, visit } from "./browser.js";
import { cluster, startSite } from "./gateway.js";

const GROUP = "/topics/orders/groups/inventory";

test("the playground delivers a commit, and neither a half nor a rollback", async (t) => {
  const gateway = await startSite(t);
  const page = await visit(t, gateway, "/");
  await page.getByRole("link", { name: "Open the playground" }).click();
  const consumer = page.card("Consumer");
  await page.push("Send half");
  await page.see("Still empty", consumer);
  await page.push("Roll back");
  await page.see("nobody heard of it");

  await page.getByLabel("Body", { exact: true }).fill('{"id": 9007199254740993');
  await page.push("Send half");
  await page.see("“Body” is not JSON");
  await page.getByLabel("Body", { exact: true }).fill('{"id": 9007199254740993}');
  await page.push("Send half");
  await page.see("Still empty", consumer);
  await page.push("Commit");
  await page.see('"id": 9007199254740993', consumer);
  assert.deepEqual(await consumer.locator("li strong").allTextContents(), ["order-8813"]);
});

test("a parked transaction is found by key and committed, with the keyboard alone", async (t) => {
  const gateway = await startSite(t);
  const { parked } = await makeTrouble(t, gateway);
  const page = await visit(t, gateway, "/");
  for (const concern of [
    "1 parked transaction",
    "1 conflict",
    "1 dead letter in orders / inventory",
    "The check URL of shop is failing",
  ]) {
    await page.see(concern, page.card("Needs attention"));
  }
  await page.keyboard.type("/ order-8812 \n");
  await page.getByRole("link", { name: parked }).press("Enter");
  await page.see("Check 2", page.card("Timeline"));
  await page.getByRole("button", { name: "Commit" }).press("Enter");
  await page.keyboard.type("the row exists");
  await page.keyboard.press("Control+Enter");
  await page.see("Committed by an operator");
  await page.see("Waiting for inventory");
  const { state, decidedBy, reason } = await gateway.call("GET", `/tx/${parked}`);
  assert.deepEqual([state, decidedBy, reason], ["committed", "operator", "the row exists"]);

  const consumer = gateway.client().consume({ topic: "orders", group: "inventory" }, () => {});
  await page.see("Acknowledged by inventory").finally(consumer.close);
});

test("transactions are found by id, and repaired, rechecked and decided in bulk", async (t) => {
  const gateway = await startSite(t);
  const { conflict, parked, endpoint } = await makeTrouble(t, gateway);
  const page = await visit(t, gateway, `/#/tx?q=${conflict}:0`, { expected: /status of 409/ });
  await page.confirm("Repair");
  assert.equal((await gateway.call("GET", `/tx/${conflict}`)).state, "committed");

  Object.assign(endpoint, { status: 200, answer: "rollback" });
  await page.open(`/tx/${parked}`);
  await page.confirm("Recheck");
  await page.see("Rolled back by the producer’s answer to a check");

  const halves = await Promise.all([1, 2, 3].map((body) => gateway.client().half({ topic: "bulk", body })));
  await page.open("/tx?show=pending&topic=bulk");
  await page.getByLabel("Select all").check();
  await gateway.client().decide(halves[0].txId, "commit");
  await page.push("Roll back 3");
  await page.push("Roll back", page.dialog);
  await page.see("Rolled back 2 transactions. 1 already committed, left alone.");
  assert.equal((await gateway.call("GET", "/tx?topic=bulk&state=rolled_back")).items.length, 2);
});

test("a group's dead letter is redriven, and the group is paused, set and moved", async (t) => {
  const gateway = await startSite(t);
  const { dead } = await makeTrouble(t, gateway);
  const page = await visit(t, gateway, "/#/groups");
  await page.getByRole("link", { name: "inventory" }).click();
  await page.confirm("Redrive");
  await page.see("No dead letters");
  const { messages } = await gateway.call("POST", `${GROUP}/pull`, {});
  assert.deepEqual([messages[0].txId, messages[0].attempt], [dead, 1]);

  await page.confirm("Pause");
  await page.confirm("Settings", { "Most attempts": "3", Tags: "eu, 日本" });
  await page.confirm("Seek", { Position: "latest" });
  const { paused, maxAttempts, tags, lag } = await gateway.call("GET", GROUP);
  assert.deepEqual({ paused, maxAttempts, tags, lag }, { paused: true, maxAttempts: 3, tags: ["eu", "日本"], lag: 0 });
});

test("markup stays text, and numbers stay whole, wherever they are shown", async (t) => {
  const markup = "<img src=x onerror=alert(1)><b>bold</b>";
  const gateway = await startSite(t);
  const { parked, conflict } = await makeTrouble(t, gateway, markup);
  const page = await visit(t, gateway, "/");
  for (const [address, ...places] of [
    ["/", ".concerns"],
    [`/tx?q=${encodeURIComponent(markup)}`, "tbody", ".searched"],
    [`/tx/${parked}`, ".timeline", ".contents dd .mono", ".contents pre"],
    [`/tx/${conflict}`, ".timeline"],
    ["/producers/shop", "tbody"],
    [GROUP, ".key", ".preview"],
    ["/topics/orders?tab=browse", ".key", ".preview"],
  ]) {
    await page.open(address);
    await page.reload();
    for (const place of places) await page.locator(place).filter({ hasText: markup }).first().waitFor();
    assert.equal(await page.locator("img, b").count(), 0);
  }
  await page.locator("summary").click();
  await page.see('"id": 9007199254740993, "price": 1.10');
});

test("long lists are drawn a page at a time", async (t) => {
  const gateway = await startSite(t);
  const operations = Array.from({ length: 1000 }, (_, i) => ({ publish: { topic: `topic-${i}`, key: `key-${i}`, body: i } }));
  await gateway.call("POST", "/batch", { operations });
  await gateway.call("PUT", "/topics/zebra", {});
  const page = await visit(t, gateway, "/#/topics");
  await page.see("100 of 1,001");
  await page.getByLabel("Filter topics").fill("ZEB");
  await page.see("1 of 1,001");
  await page.reload();
  await page.getByRole("link", { name: "zebra" }).waitFor();
  await page.getByRole("link", { name: "Transactions" }).click();
  await page.getByRole("link", { name: "Next page" }).click();
  await page.see("key-949");
  assert.equal(await page.locator("tbody tr").count(), 50);
});

test("the overview charts traffic", async (t) => {
  const gateway = await startSite(t);
  const page = await visit(t, gateway, "/");
  await page.see("0 total");
  await gateway.client().publish({ topic: "orders", body: 1 });
  await page.see("1 total", page.locator(".chart.commits"));
  await page.locator(".chart.commits .line").waitFor({ state: "attached" });
});

test("the playground outlives a reload, keeps every undecided half, and sends one for a double click", async (t) => {
  const gateway = await startSite(t);
  const client = gateway.client();
  await client.publish({ topic: "playground", key: "delivered-earlier", body: 1 });
  for (const n of [1, 2, 3, 4, 5, 6]) await client.half({ topic: "playground", key: `half-${n}`, body: n });
  const page = await visit(t, gateway, "/#/playground");
  await page.see("delivered-earlier", page.card("Consumer"));
  await page.push("Commit", page.card("Gateway").getByRole("listitem").filter({ hasText: "half-1" }));
  await page.see("Committed, and only now delivered");
  await page.see("half-1", page.card("Consumer"));

  // The second click comes once the first is answered, as it does with a gateway nearby.
  await page.getByRole("button", { name: "Send half" }).hover();
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await page.see("order-8812", page.card("Gateway"));
  }
  await page.reload();
  await page.see("half-1", page.card("Consumer"));
  assert.equal((await gateway.call("GET", "/tx?topic=playground&state=pending")).items.length, 6);
});

test("the API explorer calls the gateway that served it, as the one who is signed in, in the console's theme", async (t) => {
  const gateway = await startSite(t, { login: true });
  const page = await visit(t, gateway, "/docs/", { viewport: { width: 390, height: 800 }, colorScheme: "dark" });
  await page.getByText("Show counters and totals").click();
  await page.push("Try it out");
  const [response] = await Promise.all([page.waitForResponse(`${gateway.url}/stats`), page.push("Execute")]);
  assert.equal(response.status(), 200);
  await page.see("startedAt", page.locator(".live-responses-table"));
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);

  const filter = () => page.evaluate(() => getComputedStyle(document.documentElement).filter);
  assert.match(await filter(), /invert/);
  await page.push("Switch theme");
  assert.equal(await filter(), "none");
  await page.getByRole("link", { name: "Back to the console" }).click();
  await page.see("All clear");
  assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), "light");
});

test("the root admin creates, limits and deletes a namespace", async (t) => {
  const gateway = await startSite(t);
  const page = await visit(t, gateway, "/#/namespaces", { token: cluster?.rootToken, expected: /status of 404/ });
  await page.confirm("New namespace", { Name: "tenant", "Size limit": "1MB" });
  const token = await page.locator("dialog pre").textContent();
  const tenant = gateway.client({ token });
  await page.push("Done");
  await tenant.publish({ topic: "orders", body: "x".repeat(2000) });
  await page.getByRole("link", { name: "tenant" }).click();
  await page.see(/Size limit\s*1 MB/);
  await page.confirm("Settings", { "Size limit": "1kB" });
  await page.see("It is full");
  const inside = await visit(t, gateway, "/", { token });
  await inside.see("This namespace is full");
  await inside.close();
  await page.confirm("Delete", { "to confirm": "tenant" });
  await page.see("Deleted tenant");
  await assert.rejects(tenant.request("GET", "/me"), { status: 401 });
});
