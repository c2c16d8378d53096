import assert from "node:assert/strict";
import { test } from "node:test";
import { makeTrouble, visit } from "./browser.js";
import { startGateway } from "./gateway.js";

const GROUP = "/topics/orders/groups/inventory";
const OUTAGE = /ERR_CONNECTION|ERR_EMPTY_RESPONSE|ERR_SOCKET|WebSocket/;

test("the playground delivers a commit, and neither a half nor a rollback", async (t) => {
  const gateway = await startGateway(t);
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
  const gateway = await startGateway(t);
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
  const gateway = await startGateway(t);
  const { conflict, parked, endpoint } = await makeTrouble(t, gateway);
  const page = await visit(t, gateway, `/#/tx?q=${conflict}:0`, { expected: /status of 409/ });
  await page.confirm("Repair");
  assert.equal((await gateway.call("GET", `/tx/${conflict}`)).state, "committed");

  Object.assign(endpoint, { status: 200, answer: "rollback" });
  await page.goto(`${gateway.url}/#/tx/${parked}`);
  await page.confirm("Recheck");
  await page.see("Rolled back by the producer’s answer to a check");

  const halves = await Promise.all([1, 2, 3].map((body) => gateway.client().half({ topic: "bulk", body })));
  await page.goto(`${gateway.url}/#/tx?show=pending&topic=bulk`);
  await page.getByLabel("Select all").check();
  await gateway.client().decide(halves[0].txId, "commit");
  await page.push("Roll back 3");
  await page.push("Roll back", page.getByRole("dialog"));
  await page.see("Rolled back 2 transactions. 1 already committed, left alone.");
  assert.equal((await gateway.call("GET", "/tx?topic=bulk&state=rolled_back")).items.length, 2);
});

