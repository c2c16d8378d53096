package fencesql

import (
	"context"
	"database/sql"
	"time"
)

const pageBytes = 8 << 20

// Carried is a committed row whose half the gateway has not been seen to take.
type Carried struct {
	TxID string
	Half []byte // its JSON
}

// Carry puts a half in a committed row, for a relay to publish.
func (t *Tables) Carry(ctx context.Context, txID string, half []byte) error {
	return t.writeOne(ctx, "UPDATE {fence} SET half = {text}, settled_at = 0 WHERE tx_id = ?", string(half), txID)
}

// MoveLast gives a row that tx has locked the last place in the relay's order. Called
// just before the commit, it puts transactions that waited for each other in the order of their commits.
func (t *Tables) MoveLast(ctx context.Context, tx *sql.Tx, txID string) error {
	switch t.dialect {
	case Postgres: // an UPDATE counts as a read, which makes serializable transactions fail each other
		return t.exec(ctx, tx, "INSERT INTO {fence} (tx_id, outcome) VALUES (?, 'commit') ON CONFLICT (tx_id) DO UPDATE SET seq = excluded.seq", txID)
	case SQLite:
		return t.exec(ctx, tx, "UPDATE {fence} SET seq = (SELECT max(seq) + 1 FROM {fence}) WHERE tx_id = ?", txID)
	}
	// Only an insert draws a number from AUTO_INCREMENT, so this one makes a row and takes it back. No txId has a space.
	spare := txID + " spare"
	result, err := tx.ExecContext(ctx, t.sql("INSERT INTO {fence} (tx_id, outcome) VALUES (?, 'rollback')"), spare)
	if err != nil {
		return err
	}
	seq, err := result.LastInsertId()
	if err != nil {
		return err
	}
	if err := t.exec(ctx, tx, "DELETE FROM {fence} WHERE tx_id = ?", spare); err != nil {
		return err
	}
	return t.exec(ctx, tx, "UPDATE {fence} SET seq = ? WHERE tx_id = ?", seq, txID)
}

// CountCarried counts the rows that wait for a relay.
func (t *Tables) CountCarried(ctx context.Context) (int, error) {
	counts, err := read(ctx, t, oneColumn[int], "SELECT count(*) FROM {fence} WHERE {carried}")
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// AnyCarried is quick, however many rows wait.
func (t *Tables) AnyCarried(ctx context.Context) (bool, error) {
	first, err := read(ctx, t, oneColumn[int64], "SELECT seq FROM {fence} WHERE {carried} ORDER BY seq LIMIT 1")
	return len(first) > 0, err
}

// NextCarried returns a page of the first rows that are due, in order. It always reads
// from the start, since a cursor would pass over a row that commits late.
func (t *Tables) NextCarried(ctx context.Context, now time.Time) ([]Carried, error) {
	if t.hasOldRelay {
		if err := t.adoptOldRows(ctx); err != nil {
			return nil, err
		}
	}
	type sized struct {
		id    string
		bytes int
	}
	due, err := read(ctx, t, func(row *sized) []any { return []any{&row.id, &row.bytes} },
		"SELECT tx_id, {halfBytes} FROM {fence} WHERE {carried} AND outcome = 'commit' AND retry_at <= ? ORDER BY seq LIMIT ?", now.UnixMicro(), PageRows)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	var ids []string
	total := 0
	for _, row := range due {
		if total += row.bytes; len(ids) == 0 || total <= pageBytes {
			ids = append(ids, row.id)
		}
	}
	in, args := among(ids)
	return readDurable(ctx, t, func(row *Carried) []any { return []any{&row.TxID, &row.Half} },
		"SELECT tx_id, {half} FROM {fence} WHERE half IS NOT NULL AND tx_id"+in+" ORDER BY seq", args...)
}

// Refuse notes why a carried row cannot be published, and keeps it out of the others' way until retryAt.
func (t *Tables) Refuse(ctx context.Context, txID, reason string, retryAt time.Time) error {
	return t.writeOne(ctx, "UPDATE {fence} SET refusal = {text}, retry_at = ? WHERE tx_id = ?", text(reason), retryAt.UnixMicro(), txID)
}
