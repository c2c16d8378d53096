-- The fence table for SQLite. docs/fence.md explains the columns.
-- A trigger fills in seq and created_at, since SQLite cannot add a column with such a default to an older table.
CREATE TABLE IF NOT EXISTS halfway_fence (
  tx_id text NOT NULL PRIMARY KEY,
  outcome varchar(8) NOT NULL,
  half text,
  key text,
  seq bigint NOT NULL DEFAULT 0,
  created_at bigint NOT NULL DEFAULT 0,
  settled_at bigint NOT NULL DEFAULT 0,
  refusal text
) WITHOUT ROWID;

CREATE INDEX IF NOT EXISTS halfway_fence_seq ON halfway_fence (seq);

CREATE INDEX IF NOT EXISTS halfway_fence_carried ON halfway_fence (seq) WHERE half IS NOT NULL AND settled_at = 0;

CREATE TRIGGER IF NOT EXISTS halfway_fence_stamp AFTER INSERT ON halfway_fence BEGIN
  UPDATE halfway_fence SET seq = (SELECT max(seq) + 1 FROM halfway_fence), created_at = CAST((julianday('now') - 2440587.5) * 86400000000 AS integer)
  WHERE tx_id = NEW.tx_id;
END;
