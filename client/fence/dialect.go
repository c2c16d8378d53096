package fence

import (
	"cmp"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
)

const defaultPrefix = "halfway"

// Dialect is a kind of database. Bring your own driver for it.
type Dialect string

// The supported databases.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql" // and MariaDB, with InnoDB
	SQLite   Dialect = "sqlite"
)

// Schema returns the statements that make the two tables, for those who run their
// own migrations. An empty prefix means "halfway".
func (d Dialect) Schema(prefix string) []string {
	// Ids compare bytewise: under a collation that ignores case, two could share a row.
	name, blob, options := `text COLLATE "C"`, "bytea", ""
	switch d {
	case MySQL:
		name, blob, options = "varbinary(160)", "longblob", " ENGINE=InnoDB"
	case SQLite:
		name, blob, options = "text", "blob", " WITHOUT ROWID"
	}
	var statements []string
	table := func(table, columns string, indexes ...[2]string) {
		table = cmp.Or(prefix, defaultPrefix) + table
		var later []string
		for _, index := range indexes {
			if d == MySQL { // it has no CREATE INDEX IF NOT EXISTS
				columns += fmt.Sprintf(",\n  INDEX %s (%s)", index[0], index[1])
			} else {
				later = append(later, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s_%s ON %[1]s (%[3]s)", table, index[0], index[1]))
			}
		}
		statements = append(append(statements, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s\n)%s", table, columns, options)), later...)
	}
	// The times are in Unix microseconds.
	table("_fence", `
  tx_id `+name+` NOT NULL PRIMARY KEY,
  outcome varchar(8) NOT NULL,
  settled_at bigint NOT NULL DEFAULT 0,
  relay_at bigint,
  messages `+blob,
		[2]string{"settled", "settled_at, tx_id"}, [2]string{"relay", "relay_at"})
	table("_inbox", `
  topic `+name+` NOT NULL,
  consumer_group `+name+` NOT NULL,
  message_id `+name+` NOT NULL,
  handled_at bigint NOT NULL,
  PRIMARY KEY (topic, consumer_group, message_id)`,
		[2]string{"handled", "topic, consumer_group, handled_at"})
	return statements
}

// insertIfAbsent makes an insert wait for an open transaction that has the same
// key, and then affect no row if that one committed.
func (d Dialect) insertIfAbsent(into string) string {
	if d == MySQL {
		return "INSERT IGNORE INTO " + into
	}
	return "INSERT INTO " + into + " ON CONFLICT DO NOTHING"
}

// setOwnRelayAt takes a time, and the id of a row that this transaction has inserted.
func (d Dialect) setOwnRelayAt() string {
	if d == Postgres { // an UPDATE counts as a read, which makes serializable transactions fail each other
		return "INSERT INTO {prefix}_fence (relay_at, tx_id, outcome) VALUES (?, ?, 'commit') ON CONFLICT (tx_id) DO UPDATE SET relay_at = excluded.relay_at"
	}
	return "UPDATE {prefix}_fence SET relay_at = ? WHERE tx_id = ?"
}

// readCommitted overrides a session's default, which could show uncommitted rows
// (MySQL) or fail an insert that had to wait (PostgreSQL).
func (d Dialect) readCommitted(readOnly bool) *sql.TxOptions {
	if d == SQLite || d == MySQL && !readOnly { // statement-based replication refuses writes at this level
		return &sql.TxOptions{ReadOnly: readOnly}
	}
	return &sql.TxOptions{Isolation: sql.LevelReadCommitted, ReadOnly: readOnly}
}

// sql fills in the tables' names and the dialect's placeholders.
func (f *Fence) sql(statement string) string {
	statement = strings.ReplaceAll(statement, "{prefix}", f.options.TablePrefix)
	if f.dialect != Postgres {
		return statement
	}
	var numbered strings.Builder
	for i, part := range strings.Split(statement, "?") {
		if i > 0 {
			numbered.WriteString("$" + strconv.Itoa(i))
		}
		numbered.WriteString(part)
	}
	return numbered.String()
}

// among is the end of a WHERE clause that takes count values.
func among(count int) string { return " IN (?" + strings.Repeat(", ?", count-1) + ")" }
