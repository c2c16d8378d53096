import assert from "node:assert/strict";
import { test } from "node:test";
import { visit } from "./browser.js";
import { inbox, startGateway } from "./gateway.js";

const token = "a-long-admin-token-for-the-tests";

async function signIn(page, token) {
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.push("Sign in");
}

test("a shared link opens after sign-in, and sign-out forgets the token", async (t) => {
  const gateway = await startGateway(t, { token });
  await gateway.call("PUT", "/topics/orders", {});
  const page = await visit(t, gateway, "/#/topics/orders?tab=tail", { expected: /status of 401/ });
  await signIn(page, "wrong");
  await page.see("does not know that token");
  await signIn(page, ` Bearer ${token} `);
  await page.see(/^Live$/);
  await gateway.client().publish({ topic: "orders", key: "order-8812", body: 1 });
  await page.see("order-8812");
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  await page.push("Sign out");
  await page.see("This gateway needs a token");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("a token is made, is held to its rights, and is revoked", async (t) => {
  const gateway = await startGateway(t, { token });
  const { txId } = await gateway.client().half({ topic: "orders", body: 1 });
  const admin = await visit(t, gateway, "/#/tokens", { expected: /status of 401/ });
  await signIn(admin, token);
  await admin.push("New token");
  await admin.getByLabel("Name").fill("<b>on call</b>");
  await admin.getByLabel("Viewer").check();
  await admin.push("Create");
  const secret = await admin.locator("dialog pre").textContent();
  await admin.push("Done");
  await admin.see("<b>on call</b>");

  const viewer = await visit(t, gateway, `/#/tx/${txId}`, { expected: /status of 40[13]/ });
  await signIn(viewer, secret);
  await viewer.push("Commit");
  await viewer.push("Commit", viewer.getByRole("dialog"));
  await viewer.getByRole("dialog").getByRole("alert").waitFor();
  await viewer.push("Cancel");
  assert.equal((await gateway.call("GET", `/tx/${txId}`)).state, "pending");

  await admin.confirm("Revoke");
  await viewer.see("no longer works");
});

test("the client opens sockets with tickets, its own or handed to it, until the token is revoked", async (t) => {
  const gateway = await startGateway(t, { token });
  const grant = await gateway.call("POST", "/tokens", { name: "stock", consume: ["orders", "orders/stock"] });
  const [service, anonymous] = [gateway.client({ token: grant.token }), gateway.client({ token: undefined })];
  const seen = inbox();
  const ticket = () => service.ticket({ topic: "orders", key: "mine" });
  const subscriptions = [
    service.consume({ topic: "orders", group: "stock" }, ({ key }) => seen.put(`group ${key}`)),
    anonymous.tail({ topic: "orders", ticket }, ({ key }) => seen.put(`tail ${key}`)),
  ];
  await Promise.all(subscriptions.map(({ ready }) => ready));
  await gateway.stop();
  await gateway.start();
  await gateway.client().publish({ messages: ["other", "mine"].map((key) => ({ topic: "orders", key, body: 1 })) });
  assert.deepEqual((await seen.take(3)).sort(), ["group mine", "group other", "tail mine"]);

  const ends = subscriptions.map(({ closed }) => assert.rejects(closed, { status: 401 }));
  await gateway.call("DELETE", `/tokens/${grant.id}`);
  await Promise.all(ends);
  await assert.rejects(anonymous.tail({ topic: "orders" }, assert.fail).closed, { status: 401 });
  await assert.rejects(gateway.client().consume({ topic: "orders", group: "no good" }, assert.fail).closed, { status: 400 });
});
