// The console while its gateway hangs or restarts.
import assert from "node:assert/strict";
import { test } from "node:test";
import { inSight, visit } from "./browser.js";
import { startGateway } from "./gateway.js";

const OUTAGE = /ERR_CONNECTION|ERR_EMPTY_RESPONSE|ERR_SOCKET|WebSocket/;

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

test("the console's page may open a socket to its own gateway", async (t) => {
  const gateway = await startGateway(t);
  const page = await visit(t, gateway, "/");
  const first = await page.evaluate(
    () =>
      new Promise((resolve) => (new WebSocket(`ws://${location.host}/ws?topic=orders`).onmessage = ({ data }) => resolve(data))),
  );
  assert.equal(JSON.parse(first).type, "ready");
});

test("a hang is told of on a scrolled page, and the notice goes soon after the gateway is back", async (t) => {
  const gateway = await startGateway(t);
  await gateway.client().publish({ messages: Array(50).fill({ topic: "orders", body: 1 }) });
  const page = await visit(t, gateway, "/#/topics/orders?tab=browse");
  await page.clock.install();
  await page.reload();
  await page.getByText("#50").scrollIntoViewIfNeeded();
  const notice = page.getByRole("alert");
  gateway.signal("SIGSTOP");
  while (!(await notice.isVisible())) await page.clock.fastForward(11_000); // past a request's time-out
  assert.ok(await inSight(notice));

  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 1000);
  gateway.signal("SIGCONT");
  await page.clock.runFor(2000);
  // From here on the page's clock moves only by the frames that it takes to draw.
  for (let frames = 0; await notice.isVisible(); frames++) {
    assert.ok(frames < 500, "the notice stayed");
    await gateway.call("GET", "/stats");
    await page.clock.runFor(16);
  }
});
