package fencesql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
)

// Transact runs a user's work in a transaction, and commits unless it fails.
func (t *Tables) Transact(ctx context.Context, options *sql.TxOptions, work func(*sql.Tx) error) error {
	if t.dialect == MySQL {
		// After a deadlock has rolled back, autocommit would make each further statement of the work permanent.
		return t.onOneConnection(ctx, func(conn *sql.Conn) error {
			return transactWith(ctx, conn, setting("autocommit", 0), options, work)
		})
	}
	return t.transact(ctx, t.db, options, work)
}

// beginner is the pool, or one of its connections.
type beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

func (t *Tables) transact(ctx context.Context, on beginner, options *sql.TxOptions, work func(*sql.Tx) error) error {
	tx, err := on.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil || t.dialect != Postgres {
		return err
	}
	// Some drivers cancel a COMMIT when its context ends. PostgreSQL then stops waiting for its standby, and reports success.
	return ctx.Err()
}

func (t *Tables) onOneConnection(ctx context.Context, use func(*sql.Conn) error) error {
	conn, err := t.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// sessionChange is two MySQL statements: one that changes a session, and one that changes it back.
type sessionChange struct{ do, undo string }

func setting(variable string, value int) sessionChange {
	return sessionChange{
		do:   fmt.Sprintf("SET @halfway_saved = @@SESSION.%s, SESSION %[1]s = %d", variable, value),
		undo: "SET SESSION " + variable + " = @halfway_saved",
	}
}

// transactWith changes a MySQL session for one transaction. The
// connection goes back to the user's pool as it was, or else is closed.
func transactWith(ctx context.Context, conn *sql.Conn, change sessionChange, options *sql.TxOptions, work func(*sql.Tx) error) error {
	// Turning autocommit back on commits an open transaction, so this one must be known to have ended.
	ended := false
	defer func() {
		if ended {
			if _, err := conn.ExecContext(ctx, change.undo); err == nil {
				return
			}
		}
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // which takes it out of the pool
	}()
	if _, err := conn.ExecContext(ctx, change.do); err != nil {
		return err
	}
	tx, err := conn.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { ended = ended || tx.Rollback() == nil }()
	if err := work(tx); err != nil {
		return err
	}
	err = tx.Commit()
	ended = err == nil
	return err
}

// readCommitted overrides a session's default, which could show uncommitted rows
// (MySQL) or fail an insert that had to wait (PostgreSQL).
func (d Dialect) readCommitted(readOnly bool) *sql.TxOptions {
	if d == SQLite || d == MySQL && !readOnly { // statement-based replication refuses writes at this level
		return &sql.TxOptions{ReadOnly: readOnly}
	}
	return &sql.TxOptions{Isolation: sql.LevelReadCommitted, ReadOnly: readOnly}
}

// write runs the fence's own statements in a transaction, whatever the session's autocommit.
func (t *Tables) write(ctx context.Context, work func(*sql.Tx) error) error {
	return t.transact(ctx, t.db, t.dialect.readCommitted(false), t.thenCommit(ctx, work))
}

// thenCommit has MySQL commit by a statement, which gives up when ctx ends. The driver's own
// Commit does not, and so would wait for as long as a semi-synchronous standby is away.
func (t *Tables) thenCommit(ctx context.Context, work func(*sql.Tx) error) func(*sql.Tx) error {
	return func(tx *sql.Tx) error {
		if err := work(tx); err != nil || t.dialect != MySQL {
			return err
		}
		return t.exec(ctx, tx, "COMMIT")
	}
}

func (t *Tables) writeOne(ctx context.Context, statement string, args ...any) error {
	return t.write(ctx, func(tx *sql.Tx) error { return t.exec(ctx, tx, statement, args...) })
}

func (t *Tables) exec(ctx context.Context, tx *sql.Tx, statement string, args ...any) error {
	_, err := tx.ExecContext(ctx, t.sql(statement), args...)
	return err
}

// read returns committed rows. Fields says where in a T each column goes.
func read[T any](ctx context.Context, t *Tables, fields func(*T) []any, statement string, args ...any) (rows []T, err error) {
	err = t.transact(ctx, t.db, t.dialect.readCommitted(true), func(tx *sql.Tx) (err error) {
		rows, err = scan(ctx, t, tx, fields, statement, args...)
		return err
	})
	return rows, err
}

func scan[T any](ctx context.Context, t *Tables, tx *sql.Tx, fields func(*T) []any, statement string, args ...any) (all []T, err error) {
	// Until it has analysed a new backlog, PostgreSQL would rather sort all of it for each page than walk the index.
	if t.dialect == Postgres && strings.Contains(statement, "ORDER BY seq") {
		if err := t.exec(ctx, tx, "SET LOCAL enable_sort = off"); err != nil {
			return nil, err
		}
	}
	rows, err := tx.QueryContext(ctx, t.sql(statement), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// oneColumn is the fields of a row that is a single value.
func oneColumn[T any](value *T) []any { return []any{value} }
