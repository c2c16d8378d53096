import assert from "node:assert/strict";
import { test } from "node:test";
import { visit } from "./browser.js";
import { inbox, startGateway, startMock } from "./gateway.js";

const token = "a-long-admin-token-for-the-tests";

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
