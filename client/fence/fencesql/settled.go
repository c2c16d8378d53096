package fencesql

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/halfway/halfway/api"
)

// The purge mark is a row of the fence table, so that a login needs rights to no other. Its
// created_at is what PurgedThrough returns. No txId has brackets, and no listing takes a settled_at of -1.
const (
	purgeMark    = "'(purged)'"
	purgeMarkRow = "{fence} (tx_id, outcome, settled_at) VALUES (" + purgeMark + ", 'none', -1)"
	selectMark   = "SELECT created_at FROM {fence} WHERE tx_id = " + purgeMark
)

// Row is what a purge needs of a fence row.
type Row struct {
	TxID      string
	Outcome   api.Decision
	createdAt int64
}

const selectRows = "SELECT tx_id, outcome, created_at FROM {fence}"

func rowFields(row *Row) []any { return []any{&row.TxID, &row.Outcome, &row.createdAt} }

// Unsettled returns a page, in order of txId, of the rows that the gateway has not
// been seen to decide. It leaves carried rows to the relay, which keeps their order.
func (t *Tables) Unsettled(ctx context.Context, afterTxID string) ([]Row, error) {
	return readDurable(ctx, t, rowFields, selectRows+" WHERE settled_at = 0 AND tx_id > ? AND half IS NULL ORDER BY tx_id LIMIT ?", afterTxID, PageRows)
}

// SettledBy returns a page of the rows that were settled first, at the cutoff or before.
func (t *Tables) SettledBy(ctx context.Context, cutoff time.Time) ([]Row, error) {
	return read(ctx, t, rowFields, selectRows+" WHERE settled_at BETWEEN 1 AND ? ORDER BY settled_at LIMIT ?", cutoff.UnixMicro(), PageRows)
}

// Settle notes when the gateway was seen to hold a decision on these rows. They are carried no longer, but keep their halves.
func (t *Tables) Settle(ctx context.Context, txIDs []string, at time.Time) error {
	return t.setSettledAt(ctx, txIDs, at.UnixMicro())
}

// Unsettle undoes Settle, for rows whose decisions the gateway has lost.
func (t *Tables) Unsettle(ctx context.Context, txIDs []string) error {
	return t.setSettledAt(ctx, txIDs, 0)
}

func (t *Tables) setSettledAt(ctx context.Context, txIDs []string, at int64) error {
	if len(txIDs) == 0 {
		return nil
	}
	in, args := among(txIDs, at)
	return t.writeOne(ctx, "UPDATE {fence}{byKey} SET settled_at = ?, refusal = NULL WHERE tx_id"+in, args...)
}

// Delete removes settled rows, and moves the purge mark past them.
func (t *Tables) Delete(ctx context.Context, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	var ids []string
	var newest int64
	for _, row := range rows {
		ids, newest = append(ids, row.TxID), max(newest, row.createdAt)
	}
	return t.write(ctx, func(tx *sql.Tx) error {
		if err := t.exec(ctx, tx, "UPDATE {fence} SET created_at = ? WHERE tx_id = "+purgeMark+" AND created_at < ?", newest, newest); err != nil {
			return err
		}
		in, args := among(ids)
		return t.exec(ctx, tx, "{deleteFence} WHERE settled_at > 0 AND tx_id"+in, args...)
	})
}

// PurgedThrough is a time by the database's clock. The table still has every row that was
// made after it. Of an older transaction, a missing row proves nothing.
func (t *Tables) PurgedThrough(ctx context.Context) (time.Time, error) {
	marks, err := read(ctx, t, oneColumn[int64], selectMark)
	if err != nil {
		return time.Time{}, err
	} else if len(marks) == 0 {
		return time.Time{}, errors.New("the row " + purgeMark + " has been deleted from the fence table, and others may have been")
	}
	return time.UnixMicro(marks[0]), nil
}

// ensurePurgeMark starts the mark at the present, since nobody knows what was deleted before.
func (t *Tables) ensurePurgeMark(ctx context.Context) error {
	if marks, err := read(ctx, t, oneColumn[int64], selectMark); err != nil || len(marks) > 0 {
		return err
	}
	return t.writeOne(ctx, t.dialect.insertIfAbsent(purgeMarkRow))
}
