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

// schemaVersion numbers the tables. What the records hold has a number of its own.
const schemaVersion = 1

const schema = `
CREATE TABLE halfway_schema (version integer NOT NULL);
CREATE TABLE halfway_records (key bytea PRIMARY KEY, value bytea NOT NULL)
	WITH (autovacuum_vacuum_scale_factor = 0.02, fillfactor = 90);
ALTER TABLE halfway_records ALTER value SET STORAGE EXTERNAL;
CREATE TABLE halfway_nodes (
	id         text PRIMARY KEY,
	url        text NOT NULL,
	started_at timestamptz NOT NULL,
	expires_at timestamptz NOT NULL
);
CREATE TABLE halfway_namespaces (
	name       text PRIMARY KEY,
	owner      text,
	term       bigint NOT NULL DEFAULT 0,
	seq        bigint NOT NULL DEFAULT 0,
	rewound_at timestamptz
) WITH (fillfactor = 10);
CREATE TABLE halfway_terms (
	namespace text,
	term      bigint,
	last_seq  bigint NOT NULL,
	PRIMARY KEY (namespace, term)
);
INSERT INTO halfway_schema VALUES (1);
INSERT INTO halfway_namespaces (name) VALUES ('default');`

// ErrUnusable marks a database that waiting will not mend.
var ErrUnusable = errors.New("cannot use the database")

// Prepare creates the tables, or checks their version. When gateways race to
// create them one wins, and the others succeed at their next try.
func (d *Database) Prepare(ctx context.Context) error {
	var version int
	err := d.control().QueryRow(ctx, `SELECT version FROM halfway_schema`).Scan(&version)
	if hasCode(err, "42P01") { // no such table
		version, err = schemaVersion, pgx.BeginFunc(ctx, d.control(), func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, schema)
			return err
		})
	}
	switch {
	case hasCode(err, "28", "3D", "3F", "42501"): // the login, the database, the schema, a privilege
		return fmt.Errorf("%w: %s", ErrUnusable, strings.Join(strings.Fields(err.Error()), " "))
	case err == nil && version > schemaVersion:
		return fmt.Errorf("%w: its tables are version %d, and this gateway knows up to %d: run a newer gateway", ErrUnusable, version, schemaVersion)
	}
	return unavailable(err)
}

func hasCode(err error, prefixes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(failure.Code, prefix) })
}

// HasSynchronousStandby reports whether commits wait for a standby. It refuses a
// server that does not sync at all.
func (d *Database) HasSynchronousStandby(ctx context.Context) (has bool, err error) {
	var syncs bool
	err = d.control().QueryRow(ctx, `SELECT current_setting('fsync') = 'on', current_setting('synchronous_standby_names') <> ''`).Scan(&syncs, &has)
	if err == nil && !syncs {
		return false, fmt.Errorf("%w: it has fsync off, so a power loss could destroy acknowledged writes: turn it on", ErrUnusable)
	}
	return has, unavailable(err)
}
