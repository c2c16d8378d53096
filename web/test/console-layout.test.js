// Real names and texts fit, and can be read.
import assert from "node:assert/strict";
import { test } from "node:test";
import { inSight, visit } from "./browser.js";
import { startGateway } from "./gateway.js";
import { GROUP, LONG_TOPIC, REASON, showcase, TOPIC } from "./showcase.js";

test("with long names and real data", async (t) => {
  const gateway = await startGateway(t, { token: "a-long-admin-token-for-the-tests" });
  const addresses = await showcase(t, gateway);
  const page = await visit(t, gateway, "/", { timezoneId: "Asia/Kolkata" });

  await t.test("a group's link and a transaction's buttons are in sight", async () => {
    await page.open("/groups");
    assert.ok(await inSight(page.getByRole("row", { name: LONG_TOPIC }).getByRole("link", { name: GROUP })));
    await page.open("/tx");
    assert.ok(await inSight(page.getByRole("row", { name: TOPIC }).getByRole("button", { name: "Roll back" }).first()));
  });

  await t.test("a timeline tells messages apart, keeps line breaks, and gives the time zone", async () => {
    await page.settle("/tx/several");
    const timeline = await page.card("Timeline").innerText();
    assert.ok(timeline.includes(`Message 2 (sku-A1): In ${LONG_TOPIC} at offset 3`), timeline);
    assert.ok(timeline.includes(REASON), timeline);
    assert.match(timeline, /\d\d:\d\d:\d\d\.\d{3} GMT\+5:30/);
    await page.see("several:1", page.card("Message 2 of 2"));
  });

  await t.test("nothing scrolls sideways, on a laptop or a phone", async () => {
    for (const address of addresses) {
      await page.settle(address);
      for (const width of [1280, 360]) {
        await page.setViewportSize({ width, height: 720 });
        const tooWide = await page
          .locator("html, .scroll")
          .evaluateAll((all) => all.some((box) => box.scrollWidth > box.clientWidth));
        assert.ok(!tooWide, `${address} at ${width}`);
      }
    }
  });

  await t.test("the theme is remembered", async () => {
    await page.push("Switch theme");
    await page.reload();
    assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), "dark");
  });
});
