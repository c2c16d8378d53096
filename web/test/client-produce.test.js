import assert from "node:assert/strict";
import { test } from "node:test";
import { Halfway, RawJSON, Abort, verifyCheck } from "../halfway.js";
import { inbox, startGateway, startMock } from "./gateway.js";

const order = { topic: "orders", key: "order-8812", body: { qty: 2 } };
const stateOf = async (gateway, txId) => (await gateway.call("GET", `/tx/${txId}`)).state;
const logOf = async (gateway) => (await gateway.call("GET", "/topics/orders/messages")).items;

test("send runs the local transaction between the half and the commit", async (t) => {
  const gateway = await startGateway(t);
  const sent = await gateway.client().send(order, (txId) => stateOf(gateway, txId));
  assert.match(sent.txId, /^[0-9A-HJKMNP-TV-Z]{26}$/);
  assert.deepEqual([sent.result, sent.state], ["pending", "committed"]);
  await assert.rejects(gateway.client().send({ ...order, txId: sent.txId }, assert.fail), { code: "already_decided" });
  assert.equal((await logOf(gateway)).length, 1);
});

test("a failed local transaction is rolled back only when that is certain", async (t) => {
  const gateway = await startGateway(t);
  const lostReply = new Error("connection reset during COMMIT");
  for (const [error, check, state] of [
    [new Abort("在庫切れ\ud800".repeat(500)), undefined, "rolled_back"],
    [lostReply, undefined, "pending"],
    [lostReply, () => "commit", "committed"],
    [lostReply, () => "rollback", "rolled_back"],
    [lostReply, () => Promise.reject(new Error("the database is down")), "pending"],
  ]) {
    let id;
    const local = (txId) => ((id = txId), Promise.reject(error));
    await assert.rejects(gateway.client().send(order, local, { check }), (thrown) => thrown === error);
    assert.equal(await stateOf(gateway, id), state);
  }
});

test("a function that returns commits only if the check agrees", async (t) => {
  const gateway = await startGateway(t);
  for (const [check, told, state] of [
    [() => "rollback", "not_committed", "rolled_back"], // PostgreSQL had aborted it, and COMMIT gave no error
    [() => "unknown", "outcome_unknown", "pending"],
    [() => Promise.reject(new Error("the database is down")), "outcome_unknown", "pending"],
    [() => "COMMIT", undefined, "committed"],
  ]) {
    const sent = gateway.client().send(order, () => "saved", { check });
    const { txId, code } = await sent.catch((error) => error);
    assert.deepEqual([code, await stateOf(gateway, txId)], [told, state]);
  }
  assert.equal((await logOf(gateway)).length, 1);
});

test("a commit that cannot be sent is no failure if check-back will finish it", async (t) => {
  const gateway = await startGateway(t);
  const client = gateway.client({ retryFor: 0 });
  const rollBack = (txId) => client.decide(txId, "rollback");
  await assert.rejects(
    client.send(order, rollBack),
    ({ code, cause }) => code === "unconfirmed" && cause.code === "already_decided",
  );
  await assert.rejects(
    client.send(order, () => gateway.stop()),
    { code: "unconfirmed", temporary: false },
  );
  await assert.rejects(client.send(order, assert.fail), { code: "unreachable", temporary: true, txId: /^\w{26}$/ });

  await gateway.start();
  const endpoint = await startMock(t, (_request, _body, response) => response.end("commit"));
  await gateway.call("PUT", "/producers/shop", { checkUrl: endpoint.url, checkAfter: "50ms" });
  const sent = await client.send({ ...order, producer: "shop" }, () => gateway.stop().then(() => "saved"));
  assert.deepEqual([sent.state, sent.result], ["pending", "saved"]);
  await gateway.start();
  await gateway.until(`/tx/${sent.txId}`, ({ state }) => state === "committed");
});

test("a half that a restore has lost is published again, or else is unconfirmed", async (t) => {
  const [before, restored] = [await startGateway(t), await startGateway(t)];
  await before.call("PUT", "/producers/default", { checkUrl: (await startMock(t, () => {})).url });
  let down = false;
  const proxy = await startMock(t, async ({ method, url }, body, response) => {
    if (down && url === "/publish") return response.destroy();
    const answer = await fetch((url === "/half" ? before : restored).url + url, { method, body });
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") }).end(await answer.text());
  });
  const client = new Halfway({ url: proxy.url, retryFor: 0 });
  const changing = { ...order };
  const sent = await client.send(changing, (txId) => ((changing.body = "changed"), txId));
  const [message, ...others] = await logOf(restored);
  assert.deepEqual([sent.state, message.txId, message.body, others], ["committed", sent.result, order.body, []]);

  await assert.rejects(
    client.send(order, () => (down = true)),
    ({ code, cause }) => code === "unconfirmed" && cause.code === "unreachable",
  );
});

test("a lost reply is repeated under the same txId", async (t) => {
  const gateway = await startGateway(t);
  const seen = new Set();
  const proxy = await startMock(t, async ({ method, url }, body, response) => {
    const answer = await fetch(gateway.url + url, { method, body });
    const text = await answer.text();
    if (seen.has(method)) return response.writeHead(answer.status, { "content-type": "application/json" }).end(text);
    seen.add(method);
    response.destroy();
  });
  assert.equal((await new Halfway({ url: proxy.url }).send(order, () => {})).state, "committed");
  assert.equal((await gateway.call("GET", "/tx")).items.length, 1);
});

