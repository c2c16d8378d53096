import pg from "pg";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// A broken connection emits an error, which would end the process if nothing listened.
pool.on("error", console.error);
pool.on("connect", (client) => client.on("error", console.error));

export type Work = (client: pg.ClientBase) => Promise<void>;

/** Commits the work, or rolls it back if it throws. */
export async function transaction(work: Work): Promise<void> {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    await work(client);
    await client.query("COMMIT");
  } catch (error) {
    await client.query("ROLLBACK");
    throw error;
  } finally {
    client.release();
  }
}
