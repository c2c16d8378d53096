// Package fencesql is every SQL statement of the fence, for PostgreSQL, MySQL, MariaDB and
// SQLite. It knows no gateway and no driver, so that a client and a gateway can share it.
// Services use [github.com/halfway/halfway/client/fence] instead.
//
// A check that answers "no order row, so roll back" loses a message whenever the
// order's transaction is only slow. Here the check takes part in the race instead.
// The business transaction first inserts (txId, 'commit') into a table, and the
// check inserts (txId, 'rollback'). The primary key lets one of them win for good.
package fencesql

import (
	"cmp"
	"database/sql"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
)

// PageRows is the most rows that one call returns.
const PageRows = 1000

const (
	defaultPrefix       = "halfway"
	commitSynchronously = "CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
)

var validPrefix = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,39}$`)

// Dialect is a kind of database. Bring your own driver for it.
type Dialect string

// The supported databases.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql" // and MariaDB, with InnoDB
	SQLite   Dialect = "sqlite"
)

// Tables is PREFIX_fence and PREFIX_inbox in one database. Once prepared, it is safe for concurrent use.
type Tables struct {
	db      *sql.DB
	dialect Dialect
	prefix  string
	words   *strings.Replacer
	// hasOldRelay says that the fence table has the columns relay_at and messages. See adoptOldRows.
	hasOldRelay atomic.Bool
}

// New does not touch the database, which must be the primary. An empty prefix means "halfway".
func New(db *sql.DB, dialect Dialect, prefix string) (*Tables, error) {
	prefix = cmp.Or(prefix, defaultPrefix)
	switch {
	case dialect != Postgres && dialect != MySQL && dialect != SQLite:
		return nil, fmt.Errorf("the dialect is %q: give %q, %q or %q", dialect, Postgres, MySQL, SQLite)
	case !validPrefix.MatchString(prefix):
		return nil, fmt.Errorf("TablePrefix is %q: give a letter, then up to 39 letters, digits and underscores", prefix)
	}
	return &Tables{db: db, dialect: dialect, prefix: prefix, words: dialect.words(prefix)}, nil
}

// words spells out the parts of a statement that differ among the dialects.
func (d Dialect) words(prefix string) *strings.Replacer {
	words := map[Dialect][]string{
		Postgres: {
			"{halfBytes}", "octet_length(half)",
			"{now}", "(extract(epoch FROM statement_timestamp()) * 1000000)::bigint",
			"{replica}", "pg_is_in_recovery()",
			// With synchronous_commit off, a crash could undo a commit that the gateway has been told of.
			"{durably}", " RETURNING " + commitSynchronously,
		},
		MySQL: {
			"{key}", "`key`",
			"{carried}", "carried = 1",
			"{now}", "timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6))",
			"{replica}", "(@@global.read_only NOT IN ('0', 'OFF'))",
			// Text travels as bytes, so that the connection's character set cannot change it.
			"{text}", "CONVERT(CONVERT(? USING binary) USING utf8mb4)",
			"{half}", "CAST(half AS BINARY)",
			// InnoDB locks every row that a write scans, and would wait for other transactions' rows.
			"{byKey}", " FORCE INDEX (PRIMARY)",
			"{deleteFence}", "DELETE " + prefix + "_fence FROM " + prefix + "_fence FORCE INDEX (PRIMARY)",
		},
		SQLite: {
			"{halfBytes}", "length(CAST(half AS blob))",
			"{now}", "CAST((julianday('now') - 2440587.5) * 86400000000 AS integer)",
			"{replica}", "0",
		},
	}[d]
	// The first spelling of a word is the one that counts, so these are the defaults.
	return strings.NewReplacer(append(words,
		"{fence}", prefix+"_fence", "{inbox}", prefix+"_inbox",
		"{key}", "key", "{text}", "?", "{half}", "half", "{halfBytes}", "length(half)",
		"{carried}", "half IS NOT NULL AND settled_at = 0",
		"{durably}", "", "{byKey}", "", "{deleteFence}", "DELETE FROM "+prefix+"_fence",
	)...)
}

// sql fills in the dialect's words and placeholders.
func (t *Tables) sql(statement string) string {
	statement = t.words.Replace(statement)
	if t.dialect != Postgres {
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

// insertIfAbsent makes an insert wait for an open transaction that has the same
// key, and then affect no row if that one committed.
func (d Dialect) insertIfAbsent(into string) string {
	if d == MySQL {
		return "INSERT IGNORE INTO " + into
	}
	return "INSERT INTO " + into + " ON CONFLICT DO NOTHING"
}

// insertDurably is insertIfAbsent for the fence table, with a commit that waits for PostgreSQL's
// synchronous standby even if the row was there. DO NOTHING writes nothing, and so waits for nothing.
func (d Dialect) insertDurably(into string) string {
	if d == Postgres {
		return "INSERT INTO " + into + " ON CONFLICT (tx_id) DO UPDATE SET outcome = {fence}.outcome{durably}"
	}
	return d.insertIfAbsent(into)
}

// among is the end of a WHERE clause that takes the values, and all the arguments of its statement.
func (t *Tables) among(values []string, before ...any) (clause string, args []any) {
	if t.dialect != Postgres {
		return " IN (?" + strings.Repeat(", ?", len(values)-1) + ")", append(before, arguments(values)...)
	}
	// One array is far quicker to plan than a thousand arguments. As text, it suits every driver.
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = arrayEscapes.Replace(value)
	}
	return " = ANY (?::text::text[])", append(before, `{"`+strings.Join(quoted, `","`)+`"}`)
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func arguments(values []string) []any {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = value
	}
	return args
}

// text is the argument for a text column. It is NULL if empty, and has nothing in it that a database would refuse.
func text(value string) any {
	if value == "" {
		return nil
	}
	return strings.ToValidUTF8(strings.ReplaceAll(value, "\x00", "\uFFFD"), "\uFFFD")
}
