// A browser, and a gateway with something wrong in every corner.
import assert from "node:assert/strict";
import { after } from "node:test";
import { RawJSON } from "../halfway.js";
import { atEnd, PATIENCE, startMock } from "./gateway.js";
import { launch } from "./launch.js";

const browser = await launch();
after(() => browser.close());

/**
 * Opens an address on the gateway. The test fails if the page calls another host, or logs an error that `expected` does not match.
 * Chromium logs every 4xx. The page is signed in with the gateway's token, unless `token` is another or null.
 */
export async function visit(t, gateway, address, { expected = /^$/, token = gateway.token, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ignoreHTTPSErrors: true, ...options });
  if (token) await context.addInitScript((token) => location.host && sessionStorage.setItem("halfway.token", token), token);
  context.setDefaultTimeout(PATIENCE / 2);
  const page = await context.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on(
    "request",
    (request) => /^(data|blob):/.test(request.url()) || request.url().startsWith(gateway.url) || errors.push(request.url()),
  );
  page.on("console", (entry) => {
    const text = `${entry.text()} ${entry.location().url}`;
    if (entry.type() === "error" && !expected.test(text)) errors.push(text);
  });
  atEnd(t, async () => {
    await context.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(gateway.url + address);
  return Object.assign(page, {
    see: (text, within = page) => within.getByText(text).first().waitFor(),
    /** Goes to another page of the console. */
    open: (path) => page.goto(`${gateway.url}/#${path}`),
    /** Goes to another page, and waits until all of it is loaded. */
    async settle(path) {
      await page.open(path);
      await page.evaluate(() => new Promise(requestAnimationFrame));
      await page.waitForFunction(() => document.querySelector("main > *") && !document.querySelector(".loading"));
    },
    dialog: page.getByRole("dialog"),
    card: (name) => page.getByRole("region", { name, exact: true }),
    push: (name, within = page) => within.getByRole("button", { name, exact: true }).first().click(),
    /** Pushes a button, fills in its dialog, and confirms. */
    async confirm(name, values = {}, within = page.getByRole("main")) {
      await page.push(name, within);
      const dialog = await page.getByRole("dialog").elementHandle();
      for (const [label, value] of Object.entries(values)) await page.getByRole("dialog").getByLabel(label).fill(value);
      await page.getByRole("dialog").getByRole("button").last().click();
      await dialog.waitForElementState("hidden");
    },
  });
}

/** Leaves a parked transaction, a conflict, a failing check URL and a dead letter, all carrying `text`. */
export async function makeTrouble(t, gateway, text = "order-8812") {
  const client = gateway.client();
  const endpoint = await startMock(t, (_request, _body, response) => response.writeHead(endpoint.status).end(endpoint.answer));
  Object.assign(endpoint, { status: 500, answer: text });
  await gateway.call("PUT", "/producers/shop", { checkUrl: endpoint.url, checkAfter: "1ms", checkMax: 2, checkInterval: "1h" });
  await gateway.call("PUT", "/topics/orders/groups/inventory", {});
  const body = new RawJSON(`{"id":9007199254740993,"price":1.10,"note":${JSON.stringify(text)}}`);
  const message = { topic: "orders", key: text, tag: text, headers: { note: text }, body };

  const dead = await client.publish(message);
  const { messages } = await gateway.call("POST", "/topics/orders/groups/inventory/pull", { max: 1 });
  await gateway.call("POST", "/topics/orders/groups/inventory/nack", {
    receipts: [messages[0].receipt],
    dead: true,
    reason: text,
  });

  const conflict = await client.half({ ...message, key: "order-8790" });
  await client.decide(conflict.txId, "rollback", { reason: text });
  await assert.rejects(client.decide(conflict.txId, "commit"), { code: "already_decided" });

  const parked = await client.half({ ...message, producer: "shop" });
  await gateway.until(`/tx/${parked.txId}`, ({ state }) => state === "parked");
  return { endpoint, dead: dead.txId, conflict: conflict.txId, parked: parked.txId };
}

/** Makes so many new dead letters in the group at `path`, which must owe nothing else. */
export async function bury(gateway, path, count, reason = "out of stock") {
  await gateway.client().publish({ messages: Array(count).fill({ topic: path.split("/")[2], body: 1 }) });
  const { messages } = await gateway.call("POST", `${path}/pull`, { max: count });
  await gateway.call("POST", `${path}/nack`, { receipts: messages.map(({ receipt }) => receipt), dead: true, reason });
  return messages;
}

/** Whether the middle of an element is on the screen, and not covered or scrolled away. */
export const inSight = (locator) =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getClientRects()[0];
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
