// Push groups and check headers in the console.
import assert from "node:assert/strict";
import { test } from "node:test";
import { visit } from "./browser.js";
import { inbox, startGateway, startMock } from "./gateway.js";

const GROUP = "/topics/orders/groups/inventory";

test("a group is pushed, shows its calls and its outage, and is stopped", async (t) => {
  const gateway = await startGateway(t);
  const calls = inbox();
  let status = 503;
  const endpoint = await startMock(t, ({ headers }, _, response) => {
    if (status === 200) calls.put(headers);
    response.writeHead(status).end("<b>deploying</b>");
  });
  await gateway.call("PUT", GROUP, {});
  await gateway.client().publish({ topic: "orders", body: 1 });
  const page = await visit(t, gateway, `/#${GROUP}`);
  await page.confirm("Push to a URL", { URL: endpoint.url, Headers: "Authorization: Bearer a:b\r\n\nX-Old: gone" });
  await page.see(/whsec_/);
  await page.getByRole("button", { name: "Done" }).click();
  await page.see("status 503; the body begins: <b>deploying</b>", page.card("Recent calls"));
  await page.see("Authorization, X-Old", page.card("Push"));
  await page.goto(`${gateway.url}/#/`);
  await page.see("The URL of inventory is down");

  await page.goto(`${gateway.url}/#${GROUP}`);
  await page.confirm("Push settings", { Headers: "Authorization: (hidden)\nX-New: here" });
  await page.see("Authorization, X-New", page.card("Push"));
  status = 200;
  const [headers] = await calls.take(1);
  assert.deepEqual([headers.authorization, headers["x-old"], headers["x-new"]], ["Bearer a:b", undefined, "here"]);
  await page.see("Acknowledged", page.card("Recent calls"));

  await page.confirm("Rotate secret");
  await page.getByRole("button", { name: "Done" }).click();
  await page.push("Show secret", page.card("Push"));
  await page.see((await gateway.call("GET", `${GROUP}/secret`)).secret);
  await page.see("The previous secret signs them too");
  await page.getByRole("button", { name: "Done" }).click();

  await page.confirm("Stop pushing");
  assert.equal((await gateway.call("GET", GROUP)).push, undefined);
});

test("a producer's headers are edited as lines", async (t) => {
  const gateway = await startGateway(t);
  const page = await visit(t, gateway, "/#/producers/default");
  await page.confirm("Settings", { Headers: "X-Key: secret" });
  await page.see("X-Key", page.card("Settings"));
  await page.confirm("Settings", { "Most checks": "3" });
  assert.deepEqual((await gateway.call("GET", "/producers/default")).checkHeaders, { "X-Key": "(hidden)" });
  await page.confirm("Settings", { Headers: "" });
  assert.equal((await gateway.call("GET", "/producers/default")).checkHeaders, undefined);
});