test("a group's dead letter is redriven, and the group is paused, set and moved", async (t) => {
  const gateway = await startGateway(t);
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

test("a topic is set, gains and loses a group, and is deleted", async (t) => {
  const gateway = await startGateway(t);
  await gateway.call("PUT", "/topics/eu.orders", {});
  const page = await visit(t, gateway, "/#/topics/eu.orders", { expected: /status of 404.*\/topics\/eu.orders/ });
  await page.confirm("Settings", { Retention: "2h" });
  await page.confirm("New group", { Name: "audit" });
  await page.see("No dead letters");
  const { retention, groups } = await gateway.call("GET", "/topics/eu.orders");
  assert.deepEqual([retention, groups], ["2h", 1]);
  await page.confirm("Delete", { "to confirm": "audit" });
  await page.see("No groups yet");
  await page.confirm("Delete", { "to confirm": "eu.orders" });
  await page.see("No topics yet");
});

test("a producer is registered and set, and a refusal keeps what was typed", async (t) => {
  const gateway = await startGateway(t);
  const page = await visit(t, gateway, "/#/producers", { expected: /status of 40[04].*producers\/billing/ });
  await page.confirm("Register a producer", { Name: "billing", "Most checks": "4" });
  await page.see(/^whsec_/);
  await page.push("Done");
  await page.getByRole("link", { name: "billing" }).click();
  await page.push("Settings");
  await page.getByLabel("Longest gap").fill("soon");
  await page.push("Save");
  await page.see(/^“Longest gap” /, page.getByRole("alert"));
  await page.getByLabel("Longest gap").fill("2m");
  await page.push("Save");
  await gateway.until("/producers/billing", ({ checkInterval, checkMax }) => checkInterval === "2m" && checkMax === 4);
});

test("editing a check URL leaves the other settings as they were", async (t) => {
  const flags = [];
  const gateway = await startGateway(t, { flags });
  await gateway.call("PUT", "/producers/billing", { onExhausted: "park" }); // its own, though equal to the default
  const page = await visit(t, gateway, "/#/producers/billing");
  await page.confirm("Settings", { "Check URL": "http://127.0.0.1:9000/check" });
  await page.close();

  await gateway.stop();
  flags.push("--check-after=9s", "--check-interval=9m", "--check-max=9", "--check-timeout=9s", "--on-exhausted=rollback");
  await gateway.start();
  const saved = await gateway.call("GET", "/producers/billing");
  assert.deepEqual(
    [saved.checkUrl, saved.checkAfter, saved.checkInterval, saved.checkMax, saved.checkTimeout, saved.onExhausted],
    ["http://127.0.0.1:9000/check", "9s", "9m", 9, "9s", "park"],
  );
  const sentBack = await gateway.call("PUT", "/producers/billing", { ...saved, checkMax: 3 });
  assert.deepEqual([sentBack.checkMax, sentBack.defaulted], [3, saved.defaulted.filter((name) => name !== "checkMax")]);
});

test("a tail survives a restart of the gateway", async (t) => {
  const gateway = await startGateway(t);
  const publish = (key) => gateway.client().publish({ topic: "orders", key, body: 1 });
  await publish("earlier");
  const page = await visit(t, gateway, "/#/topics/orders?tab=tail", { expected: OUTAGE });
  await page.see(/^Live$/);
  await publish("before");
  await page.see("before");
  await gateway.stop("SIGTERM");
  await page.see("Reconnecting");
  await page.see("The gateway is not answering");
  await gateway.start();
  await publish("after");
  await page.see("after");
  await page.push("Pause");
  await publish("paused");
  await page.push("Resume");
  await page.see(/^paused$/);
  assert.deepEqual(await page.locator(".messages .key").allTextContents(), ["paused", "after", "before"]);
});

test("markup stays text, and numbers stay whole, wherever they are shown", async (t) => {
  const markup = "<img src=x onerror=alert(1)><b>bold</b>";
  const gateway = await startGateway(t);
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
    await page.goto(`${gateway.url}/#${address}`);
    await page.reload();
    for (const place of places) await page.locator(place).filter({ hasText: markup }).first().waitFor();
    assert.equal(await page.locator("img, b").count(), 0);
  }
  await page.locator("summary").click();
  await page.see('"id": 9007199254740993, "price": 1.10');
});

test("the overview charts traffic, and lists the gateways of a cluster", async (t) => {
  const gateway = await startGateway(t);
  const page = await visit(t, gateway, "/#/topics");
  const nodes = [{ id: "a", url: "http://a.test", startedAt: new Date().toISOString(), self: true }];
  const namespaces = [
    { name: "default", owner: "a", term: 3 },
    { name: "stray", term: 1 },
  ];
  await page.route("**/cluster", (request) => request.fulfill({ json: { nodes, namespaces } }));
  await page.getByRole("link", { name: "Overview" }).click();
  await page.see("http://a.test", page.card("Namespaces"));
  await page.see("1 namespace has no owner");
  await page.see("0 total");
  await gateway.client().publish({ topic: "orders", body: 1 });
  await page.see("1 total", page.locator(".chart.commits"));
  await page.locator(".chart.commits .line").waitFor({ state: "attached" });
});

test("long lists are drawn a page at a time", async (t) => {
  const gateway = await startGateway(t);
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

test("no page is wider than a phone, and the theme is remembered", async (t) => {
  const gateway = await startGateway(t);
  const { parked } = await makeTrouble(t, gateway, "W".repeat(120));
  const page = await visit(t, gateway, "/", { viewport: { width: 360, height: 720 } });
  const details = [`/tx/${parked}`, "/topics/orders?tab=browse", GROUP, "/producers/shop"];
  for (const address of ["/", "/tx", "/topics", "/groups", "/producers", "/playground", "/nowhere", ...details]) {
    await page.goto(`${gateway.url}/#${address}`);
    await page.reload();
    await page.waitForFunction(() => document.querySelector("main") && !document.querySelector(".loading"));
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, address);
  }
  await page.push("Switch theme");
  await page.reload();
  assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), "dark");
});

test("the console's page may open a socket to its own gateway", async (t) => {
  const gateway = await startGateway(t);
  const page = await visit(t, gateway, "/");
  const first = await page.evaluate(
    () =>
      new Promise((resolve) => (new WebSocket(`ws://${location.host}/ws?topic=orders`).onmessage = ({ data }) => resolve(data))),
  );
  assert.equal(JSON.parse(first).type, "ready");
});

test("the API explorer calls the gateway that served it", async (t) => {
  const gateway = await startGateway(t);
  const page = await visit(t, gateway, "/docs/");
  await page.getByText("Show counters and totals").click();
  await page.push("Try it out");
  const [response] = await Promise.all([page.waitForResponse(`${gateway.url}/stats`), page.push("Execute")]);
  assert.equal(response.status(), 200);
  await page.see("startedAt", page.locator(".live-responses-table"));
});