test("calls fail over and stay moved, but one that is unsafe to repeat is not repeated", async (t) => {
  const gateway = await startGateway(t);
  let calls = 0;
  const broken = await startMock(t, (_request, _body, response) => (calls++, response.writeHead(502).end("Bad Gateway")));
  const client = gateway.client({ url: [broken.url, gateway.url + "/"] });
  await Promise.all([client.publish(order), client.publish(order)]);
  await client.publish(order);
  assert.deepEqual([calls, (await logOf(gateway)).length], [2, 3]);
  const unsafe = gateway.client({ url: [broken.url, gateway.url] }).request("POST", "/publish", { body: order });
  await assert.rejects(unsafe, { code: "unexpected_answer", status: 502 });
});

test("a hung request ends at its timeout or its signal", async (t) => {
  const { url } = await startMock(t, () => {});
  await assert.rejects(new Halfway({ url, timeout: 20, retryFor: 0 }).publish(order), /no answer in 20 ms/);
  await assert.rejects(new Halfway({ url }).publish(order, { signal: AbortSignal.timeout(20) }), { name: "TimeoutError" });
});

test("bodies come back exactly", async (t) => {
  const gateway = await startGateway(t);
  const client = gateway.client();
  const text = '{ "id": 9007199254740993, "price":1.10, "body":[{"body":"}\\",$&"}], "tiny":0.12345678901234567 }';
  const values = [{ ids: [-(2n ** 64n), 2 ** 53 - 1, "9007199254740993"] }, 2n ** 70n, 0, false, "", [], '"'.repeat(2_000_000)];
  await client.publish({ topic: "orders", key: '"body":', headers: { body: "1", headers: "{" }, body: new RawJSON(text) });
  for (const body of values) await client.publish({ topic: "orders", body });
  const [raw, ...rest] = await logOf(gateway);
  assert.deepEqual([raw.bodyText, raw.body.id, raw.key], [text, 9007199254740993n, '"body":']);
  assert.deepEqual(raw.headers, { body: "1", headers: "{" });
  assert.deepEqual(
    rest.map(({ body }) => body),
    values,
  );
});

test("bad input is named", async (t) => {
  const client = (await startGateway(t)).client();
  await assert.rejects(client.publish({ topic: "no spaces", body: 1 }), { code: "invalid_request", message: /topic/ });
  await assert.rejects(client.publish({ topic: "orders", body: { price: NaN } }), /"price" is NaN/);
  assert.throws(() => new RawJSON('1,"topic":"other"'), SyntaxError);
  assert.throws(() => new Halfway({ url: "localhost:8080" }), /such as http/);
  assert.throws(() => client.consume({ topic: "orders" }, () => {}), /group is missing/);
});

test("verifyCheck takes the gateway's call and nothing else", async (t) => {
  const gateway = await startGateway(t);
  const calls = inbox();
  const endpoint = await startMock(t, ({ headers }, body, response) => (calls.put({ headers, body }), response.end("commit")));
  const { secret } = await gateway.call("PUT", "/producers/shop", { checkUrl: endpoint.url, checkAfter: "1ms" });
  const { txId } = await gateway.client({ producer: "shop" }).half({ ...order, body: { id: 2n ** 60n, name: "Zoë" } });
  const [{ headers, body }] = await calls.take(1);

  const check = await verifyCheck(secret, headers, body);
  assert.deepEqual([check.txId, check.messages[0].body], [txId, { id: 2n ** 60n, name: "Zoë" }]);
  const rotated = new Headers({ ...headers, "webhook-signature": `v1,${"A".repeat(43)}= ${headers["webhook-signature"]}` });
  assert.equal((await verifyCheck(`${secret}\n`, rotated, body.toString())).txId, txId);

  const refused = { code: "bad_signature" };
  await assert.rejects(verifyCheck(`whsec_${"A".repeat(32)}`, headers, body), refused);
  await assert.rejects(verifyCheck(secret, headers, `${body} `), refused);
  await assert.rejects(verifyCheck(secret, {}, body), refused);
  await assert.rejects(verifyCheck(secret, { ...headers, "webhook-signature": "v1,!" }, body), refused);
  await assert.rejects(verifyCheck(secret, headers, JSON.parse(body)), /raw body/);
  const later = Date.now() + 6 * 60_000;
  t.mock.method(Date, "now", () => later);
  await assert.rejects(verifyCheck(secret, headers, body), /five minutes/);
});

test("a value that JSON would empty is refused", async (t) => {
  const client = (await startGateway(t)).client();
  for (const items of [new Map([["A1", 2]]), new Set(["A1"]), Promise.resolve(1)])
    await assert.rejects(client.publish({ topic: "orders", body: { items } }), /"items" is a (Map|Set|Promise)/);
  await client.publish({ topic: "orders", body: { none: {}, at: new Date(), id: 1n } });
});

test("ids that start with _ or -, and long reasons, are taken as the gateway takes them", async (t) => {
  const gateway = await startGateway(t);
  const client = gateway.client();
  const reason = "я".repeat(2000);
  for (const txId of ["_V1StGXR8", "-V1StGXR8"])
    assert.equal((await client.send({ txId, topic: "orders", body: 1 }, () => {})).state, "committed");
  const { txId } = await client.half({ topic: "orders", body: 1 });
  assert.equal((await client.decide(txId, "rollback", { reason })).state, "rolled_back");

  await gateway.call("PUT", "/topics/orders/groups/stock", { maxAttempts: 1 });
  const consumer = client.consume({ topic: "orders", group: "stock" }, () => Promise.reject(new Error(reason)));
  const { items } = await gateway
    .until("/topics/orders/groups/stock/dead", (dead) => dead.items.length === 2)
    .finally(consumer.close);
  assert.equal(items[0].reason, "я".repeat(512));
});
