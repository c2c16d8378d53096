package fencesql

import (
	"context"
	"database/sql"
)

// Transact runs work in a transaction, and commits unless it fails.
func (t *Tables) Transact(ctx context.Context, options *sql.TxOptions, work func(*sql.Tx) error) error {
	tx, err := t.db.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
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
	return t.Transact(ctx, t.dialect.readCommitted(false), work)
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
	err = t.Transact(ctx, t.dialect.readCommitted(true), func(tx *sql.Tx) (err error) {
		rows, err = scan(ctx, tx, fields, t.sql(statement), args...)
		return err
	})
	return rows, err
}

func scan[T any](ctx context.Context, tx *sql.Tx, fields func(*T) []any, statement string, args ...any) (all []T, err error) {
	rows, err := tx.QueryContext(ctx, statement, args...)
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
