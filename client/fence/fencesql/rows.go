package fencesql

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
)

// The purge mark is a row of the fence table, so that a login needs rights to no other. Its
// created_at says how far the table has been purged. No txId has brackets.
const (
	purgeMark    = "'(purged)'"
	purgeMarkRow = "{fence} (tx_id, outcome, settled_at) VALUES (" + purgeMark + ", 'none', -1)"
)

// Row is a fence row without its half. Its times are by the database's clock.
type Row struct {
	TxID, Outcome, Key string
	Seq                int64
	HasHalf            bool

	createdAt, settledAt int64
}

// Decision is the row's outcome, or unknown if that is neither commit nor rollback.
func (r Row) Decision() api.Decision {
	if decision := api.Decision(strings.ToLower(r.Outcome)); decision.Valid() {
		return decision
	}
	return api.DecisionUnknown
}

// Carried reports whether the row waits for a relay.
func (r Row) Carried() bool {
	return r.HasHalf && r.settledAt == 0 && r.Decision() != api.DecisionRollback
}

// CreatedAt is when the row was inserted, and so is later than its half.
func (r Row) CreatedAt() time.Time { return time.UnixMicro(r.createdAt).UTC() }

// LastUsed is when the row was made or, if that is later, relayed.
func (r Row) LastUsed() time.Time { return time.UnixMicro(max(r.createdAt, r.settledAt)) }

// RowsAfter returns a page of rows, in the order of their seq.
func (t *Tables) RowsAfter(ctx context.Context, seq int64) ([]Row, error) {
	return read(ctx, t, func(r *Row) []any {
		return []any{&r.TxID, &r.Outcome, &r.Key, &r.Seq, &r.HasHalf, &r.createdAt, &r.settledAt}
	}, "SELECT tx_id, outcome, coalesce(substr({key}, 1, 1024), ''), seq, half IS NOT NULL, created_at, settled_at FROM {fence}"+
		" WHERE seq > ? AND tx_id <> "+purgeMark+" ORDER BY seq LIMIT ?", seq, PageRows)
}

// Delete removes rows, and moves the purge mark past the newest by the margin.
func (t *Tables) Delete(ctx context.Context, rows []Row, margin time.Duration) error {
	if len(rows) == 0 {
		return nil
	}
	var ids []string
	var mark int64
	for _, row := range rows {
		ids, mark = append(ids, row.TxID), max(mark, row.LastUsed().Add(margin).UnixMicro())
	}
	return t.write(ctx, func(tx *sql.Tx) error {
		if err := t.exec(ctx, tx, "UPDATE {fence} SET created_at = ? WHERE tx_id = "+purgeMark+" AND created_at < ?", mark, mark); err != nil {
			return err
		}
		in, args := t.among(ids)
		return t.exec(ctx, tx, "{deleteFence} WHERE (half IS NULL OR settled_at > 0 OR outcome = 'rollback') AND tx_id"+in, args...)
	})
}

// Clock is a reading of the database's clock, and of the purge mark.
type Clock struct {
	Now time.Time
	// PurgedThrough says that the table still has every row that was made after it.
	PurgedThrough time.Time
	readAt        time.Time // by this machine's clock
}

// Purged reports whether the row of a half from that time, by this machine's clock, may have been
// purged. It compares ages, so that it does not matter how far apart the two clocks are.
func (c Clock) Purged(halfAt time.Time) bool {
	return c.readAt.Sub(halfAt) > c.Now.Sub(c.PurgedThrough)
}

// Clock reads both. It fails on a replica, which may lack rows.
func (t *Tables) Clock(ctx context.Context) (Clock, error) {
	type reading struct {
		now, mark int64
		replica   bool
	}
	readAt := time.Now()
	readings, err := read(ctx, t, func(r *reading) []any { return []any{&r.now, &r.mark, &r.replica} },
		"SELECT {now}, created_at, {replica} FROM {fence} WHERE tx_id = "+purgeMark)
	switch {
	case err != nil:
		return Clock{}, err
	case len(readings) == 0:
		return Clock{}, errors.New("the row " + purgeMark + " has been deleted from the fence table, and others may have been")
	case readings[0].replica:
		return Clock{}, errReplica
	}
	return Clock{Now: time.UnixMicro(readings[0].now), PurgedThrough: time.UnixMicro(readings[0].mark), readAt: readAt}, nil
}

// ensurePurgeMark gives a table its mark if it has none, dated since. Nobody knows which rows were deleted before that.
func (t *Tables) ensurePurgeMark(ctx context.Context, since time.Time) error {
	if marks, err := read(ctx, t, oneColumn[string], selectOutcome, strings.Trim(purgeMark, "'")); err != nil || len(marks) > 0 {
		return err
	}
	return t.write(ctx, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, t.sql(t.dialect.insertIfAbsent(purgeMarkRow)))
		if err != nil {
			return err
		}
		if inserted, err := result.RowsAffected(); inserted == 0 {
			return err
		}
		return t.exec(ctx, tx, "UPDATE {fence} SET created_at = created_at - ? WHERE tx_id = "+purgeMark, time.Since(since).Microseconds())
	})
}
