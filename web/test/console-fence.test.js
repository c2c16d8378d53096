// A producer's fence in the console. The test stands in for "gateway fence", and reports what that would.
import assert from "node:assert/strict";
import { test } from "node:test";
import { visit } from "./browser.js";
import { startGateway } from "./gateway.js";

test("a fence's failure, refused rows and differences need attention, and are on its producer's page", async (t) => {
  const gateway = await startGateway(t);
  await gateway.call("PUT", "/producers/shop", { checkUrl: "http://127.0.0.1:9/check" });
  const at = new Date().toISOString();
  const status = {
    database: "postgres://db.example/shop",
    error: "permission denied\nHave its owner run:\nCREATE TABLE halfway_fence ();",
    carried: 10_000,
    refused: 2,
    refusals: [{ txId: "typo", reason: "<b>bdy</b> is not a field" }],
    reconciliation: {
      compared: 9,
      differing: 1,
      finishedAt: at,
      differences: [{ kind: "lost", txId: "attempt-7", at, key: "order-7", hasHalf: true }],
    },
  };
  await gateway.call("POST", "/producers/shop/fence/report", { status });
  const page = await visit(t, gateway, "/#/");
  await gateway.call("POST", "/producers/shop/fence/work");
  await page.see("The fence of shop is failing");
  await page.see("2 fence rows of shop cannot be published");
  await page.getByText("The database of shop and the gateway differ on 1 transaction").click();

  await gateway.call("POST", "/producers/shop/fence/work");
  await page.see("CREATE TABLE halfway_fence ();");
  await page.see("10,000 or more", page.card("Fence"));
  await page.see("<b>bdy</b> is not a field");
  await page.see("Lost by the gateway, can be resent");
  assert.equal(await page.getByRole("button", { name: "Test the URL" }).count(), 0);
  await page.confirm("Dismiss");
  assert.equal((await gateway.call("GET", "/producers/shop")).fence.reconciliation, undefined);
  await page.confirm("Detach");
  await page.see("Test the URL");
});
