// A producer on node-postgres that follows docs/fence.md step by step. It catches the
// error of a duplicate key, as services do, which leaves its transaction aborted.
const { Client } = require("pg");

const [database, gateway, json] = process.argv.slice(2);
/** @type {{Begin: string[], Commit: string[], Check: string[]}} */
const recipe = JSON.parse(json);
const db = new Client(database);

/** @type {(statements: string[], txId: string) => Promise<string | undefined>} */
async function run(statements, txId) {
  let outcome;
  for (const statement of statements) {
    const { rows } = await db.query(statement, statement.includes("$1") ? [txId] : []);
    outcome = rows[0]?.outcome ?? outcome;
  }
  return outcome;
}

/** @type {(method: string, path: string, body: object) => Promise<void>} */
async function call(method, path, body) {
  const response = await fetch(gateway + path, { method, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
}

/** @type {(order: string, coupon: string) => Promise<void>} */
async function place(order, coupon) {
  const txId = crypto.randomUUID();
  await call("POST", "/half", { txId, producer: "shop", topic: "orders", key: order, body: {} });
  await run(recipe.Begin, txId);
  await db.query("INSERT INTO orders VALUES ($1)", [order]);
  await db.query("INSERT INTO used_coupons VALUES ($1)", [coupon]).catch(() => {});
  await run(recipe.Commit, txId);
  await call("PUT", `/tx/${txId}`, { decision: await run(recipe.Check, txId) });
}

(async () => {
  await db.connect();
  await place("kept", "welcome");
  await place("aborted", "welcome");
  await db.end();
})();
