import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { atEnd, startGateway } from "./gateway.js";

const web = join(import.meta.dirname, "..");
const run = async (cwd, command, ...args) =>
  (await promisify(execFile)(command, args, { cwd }).catch((error) => assert.fail(error.message + error.stdout))).stdout;

test("the packed client installs, has types and runs", async (t) => {
  const gateway = await startGateway(t);
  const app = await mkdtemp(join(tmpdir(), "halfway-app-"));
  atEnd(t, () => rm(app, { recursive: true }));
  const archive = (await run(web, "npm", "pack", "--silent", "--pack-destination", app)).trim();
  await writeFile(join(app, "package.json"), '{"type":"module"}');
  await run(app, "npm", "install", "--offline", "--no-audit", `./${archive}`);
  await writeFile(
    join(app, "app.ts"),
    `import { Halfway } from "halfway-client";
     const halfway = new Halfway({ url: "${gateway.url}" });
     const sent = await halfway.send({ topic: "orders", body: 1 }, async () => 42);
     console.log(sent.state, sent.result.toFixed(1));
     // @ts-expect-error
     const misspelt = () => halfway.decide(sent.txId, "comit");`,
  );
  await run(app, join(web, "node_modules/.bin/tsc"), "--strict", "--target", "es2023", "--module", "nodenext", "app.ts");
  assert.equal(await run(app, process.execPath, "app.js"), "committed 42.0\n");
});

test("the lock file names no registry", async () => {
  assert.doesNotMatch(await readFile(join(web, "package-lock.json"), "utf8"), /"resolved"/);
});
