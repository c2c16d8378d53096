// The real gateway, and mock servers, for tests. javascript_test.go builds the binary and names it in GATEWAY_BINARY.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomInt, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { inspect } from "node:util";
import WebSocket from "ws";
import { Halfway } from "../halfway.js";

export const PATIENCE = 60_000;
const endings = new WeakMap();

// The runner ends a file that overruns with SIGTERM. Exiting by hand lets each gateway be stopped too.
process.on("SIGTERM", () => process.exit(1));
const children = new Set();
process.on("exit", () => children.forEach((child) => child.kill("SIGKILL")));

/** Runs `undo` when the test ends, before whatever was set up earlier is undone. */
export function atEnd(t, undo) {
  if (!endings.has(t)) {
    endings.set(t, []);
    t.after(async () => {
      const failures = [];
      for (const ending of endings.get(t)) await (async () => ending())().catch((error) => failures.push(error));
      if (failures.length > 0) throw failures[0];
    });
  }
  endings.get(t).unshift(undo);
}

function callsTo(url, token) {
  const client = (options) => new Halfway({ url: url(), token, WebSocket, ...options });
  const call = (method, path, body) => client().request(method, path, { body });
  /** Gets a path until its answer satisfies `done`, for state that no event announces. */
  async function until(path, done) {
    for (const deadline = Date.now() + PATIENCE; ; await setTimeout(10)) {
      const answer = await call("GET", path);
      if (done(answer)) return answer;
      if (Date.now() > deadline) assert.fail(`GET ${path} last gave ${inspect(answer, { depth: 5 })}`);
    }
  }
  return { client, call, until };
}

/** Two gateways on PostgreSQL behind a TLS proxy, if cluster_test.go has set them up: `url`, `direct`, `rootToken` and `stopDatabase`. */
export const cluster = process.env.CLUSTER && JSON.parse(process.env.CLUSTER);

/**
 * An empty gateway for a console test that does not care how it is run: a new process, or else a new namespace
 * in the cluster. `url` is the console's address, and `token` what a page is signed in with.
 */
export async function startSite(t, { login = false } = {}) {
  if (!cluster) return startGateway(t, { token: login ? "a-long-admin-token-for-the-tests" : undefined });
  const { token } = await callsTo(() => cluster.direct, cluster.rootToken).call("PUT", `/namespaces/shop-${randomUUID()}`);
  return { url: cluster.url, token, ...callsTo(() => cluster.direct, token) };
}

/** Starts a gateway that keeps its address and data across restarts. */
export async function startGateway(t, { token, flags = [] } = {}) {
  assert.ok(process.env.GATEWAY_BINARY, "run these tests with: go test -tags integration ./web");
  const data = await mkdtemp(join(tmpdir(), "halfway-web-"));
  let child, exited;
  const gateway = {
    token,
    async start() {
      const args = ["--listen", new URL(gateway.url).host, "--data", data, ...flags, ...(token ? ["--admin-token", token] : [])];
      child = spawn(process.env.GATEWAY_BINARY, args, { stdio: ["ignore", "ignore", "pipe"] });
      children.add(child);
      exited = once(child, "close");
      let log = "";
      await new Promise((resolve, reject) => {
        child.stderr.on("data", (text) => /msg\W+listening/.test((log += text)) && resolve());
        exited.then(() => reject(new Error(log)), reject);
      });
    },
    signal: (name) => child.kill(name),
    async stop(signal = "SIGKILL") {
      child.kill(signal);
      await exited;
    },
    ...callsTo(() => gateway.url, token),
  };
  atEnd(t, () => gateway.stop().then(() => rm(data, { recursive: true })));
  for (;;) {
    // Below the ports that the system hands out, so that it is still free at a restart.
    gateway.url = `http://127.0.0.1:${randomInt(10_000, 32_000)}`;
    try {
      await gateway.start();
      return gateway;
    } catch (error) {
      if (!error.message.includes("already in use")) throw error;
    }
  }
}

/** Serves `handle(request, body, response)` on loopback. */
export async function startMock(t, handle) {
  const server = createServer(async (request, response) => handle(request, Buffer.concat(await request.toArray()), response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  atEnd(t, () => server.close().closeAllConnections());
  return Object.assign(server, { url: `http://127.0.0.1:${server.address().port}` });
}

/** Collects values, and hands them out as they come. */
export function inbox() {
  const items = [];
  let wake = () => {};
  return {
    items,
    put: (item) => void (items.push(item), wake()),
    async take(count) {
      while (items.length < count) await new Promise((resolve) => (wake = resolve));
      return items.splice(0, count);
    },
  };
}

/** A promise that the test resolves with `open`. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}
