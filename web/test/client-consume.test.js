import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import WebSocket, { WebSocketServer } from "ws";
import { Halfway, Nack } from "../halfway.js";
import { atEnd, gate, inbox, startGateway, startMock } from "./gateway.js";

const GROUP = "/topics/orders/groups/stock";
const member = { topic: "orders", group: "stock" };
const publish = (gateway, ...bodies) => gateway.client().publish({ messages: bodies.map((body) => ({ topic: "orders", body })) });
const closing = (t, subscription) => (atEnd(t, subscription.close), subscription);

/** A gateway that says only what `script(socket, query, connection)` tells it to. */
async function startScripted(t, script) {
  const server = await startMock(t, () => {});
  let connections = 0;
  new WebSocketServer({ server }).on("connection", (socket, { url }) => {
    socket.say = (frame) => socket.send(JSON.stringify(frame));
    atEnd(t, () => socket.terminate());
    script(socket, Object.fromEntries(new URL(url, server.url).searchParams), ++connections);
  });
  return server.url;
}

test("a member acks what returns and nacks what throws", async (t) => {
  const gateway = await startGateway(t);
  await gateway.call("PUT", GROUP, { retryDelays: ["1ms"] });
  await publish(gateway, "fine", "flaky", "poison");
  const seen = [];
  const handler = ({ body, attempt }) => {
    seen.push(`${body} ${attempt}`);
    if (body === "flaky" && attempt === 1) throw new Error("try again");
    if (body === "poison") throw new Nack("no such sku", { dead: true });
  };
  closing(t, gateway.client().consume(member, handler));
  await gateway.until(GROUP, ({ lag }) => lag === 0);
  assert.deepEqual(seen.sort(), ["fine 1", "flaky 1", "flaky 2", "poison 1"]);
  assert.deepEqual(
    (await gateway.call("GET", `${GROUP}/dead`)).items.map(({ reason }) => reason),
    ["no such sku"],
  );
});

test("an empty token and null options count as absent", async (t) => {
  const gateway = await startGateway(t);
  await publish(gateway, "seen");
  const client = gateway.client({ token: "" });
  assert.equal((await client.request("GET", "/tx", { query: { key: null } })).items.length, 1);
  const got = inbox();
  await closing(t, client.tail({ topic: "orders", from: 1, epoch: null, key: null, tag: null }, got.put)).ready;
  assert.equal((await got.take(1))[0].body, "seen");
});

test("times may be text, as from an environment variable", async (t) => {
  let tries = 0;
  const flaky = await startMock(t, (_request, _body, response) => response.writeHead(++tries < 3 ? 503 : 204).end());
  await new Halfway({ url: flaky.url, retryFor: "30000", timeout: Infinity }).request("GET", "/stats");
  for (const timeout of ["10s", "", NaN]) assert.throws(() => new Halfway({ url: flaky.url, timeout }), /milliseconds/);
});

test("a job outlasts a lease that was shortened after the member connected", async (t) => {
  const gateway = await startGateway(t);
  const attempts = [];
  const handler = async ({ attempt }) => (attempts.push(attempt), pause(4000));
  await closing(t, gateway.client().consume(member, handler)).ready;
  await gateway.call("PUT", GROUP, { ackTimeout: "3s", maxAttempts: 1 });
  await publish(gateway, "slow");
  const { dead } = await gateway.until(GROUP, ({ lag }) => lag === 0);
  assert.deepEqual([attempts, dead], [[1], 0]);
});

test("a tail by key resumes past other keys' messages that have expired", async (t) => {
  const gateway = await startGateway(t, { flags: ["--heartbeat", "1s"] });
  const got = inbox();
  const tail = closing(t, gateway.client().tail({ topic: "orders", key: "mine", onGap: got.put }, got.put));
  await tail.ready;
  await publish(gateway, "theirs", "theirs");
  await gateway.until("/topics/orders", () => tail.position.from === 3);
  await gateway.call("PUT", "/topics/orders", { retention: "1ms" });
  await gateway.until("/topics/orders", ({ messages }) => messages === 0);
  await gateway.call("PUT", "/topics/orders", {});
  await gateway.stop();
  await gateway.start();
  await gateway.client().publish({ topic: "orders", key: "mine", body: "for me" });
  assert.equal((await got.take(1))[0].body, "for me");
});

test("close waits for the running handler and its ack", async (t) => {
  const gateway = await startGateway(t);
  const [started, release] = [gate(), gate()];
  const subscription = gateway.client().consume(member, () => (started.open(), release));
  await publish(gateway, "slow");
  await started;
  const closed = subscription.close();
  release.open();
  await closed;
  assert.equal((await gateway.call("GET", GROUP)).lag, 0);
});

