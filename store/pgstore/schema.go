package pgstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// SchemaVersion numbers the tables. What the records hold has a number of its own.
const SchemaVersion = 2

// RecordTables hold what the engine stores. A block's address is its segment's
// number times 2^32, plus its own. Blocks are not compressed, so that a part of
// one can be read alone.
const RecordTables = `
CREATE TABLE halfway_log (
	namespace text COLLATE "C",
	number    bigint,
	address   bigint NOT NULL,
	changes   bytea NOT NULL,
	PRIMARY KEY (namespace, number)
);
CREATE TABLE halfway_blocks (
	namespace text COLLATE "C",
	address   bigint,
	data      bytea NOT NULL,
	PRIMARY KEY (namespace, address)
) WITH (autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE halfway_log ALTER changes SET STORAGE EXTERNAL;
ALTER TABLE halfway_blocks ALTER data SET STORAGE EXTERNAL;`

// A node's version is its SchemaVersion. It has no default, so a gateway of version 1
// that was cut off during the migration cannot renew its lease, and claim what it cannot serve.
const schema = RecordTables + `
CREATE TABLE halfway_schema (version integer NOT NULL);
CREATE TABLE halfway_nodes (
	id         text PRIMARY KEY,
	url        text NOT NULL,
	started_at timestamptz NOT NULL,
	expires_at timestamptz NOT NULL,
	version    integer NOT NULL,
	leaving    boolean NOT NULL DEFAULT false
);
CREATE TABLE halfway_namespaces (
	name       text PRIMARY KEY,
	owner      text,
	term       bigint NOT NULL DEFAULT 0,
	seq        bigint NOT NULL DEFAULT 0,
	rewound_at timestamptz,
	owes_epoch boolean NOT NULL DEFAULT false,
	last_batch bigint NOT NULL DEFAULT 0,
	deleting   boolean NOT NULL DEFAULT false
) WITH (fillfactor = 10);
CREATE TABLE halfway_terms (
	namespace text,
	term      bigint,
	last_seq  bigint NOT NULL,
	PRIMARY KEY (namespace, term)
);
INSERT INTO halfway_schema VALUES (2);
INSERT INTO halfway_namespaces (name) VALUES ('default');`

// ErrUnusable marks a database that waiting will not mend.
var ErrUnusable = errors.New("cannot use the database")

// ErrOlderTables marks a database that has to be migrated first.
var ErrOlderTables = errors.New("the tables are of an earlier version")

// Prepare creates the tables, or checks their version. When gateways race to
// create them one wins, and the others succeed at their next try.
func (d *Database) Prepare(ctx context.Context) error {
	var version int
	err := d.control().QueryRow(ctx, `SELECT version FROM halfway_schema`).Scan(&version)
	if hasCode(err, "42P01") { // no such table
		version, err = SchemaVersion, pgx.BeginFunc(ctx, d.control(), func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, schema)
			return err
		})
	}
	switch {
	case hasCode(err, "28", "3D", "3F", "42501"): // the login, the database, the schema, a privilege
		return fmt.Errorf("%w: %s", ErrUnusable, strings.Join(strings.Fields(err.Error()), " "))
	case err == nil && version < SchemaVersion:
		return ErrOlderTables
	case err == nil && version > SchemaVersion:
		return fmt.Errorf("%w: its tables are version %d, and this gateway knows up to %d: run a newer gateway", ErrUnusable, version, SchemaVersion)
	}
	return unavailable(err)
}

func hasCode(err error, prefixes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(failure.Code, prefix) })
}
