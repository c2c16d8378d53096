-- The fence table for MySQL and MariaDB. docs/fence.md explains the columns.
-- They have no partial indexes, so the generated column "carried" stands in for one.
CREATE TABLE IF NOT EXISTS halfway_fence (
  tx_id varbinary(160) NOT NULL PRIMARY KEY,
  outcome varchar(8) NOT NULL,
  half longtext CHARACTER SET utf8mb4,
  `key` text CHARACTER SET utf8mb4,
  seq bigint NOT NULL AUTO_INCREMENT,
  created_at bigint NOT NULL DEFAULT (timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6))),
  settled_at bigint NOT NULL DEFAULT 0,
  refusal text CHARACTER SET utf8mb4,
  carried boolean AS (half IS NOT NULL AND settled_at = 0) STORED,
  INDEX seq (seq),
  INDEX carried (carried, seq)
) ENGINE=InnoDB;