test("closing a busy member spends no attempt", async (t) => {
  const gateway = await startGateway(t);
  await gateway.call("PUT", GROUP, { maxAttempts: 1 });
  await publish(gateway, ...Array(100).keys());
  let handled = 0;
  const subscription = gateway.client().consume({ ...member, window: 4 }, () => void (++handled === 10 && subscription.close()));
  await subscription.closed;
  const { lag, dead } = await gateway.until(GROUP, ({ members, inFlight }) => members + inFlight === 0);
  assert.deepEqual({ lag, dead }, { lag: 100 - handled, dead: 0 });
});

test("a member extends leases, keeps to its window across a break, and repeats an unconfirmed ack", async (t) => {
  const delivery = (id, receipt) => ({ id, receipt, body: id });
  const frames = inbox();
  const extended = gate();
  const url = await startScripted(t, (socket, _query, connection) => {
    socket.say({ type: "ready", ackTimeout: "30ms" });
    if (connection === 1) (socket.say({ type: "messages", messages: [delivery("a", "a1")] }), socket.close(1001));
    if (connection === 2) socket.say({ type: "messages", messages: [delivery("a", "a2"), delivery("b", "b1")] });
    socket.on("message", (text) => {
      const { type, receipts, ref } = JSON.parse(text);
      if (type === "extend") return receipts.includes("a2") && extended.open();
      if (type === "ack") frames.put(`${connection} ${type} ${receipts}`);
      if (connection === 2) socket.terminate();
      else socket.say({ type: "done", ref });
    });
  });
  const handled = [];
  const release = gate();
  const subscription = new Halfway({ url, WebSocket }).consume({ ...member, window: 1 }, ({ id }) => (handled.push(id), release));
  await extended;
  assert.deepEqual(handled, ["a"]);
  release.open();
  assert.deepEqual(await frames.take(2), ["2 ack a2,b1", "3 ack a2,b1"]);
  assert.deepEqual(handled, ["a", "b"]);
  await subscription.close();
});

test("a tail resumes after kill -9 with nothing missed or repeated", async (t) => {
  const gateway = await startGateway(t);
  await publish(gateway, "before");
  const bodies = inbox();
  const tail = closing(
    t,
    gateway.client().tail({ topic: "orders" }, ({ body }) => bodies.put(body)),
  );
  await tail.ready;
  for (const round of [1, 2]) {
    await gateway.stop();
    await gateway.start();
    await publish(gateway, round);
    assert.deepEqual(await bodies.take(1), [round]);
  }
  await tail.close();
  await publish(gateway, "later");
  closing(
    t,
    gateway.client().tail({ topic: "orders", ...tail.position }, ({ body }) => bodies.put(body)),
  );
  assert.deepEqual(await bodies.take(1), ["later"]);
});

test("a tail never passes a gap or a failed handler in silence", async (t) => {
  const gateway = await startGateway(t);
  await publish(gateway, "first", "second");
  const stale = { topic: "orders", from: 2, epoch: "another" };
  await assert.rejects(gateway.client().tail(stale, assert.fail).closed, { code: "gap" });

  const events = [];
  const tail = gateway.client().tail({ ...stale, onGap: (gap) => events.push(gap) }, ({ body }) => {
    if (body === "second") throw new Error("cannot handle it");
    events.push(body);
  });
  await assert.rejects(tail.closed, /cannot handle it/);
  assert.deepEqual(events, [{ reason: "epoch", next: 1 }, "first"]);
  assert.deepEqual(tail.position, { from: 2, epoch: (await gateway.call("GET", "/topics/orders")).epoch });
});

test("a silent gateway is left for the next, and a break before the gap frame does not hide it", async (t) => {
  const queries = inbox();
  const silent = await startScripted(t, (socket) => socket.say({ type: "ready", epoch: "new", next: 1 }));
  const next = await startScripted(t, (_socket, query) => queries.put(query));
  const client = new Halfway({ url: [silent, next], WebSocket, silence: 30 });
  closing(t, client.tail({ topic: "orders", from: 7, epoch: "old" }, assert.fail));
  assert.deepEqual(await queries.take(1), [{ topic: "orders", from: "7", epoch: "old" }]);
});

test("a slow tail hangs up instead of filling memory, and misses nothing", async (t) => {
  const gateway = await startGateway(t);
  for (let i = 0; i < 12; i++) await publish(gateway, "x".repeat(1 << 20));
  const hungUp = gate();
  class Watched extends WebSocket {
    close() {
      hungUp.open();
      super.close();
    }
  }
  const offsets = inbox();
  const handler = ({ offset }) => hungUp.then(() => offsets.put(offset));
  closing(t, gateway.client({ WebSocket: Watched }).tail({ topic: "orders", from: "earliest" }, handler));
  assert.deepEqual(await offsets.take(12), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
});

test("a refusal ends the subscription with its cause", async (t) => {
  const gateway = await startGateway(t);
  const subscription = gateway.client().consume({ ...member, window: 1e6 }, assert.fail);
  await assert.rejects(subscription.ready, { code: "invalid_request", status: 400, message: /window/ });
  await gateway.client().tail({ topic: "orders", signal: AbortSignal.abort() }, assert.fail).closed;
});
