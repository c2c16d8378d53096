// What only a cluster shows. cluster_test.go runs this file last, since it stops the database.
import assert from "node:assert/strict";
import { test } from "node:test";
import { visit } from "./browser.js";
import { cluster, startSite } from "./gateway.js";

test("the root admin sees the gateways and who owns each namespace", async (t) => {
  const { namespace } = await (await startSite(t)).call("GET", "/me");
  const page = await visit(t, cluster, "/", { token: cluster.rootToken });
  await page.see(cluster.direct, page.card("Gateways"));
  assert.equal(await page.card("Gateways").locator("tbody tr").count(), 2);
  await page.see("http://127.0.0.1", page.card("Namespaces").getByRole("row", { name: namespace }));
});

test("with PostgreSQL down, the overview is not all clear", async (t) => {
  const page = await visit(t, await startSite(t), "/", { expected: /status of 503/ });
  await page.see("All clear");
  await fetch(cluster.stopDatabase, { method: "POST" });
  await page.see("The present state is unknown", page.card("Needs attention"));
  await page.see("The gateway is not answering");
  assert.equal(await page.getByText("All clear").count(), 0);
});
