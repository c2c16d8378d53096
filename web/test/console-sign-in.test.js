// Signing in and out, and what each kind of token is offered.
import assert from "node:assert/strict";
import { test } from "node:test";
import { makeTrouble, visit } from "./browser.js";
import { startSite } from "./gateway.js";

const SIGNED_OUT = { token: null, expected: /status of 401/ };

async function signIn(page, token) {
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.push("Sign in");
}

test("a shared link opens after sign-in, and sign-out forgets the token", async (t) => {
  const gateway = await startSite(t, { login: true });
  await gateway.call("PUT", "/topics/orders", {});
  const page = await visit(t, gateway, "/#/topics/orders?tab=tail", SIGNED_OUT);
  await signIn(page, "wrong");
  await page.see("does not know that token");
  await signIn(page, ` Bearer ${gateway.token} `);
  await page.see(/^Live$/);
  await gateway.client().publish({ topic: "orders", key: "order-8812", body: 1 });
  await page.see("order-8812");
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  await page.push("Sign out");
  await page.see("This gateway needs a token");
  assert.ok(!(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).includes(gateway.token));
});

test("signing out ends every tab, also one that is away at the time", async (t) => {
  const gateway = await startSite(t, { login: true });
  const page = await visit(t, gateway, "/", SIGNED_OUT);
  const [other, away] = [await page.context().newPage(), await page.context().newPage()];
  for (const tab of [page, other, away]) {
    await tab.goto(`${gateway.url}/`);
    await tab.getByLabel("Token", { exact: true }).fill(gateway.token);
    await page.push("Sign in", tab);
    await page.see("Sign out", tab);
  }
  await away.goto(`${gateway.url}/healthz`);
  await page.push("Sign out");
  await page.see("This gateway needs a token", other);
  await away.goBack();
  await page.see("This gateway needs a token", away);
  await signIn(page, gateway.token);
  await page.see("Sign out");
});

test("a token is made, is held to its rights, and is revoked", async (t) => {
  const gateway = await startSite(t, { login: true });
  const { txId } = await gateway.client().half({ topic: "orders", body: 1 });
  const admin = await visit(t, gateway, "/#/tokens", SIGNED_OUT);
  await signIn(admin, gateway.token);
  await admin.push("New token");
  await admin.getByLabel("Name").fill("<b>on call</b>");
  await admin.getByLabel("Viewer").check();
  await admin.push("Create");
  const secret = await admin.locator("dialog pre").textContent();
  await admin.push("Done");
  await admin.see("<b>on call</b>");

  const viewer = await visit(t, gateway, `/#/tx/${txId}`, SIGNED_OUT);
  await signIn(viewer, secret);
  await viewer.see("Half stored");
  await viewer.see("Read-only");
  assert.equal(await viewer.getByRole("button", { name: "Commit" }).count(), 0);

  await admin.confirm("Revoke", {}, admin.getByRole("row", { name: "on call" }));
  await viewer.see("no longer works");
});

test("a viewer is offered nothing that would be refused", async (t) => {
  const gateway = await startSite(t);
  const { parked, conflict } = await makeTrouble(t, gateway);
  const { token } = await gateway.call("POST", "/tokens", { name: "on call", viewer: true });
  const page = await visit(t, gateway, "/", { token });
  await page.see("Read-only");
  const group = "/topics/orders/groups/inventory";
  const details = [`/tx/${parked}`, `/tx/${conflict}`, "/topics/orders", group, "/producers/shop"];
  const offered = new Set();
  for (const address of ["/tx", "/topics", "/groups", "/producers", "/tokens", "/playground", ...details]) {
    await page.settle(address);
    for (const label of await page.locator("main button.button").allTextContents()) offered.add(label);
  }
  assert.deepEqual([...offered], ["Refresh", "Filter"]);
  await page.getByRole("link", { name: "Read-only" }).click();
  await page.see(/May see\s*Everything but secrets.*May change\s*Nothing/);
});

test("a service's token sees its rights and its own transactions", async (t) => {
  const gateway = await startSite(t);
  await makeTrouble(t, gateway);
  const { token } = await gateway.call("POST", "/tokens", { name: "shop", producer: "shop", publish: ["orders*"] });
  const page = await visit(t, gateway, "/", { token });
  await page.see(/May publish to\s*orders\*/);
  const sections = page.getByRole("navigation", { name: "Sections" }).getByRole("link");
  assert.deepEqual(await sections.allTextContents(), ["Overview", "Transactions"]);
  await page.settle("/tx");
  assert.deepEqual(await page.locator("tbody button").allTextContents(), ["Recheck"]);
  await page.confirm("Recheck");
  await page.see("Asked again about");
});
