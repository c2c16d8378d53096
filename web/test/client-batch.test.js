import assert from "node:assert/strict";
import { test } from "node:test";
import { Halfway, RawJSON } from "../halfway.js";
import { gate, inbox, startGateway, startMock } from "./gateway.js";

const order = { topic: "orders", body: 1 };
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const reply = (response, answer) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));

/** A client with four requests in flight, of which `free` answers one. With `failOver`, its second URL skips the proxy. */
async function busyClient(t, { intercept, failOver } = {}) {
  const gateway = await startGateway(t);
  const [held, requests] = [inbox(), []];
  const proxy = await startMock(t, async ({ method, url }, body, response) => {
    if (body.includes("held-")) return held.put(() => reply(response, {}));
    requests.push({ url, bytes: body.length, operations: JSON.parse(body).operations });
    if (await intercept?.(response)) return;
    const answer = await fetch(gateway.url + url, { method, body });
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") }).end(await answer.text());
  });
  const client = new Halfway({ url: failOver ? [proxy.url, gateway.url] : proxy.url, timeout: 60_000, retryFor: 0 });
  times(4, (n) => client.half({ ...order, txId: `held-${n}` }).catch(() => {}));
  const [free] = await held.take(4);
  return { gateway, client, requests, free };
}

test("waiting calls go together, decisions first, each with its own result", async (t) => {
  const { gateway, client, requests, free } = await busyClient(t);
  const { txId } = await gateway.client().half(order);
  const text = '{ "price":1.10, "name":"Zoë $&" }';
  const calls = Promise.allSettled([
    client.publish({ topic: "exact", body: new RawJSON(text) }),
    client.half(order),
    client.half({ topic: "no spaces", body: 1, txId: "bad" }),
    client.decide(txId, "rollback", { reason: "out of stock" }),
    client.decide("absent", "commit"),
  ]);
  free();
  assert.deepEqual(
    (await calls).map(({ value, reason }) => value?.state ?? `${reason.txId} ${reason.status} ${reason.code}`),
    ["committed", "pending", "bad 400 invalid_request", "rolled_back", "absent 404 tx_not_found"],
  );
  assert.deepEqual(
    requests.map(({ operations }) => operations.flatMap(Object.keys).join()),
    ["resolve,resolve", "publish,half,half"],
  );
  assert.equal((await gateway.call("GET", "/topics/exact/messages")).items[0].bodyText, text);
  assert.equal((await gateway.call("GET", `/tx/${txId}`)).reason, "out of stock");
});

test("batches are bounded in count and bytes, and a large call goes alone", async (t) => {
  const { client, requests, free } = await busyClient(t);
  const bodies = [...times(1002, () => 1), ...times(4, () => "在".repeat(150_000)), "x".repeat(2 << 20)];
  const calls = Promise.all(bodies.map((body) => client.half({ ...order, body })));
  free();
  await calls;
  assert.deepEqual(
    requests.map(({ url, operations }) => operations?.length ?? url),
    [1000, 4, 2, "/half"],
  );
  assert.ok(requests.every(({ operations, bytes }) => !operations || bytes < 1 << 20));
});

test("a call that spoils its batch fails alone", async (t) => {
  const { client, free } = await busyClient(t);
  const [good, bad] = [client.publish(order), client.publish({ ...order, colour: "red" })];
  free();
  await assert.rejects(bad, { code: "invalid_request", message: /colour/ });
  assert.equal((await good).state, "committed");
});

test("the calls of a refused batch take turns, unless the token is at fault", async (t) => {
  for (const [status, sent] of Object.entries({ 401: 1, 400: 11 })) {
    let [open, mostOpen] = [0, 0];
    const intercept = async (response) => {
      mostOpen = Math.max(mostOpen, ++open);
      await gateway.call("GET", "/stats");
      open--;
      const problem = JSON.stringify({ status: Number(status), code: "refused", detail: "no" });
      return response.writeHead(Number(status), { "content-type": "application/problem+json" }).end(problem);
    };
    const { gateway, client, requests, free } = await busyClient(t, { intercept });
    const calls = Promise.all(times(10, () => assert.rejects(client.half(order), { code: "refused" })));
    free();
    await calls;
    assert.deepEqual([requests.length, mostOpen], [sent, 1]);
  }
});

test("a signal ends its own call, and one that still waits is never sent", async (t) => {
  const [early, late, answer] = [new AbortController(), new AbortController(), gate()];
  const { client, requests, free } = await busyClient(t, { intercept: () => (late.abort(), answer) });
  const half = (txId, signal) => client.half({ ...order, txId }, { signal });
  const [waiting, sent, kept] = [half("waiting", early.signal), half("sent", late.signal), half("kept")];
  early.abort();
  await assert.rejects(waiting, { name: "AbortError" });
  await assert.rejects(half("after", early.signal), { name: "AbortError" });
  free();
  await assert.rejects(sent, { name: "AbortError" });
  answer.open();
  assert.equal((await kept).state, "pending");
  assert.deepEqual(
    requests.map(({ operations }) => operations.map(({ half }) => half.txId)),
    [["sent", "kept"]],
  );
});

test("a passing failure of a batch, or of its results, is repeated on the next gateway", async (t) => {
  const result = { status: 503, problem: { status: 503, code: "unavailable", detail: "stopping" } };
  for (const intercept of [(response) => response.destroy(), (response) => reply(response, { results: [result, result] })]) {
    const { client, requests, free } = await busyClient(t, { intercept, failOver: true });
    const calls = Promise.all(times(2, () => client.publish(order)));
    free();
    assert.deepEqual(
      (await calls).map(({ txId, state }) => [txId, state]),
      requests.flatMap(({ operations }) => operations.map(({ publish }) => [publish.txId, "committed"])),
    );
  }
});

test("calls behind a hung gateway all end, each with its own txId", async (t) => {
  const client = new Halfway({ url: (await startMock(t, () => {})).url, timeout: 20, retryFor: 0 });
  const ends = (txId) => assert.rejects(client.half({ ...order, txId }), { code: "unreachable", txId });
  await Promise.all(times(5000, (n) => ends(`tx-${n}`)));
});
