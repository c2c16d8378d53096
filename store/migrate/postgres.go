package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/pgstore"
)

// ErrOldGateways means that the migration waits for gateways of format 1 to stop.
var ErrOldGateways = errors.New("gateways of the earlier version are still running: stop them all, and this one migrates the database")

// pageSQL reads about 8 MiB of records at most. A value's length is known without reading it.
const pageSQL = `SELECT key, value FROM (
		SELECT key, value, sum(length(value)) OVER (ORDER BY key) - length(value) AS before
		FROM (SELECT key, value FROM halfway_records WHERE key > $1 ORDER BY key LIMIT 8192) page
	) sized WHERE before <= 8388608 ORDER BY key`

// newColumns are those that version 2 adds to the tables that it keeps.
const newColumns = `
ALTER TABLE halfway_namespaces ADD owes_epoch boolean NOT NULL DEFAULT false, ADD last_batch bigint NOT NULL DEFAULT 0;
ALTER TABLE halfway_namespaces ADD deleting boolean NOT NULL DEFAULT false;
TRUNCATE halfway_nodes;
ALTER TABLE halfway_nodes ADD version integer NOT NULL, ADD leaving boolean NOT NULL DEFAULT false`

// Postgres migrates tables of version 1, in one SQL transaction. If several gateways
// try at once, one does it and the others wait for that one.
func (m *Migration) Postgres(ctx context.Context, database *pgstore.Database) error {
	err := database.InTransaction(ctx, func(tx pgx.Tx) error {
		if needed, err := lockOldTables(ctx, tx); !needed || err != nil {
			return err
		}
		m.report(true, "copying the table halfway_records")
		if _, err := tx.Exec(ctx, pgstore.RecordTables+newColumns); err != nil {
			return err
		}
		err := database.Fill(ctx, tx, func(fresh store.Store) error {
			return m.Records(ctx, fresh, func(into store.Store) error { return m.copyTable(ctx, database, into) })
		})
		if err == nil {
			m.report(true, "committing")
			_, err = tx.Exec(ctx, `DROP TABLE halfway_records; UPDATE halfway_schema SET version = 2`)
		}
		return err
	})
	refusal, isSQL := errors.AsType[*pgconn.PgError](err)
	switch {
	case isSQL && refusal.Code == "53100":
		return fmt.Errorf("%w: it has no room for a second copy of halfway_records, so nothing was migrated: add space, or go on with the earlier gateway", pgstore.ErrUnusable)
	case errors.Is(err, store.ErrCorrupt), isSQL && strings.HasPrefix(refusal.Code, "42"): // 42: a privilege, or tables that are not ours
		return fmt.Errorf("%w: nothing was migrated: %w", pgstore.ErrUnusable, err)
	}
	return err
}

// lockOldTables keeps every gateway out until the transaction ends.
func lockOldTables(ctx context.Context, tx pgx.Tx) (needed bool, err error) {
	// The copy takes as long as it takes, whatever the role's limits. But the locks of a gateway that has gone silent must lapse.
	if _, err := tx.Exec(ctx, `SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '5min';
		LOCK halfway_schema`); err != nil {
		return false, err
	}
	var othersRun bool
	err = tx.QueryRow(ctx, `SELECT version = 1, EXISTS (SELECT FROM halfway_nodes WHERE expires_at > clock_timestamp()) FROM halfway_schema`).Scan(&needed, &othersRun)
	if !needed || err != nil {
		return false, err
	}
	if othersRun {
		return false, ErrOldGateways
	}
	_, err = tx.Exec(ctx, `LOCK halfway_namespaces, halfway_records IN EXCLUSIVE MODE`)
	return true, err
}

// copyTable reads on another connection, since the engine uses the migration's own in the background.
func (m *Migration) copyTable(ctx context.Context, database *pgstore.Database, into store.Store) error {
	out, copied := store.NewBulkWriter(into), 0
	for last, more := "", true; more; {
		more = false
		var key, sealed []byte
		rows, _ := database.Query(ctx, pageSQL, []byte(last)) // the rows carry the error
		_, err := pgx.ForEachRow(rows, []any{&key, &sealed}, func() error {
			last, more, copied = string(key), true, copied+1
			return visitSealed(last, sealed, m.Log, out.Put)
		})
		if err = cmp.Or(err, out.Flush()); err != nil {
			return err
		}
		m.report(false, "copied %d records", copied)
	}
	return nil
}
