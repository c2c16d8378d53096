package fencesql

import (
	"context"
	"database/sql"
	"errors"
)

// A database can show a row that its standby does not have yet, and a failover would lose that row.
// So before the gateway is told of a row, the fence commits a write of its own, which has to wait for the
// standby. The standby receives the log in order, so it then has every row that could be seen before.

var (
	errReplica    = errors.New("the database is a replica, or is read-only: give the primary, or list every host in the URL")
	errNoSemiSync = errors.New("the semi-synchronous standby is stopped or behind, so a failover could lose commits: " +
		"start it, or turn off rpl_semi_sync_source_enabled (MariaDB: rpl_semi_sync_master_enabled)")
)

// readDurable is read for rows that the gateway will be told of. It returns only rows that will outlive a failover.
func readDurable[T any](ctx context.Context, t *Tables, fields func(*T) []any, statement string, args ...any) (rows []T, err error) {
	options := t.dialect.readCommitted(t.dialect != Postgres)
	run := func(tx *sql.Tx) (err error) {
		switch rows, err = scan(ctx, t, tx, fields, statement, args...); {
		case err != nil || len(rows) == 0:
			return err
		case t.dialect == Postgres:
			return t.makeCommitWait(ctx, tx)
		}
		return t.checkPrimary(ctx, tx)
	}
	if t.dialect == MySQL {
		err = t.onOneConnection(ctx, func(conn *sql.Conn) error {
			if err := t.transact(ctx, conn, options, run); err != nil || len(rows) == 0 {
				return err
			}
			return t.awaitSemiSync(ctx, conn)
		})
	} else {
		err = t.transact(ctx, t.db, options, run)
	}
	if err != nil {
		return nil, err
	}
	return rows, nil
}

func (t *Tables) checkPrimary(ctx context.Context, tx *sql.Tx) error {
	var replica bool
	if err := tx.QueryRowContext(ctx, t.sql("SELECT {replica}")).Scan(&replica); err != nil || !replica {
		return err
	}
	return errReplica
}

// makeCommitWait has a PostgreSQL transaction wait for the synchronous standby when it commits, and fails on a
// replica. It locks a row, since that is written to the log, and unlike an update leaves no dead row.
func (t *Tables) makeCommitWait(ctx context.Context, tx *sql.Tx) error {
	err := tx.QueryRowContext(ctx, t.sql("SELECT "+commitSynchronously+" FROM {fence} WHERE tx_id = "+purgeMark+" FOR KEY SHARE")).Scan(new(any))
	if errors.Is(err, sql.ErrNoRows) {
		return t.exec(ctx, tx, t.dialect.insertDurably(purgeMarkRow))
	}
	return err
}

// awaitSemiSync returns once MySQL's semi-synchronous standby, if it is set to have one, has all that
// the connection has read. Another connection of the pool might lead to another server.
//
// The server shows a row ahead of the standby if its wait point is AFTER_COMMIT. With any wait point, it
// does so after a restart, and once a wait has timed out: it then waits no more until the standby has caught up.
func (t *Tables) awaitSemiSync(ctx context.Context, conn *sql.Conn) error {
	if enabled, err := semiSyncShows(ctx, conn, "VARIABLES", "enabled"); err != nil || !enabled {
		return err
	}
	if err := checkSemiSync(ctx, conn, "clients"); err != nil {
		return err
	}
	// A commit goes on waiting after its client has gone. It keeps this lock meanwhile,
	// so that our retries cannot fill the server with connections that wait.
	lock := t.sql("concat('halfway ', crc32(concat(database(), '.{fence}')))")
	oneAtATime := sessionChange{do: "DO get_lock(" + lock + ", 2)", undo: "DO release_lock(" + lock + ")"}
	if err := transactWith(ctx, conn, oneAtATime, nil, t.thenCommit(ctx, func(tx *sql.Tx) error {
		var locked bool
		if err := tx.QueryRowContext(ctx, "SELECT is_used_lock("+lock+") <=> connection_id()").Scan(&locked); err != nil {
			return err
		} else if !locked {
			return errNoSemiSync
		}
		// Only a statement that changes a row is logged. The mark's settled_at means nothing while it is negative.
		return t.exec(ctx, tx, "INSERT INTO "+purgeMarkRow+" ON DUPLICATE KEY UPDATE settled_at = settled_at - 1")
	})); err != nil {
		return err
	}
	// The commit also succeeds if the server has given up waiting.
	return checkSemiSync(ctx, conn, "status", "clients")
}

func checkSemiSync(ctx context.Context, conn *sql.Conn, statuses ...string) error {
	for _, name := range statuses {
		if on, err := semiSyncShows(ctx, conn, "STATUS", name); err != nil {
			return err
		} else if !on {
			return errNoSemiSync
		}
	}
	return nil
}

// semiSyncShows reports whether a primary's semi-sync variable or status exists, and is neither OFF nor zero.
func semiSyncShows(ctx context.Context, conn *sql.Conn, list, name string) (bool, error) {
	err := conn.QueryRowContext(ctx, "SHOW GLOBAL "+list+" WHERE Variable_name IN ('rpl_semi_sync_source_"+name+"', 'rpl_semi_sync_master_"+name+"')"+
		" AND Value NOT IN ('OFF', '0')").Scan(new(any), new(any))
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}
