import assert from "node:assert/strict";
import { test } from "node:test";
import { visit } from "./browser.js";
import { inbox, startGateway, startMock } from "./gateway.js";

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
  assert.ok(!(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).includes(token));
});

test("signing out ends every tab, also one that is away at the time", async (t) => {
  const gateway = await startGateway(t, { token });
  const page = await visit(t, gateway, "/", { expected: /status of 401/ });
  const [other, away] = [await page.context().newPage(), await page.context().newPage()];
  for (const tab of [page, other, away]) {
    await tab.goto(gateway.url);
    await tab.getByLabel("Token", { exact: true }).fill(token);
    await page.push("Sign in", tab);
    await page.see("Sign out", tab);
  }
  await away.goto(`${gateway.url}/healthz`);
  await page.push("Sign out");
  await page.see("This gateway needs a token", other);
  await away.goBack();
  await page.see("This gateway needs a token", away);
  await signIn(page, token);
  await page.see("Sign out");
});

test("a ticket whose key is missing opens nothing", async (t) => {
  const client = (await startGateway(t, { token })).client();
  for (const key of [undefined, null]) await assert.rejects(client.ticket({ topic: "orders", key }), /wholeTopic/);
  assert.match(await client.ticket({ topic: "orders", wholeTopic: true }), /^hwt_/);
});

test("a redirect is not followed, in Node or in a page", async (t) => {
  const gateway = await startGateway(t);
  const proxy = await startMock(t, (request, _body, response) =>
    response.writeHead(301, { location: gateway.url + request.url }).end(),
  );
  const creating = gateway.client({ url: proxy.url }).request("POST", "/tokens", { body: { name: "stock" } });
  await assert.rejects(creating, { code: "unexpected_answer", status: 301, message: /redirects to http/, temporary: false });

  const page = await visit(t, gateway, "/");
  const message = await page.evaluate(async () => {
    const { Halfway } = await import("/halfway.js");
    return new Halfway({ url: location.origin }).request("GET", "/docs/").catch((error) => error.message);
  });
  assert.match(message, /redirects to another address/);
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

  const viewer = await visit(t, gateway, `/#/tx/${txId}`, { expected: /status of 401/ });
  await signIn(viewer, secret);
  await viewer.see("Half stored");
  await viewer.see("Read-only");
  assert.equal(await viewer.getByRole("button", { name: "Commit" }).count(), 0);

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
