// Forms send what was changed, and say what is wrong where it can be seen.
import assert from "node:assert/strict";
import { test } from "node:test";
import { bury, inSight, visit } from "./browser.js";
import { startMock, startSite } from "./gateway.js";

const GROUP = "/topics/orders/groups/inventory";

test("a topic is set, gains and loses a group, and is deleted", async (t) => {
  const gateway = await startSite(t);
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
  const gateway = await startSite(t);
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

test("a size limit takes units, and asks before it removes anything", async (t) => {
  const gateway = await startSite(t);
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
  const gateway = await startSite(t);
  await gateway.call("PUT", GROUP, {});
  const page = await visit(t, gateway, "/");
  for (const [path, label, field] of [
    [GROUP, "Most attempts", "maxAttempts"],
    ["/producers/default", "Most checks", "checkMax"],
    ["/producers/default", "Calls at once", "checkConcurrency"],
  ]) {
    await page.open(path);
    await page.getByRole("heading", { name: path.split("/").pop(), level: 1 }).waitFor();
    await page.push("Settings");
    const input = page.dialog.getByLabel(label);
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

test("a save leaves a colleague's change alone, and brings nothing back that was deleted", async (t) => {
  const gateway = await startSite(t);
  const page = await visit(t, gateway, "/", { expected: /status of 404/ });
  for (const [path, first, theirs, label, typed, mine] of [
    ["/topics/orders", { retention: "1h", maxBytes: 5000 }, { maxBytes: 7000 }, "Retention", "", { retention: undefined }],
    [
      GROUP,
      { tags: ["a,b"] },
      { maxAttempts: 4, paused: true },
      "Time to acknowledge",
      "5s",
      { ackTimeout: "5s", tags: ["a,b"] },
    ],
    ["/producers/shop", {}, { checkUrl: "http://127.0.0.1:9/check" }, "Most checks", "3", { checkMax: 3 }],
  ]) {
    await gateway.call("PUT", path, first);
    await page.open(path);
    await page.getByRole("heading", { name: path.split("/").pop(), level: 1 }).waitFor();
    await page.push("Settings");
    await gateway.call("PATCH", path, theirs);
    await page.dialog.getByLabel(label).fill(typed);
    await page.push("Save");
    await page.dialog.waitFor({ state: "detached" });
    const saved = await gateway.call("GET", path);
    for (const [field, value] of Object.entries({ ...theirs, ...mine })) assert.deepEqual(saved[field], value, field);

    await page.push("Settings");
    await gateway.call("DELETE", path);
    await page.dialog.getByLabel(label).fill(typed ? `1${typed}` : "3h");
    await page.push("Save");
    await page.see("deleted meanwhile, so nothing was saved");
    await assert.rejects(gateway.call("GET", path), { status: 404 });
  }
});

test("a secret is shown with no save, and is rotated", async (t) => {
  const gateway = await startSite(t);
  const { secret } = await gateway.call("PUT", "/producers/shop", {});
  const page = await visit(t, gateway, "/#/producers/shop");
  await page.push("Show secret");
  await page.see(secret, page.dialog);
  await page.push("Done");
  await page.confirm("Rotate secret");
  await page.see("The previous secret signs them too");
  const rotated = await gateway.call("GET", "/producers/shop/secret");
  assert.notEqual(rotated.secret, secret);
  await page.see(rotated.secret, page.dialog);
});

test("a producer's badge is about its present URL, which can be tested", async (t) => {
  const gateway = await startSite(t);
  const endpoint = await startMock(t, ({ url }, _body, response) =>
    response.writeHead(url === "/new" ? 200 : 500).end("rollback"),
  );
  await gateway.call("PUT", "/producers/shop", { checkUrl: `${endpoint.url}/old` });
  const page = await visit(t, gateway, "/#/producers/shop");
  const title = page.getByRole("heading", { level: 1 });
  await page.push("Test the URL");
  await page.see(/The test failed: status 500/);
  await page.see("Failing", title);
  await page.confirm("Settings", { "Check URL": `${endpoint.url}/new` });
  await page.see("Not asked yet", title);
  await page.push("Test the URL");
  await page.see("Answering", title);
});

test("on a phone, an error stands in sight at its field and names it by its label", async (t) => {
  const gateway = await startSite(t);
  await gateway.call("PUT", "/topics/orders", {});
  const page = await visit(t, gateway, "/#/topics/orders", {
    viewport: { width: 390, height: 500 },
    expected: /status of 40[04]/,
  });
  await page.push("New group");
  for (const [label, bad, error, good] of [
    ["Name", "   ", "“Name” is blank", "audit"],
    ["Name", "..", "“Name” is “..”", "audit"],
    ["Retry delays", "1s, soon", '“Retry delays”, entry 2, is "soon"', ""],
    ["Start from", "maxAttempts", '“Start from” is "maxAttempts"', ""],
  ]) {
    const input = page.dialog.getByLabel(label, { exact: true });
    await input.fill(bad);
    await page.push("Create");
    await page.see(error, page.getByRole("alert"));
    assert.ok(await inSight(page.getByRole("alert")), label);
    assert.ok(await input.evaluate((element) => element === document.activeElement && element.ariaInvalid === "true"), label);
    await input.fill(good);
  }
  assert.deepEqual((await gateway.call("GET", "/groups")).items, []);
});

test("the focus stays near what was acted on", async (t) => {
  const gateway = await startSite(t);
  await bury(gateway, GROUP, 3);
  const page = await visit(t, gateway, `/#${GROUP}`);
  const focusIsOn = (text) => page.waitForFunction((text) => document.activeElement.textContent.startsWith(text), text);
  await page.push("Seek");
  await page.keyboard.press("Escape");
  await focusIsOn("Seek");
  await page.confirm("Redrive", {}, page.getByRole("listitem").filter({ hasText: "#2" }));
  await focusIsOn("#3");

  await page.open("/tokens");
  await page.confirm("New token", { Name: "stock", "May consume": "orders/inventory" });
  await page.push("Done");
  await focusIsOn("New token");
});

test("the token form remarks on likely mistakes, and a lost answer leaves one token", async (t) => {
  const gateway = await startSite(t);
  const page = await visit(t, gateway, "/#/tokens", { expected: /status of 404/ });
  await page.push("New token");
  await page.dialog.getByLabel("Name").fill("stock");
  await page.push("Create");
  await page.see("would have no rights");
  await page.getByLabel("May consume").fill("*");
  await page.getByLabel("As the producer").fill("ordres");
  await page.push("Create anyway");
  await page.see(/No producer is named ordres.*\* allows a tail of any topic, but no group/);

  await page.getByLabel("May consume").fill("*/*");
  await page.getByLabel("As the producer").fill("default");
  await page.evaluate(() => {
    const real = fetch;
    globalThis.fetch = async (request) => {
      const response = await real(request);
      if (request.method !== "POST") return response;
      globalThis.fetch = real;
      throw new TypeError("the answer was lost");
    };
  });
  await page.push("Create anyway");
  await page.see("cannot be reached", page.dialog);
  await page.push("Create");
  const token = await page.locator("dialog pre").textContent();
  const { items } = await gateway.call("GET", "/tokens");
  assert.equal(items.filter(({ name }) => name === "stock").length, 1);
  await gateway.client({ token }).request("POST", `${GROUP}/pull`, { body: { wait: "0s" } });
});
