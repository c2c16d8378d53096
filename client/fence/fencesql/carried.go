package fencesql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/halfway/halfway/api"
)

const pageBytes = api.MaxRequestBytes

// Carried is a committed row whose half the gateway has not been seen to take.
type Carried struct {
	TxID    string
	Outcome string // in lower case: "commit", unless the producer has mistyped it
	Seq     int64
	Refusal string
	Half    []byte // its JSON, unless that is larger than any request
	Bytes   int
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

// CountCarried counts the rows that wait for a relay, and stops counting at most.
func (t *Tables) CountCarried(ctx context.Context, most int) (int, error) {
	return t.count(ctx, "SELECT count(*) FROM (SELECT seq FROM {fence} WHERE {carried} ORDER BY seq LIMIT ?) AS first_rows", most)
}

// CountRefused counts the carried rows that a relay could not publish.
func (t *Tables) CountRefused(ctx context.Context) (int, error) {
	return t.count(ctx, "SELECT count(*) FROM {fence} WHERE {carried} AND lower(outcome) <> 'rollback' AND refusal IS NOT NULL")
}

func (t *Tables) count(ctx context.Context, statement string, args ...any) (int, error) {
	counts, err := read(ctx, t, oneColumn[int], statement, args...)
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// AnyCarried reports whether a row waits for a relay. It is quick, however many do.
func (t *Tables) AnyCarried(ctx context.Context) (bool, error) {
	first, err := read(ctx, t, oneColumn[int64], "SELECT seq FROM {fence} WHERE {carried} ORDER BY seq LIMIT 1")
	return len(first) > 0, err
}

// NextCarried returns a page of the first carried rows, in order, and whether there may be more. It leaves out
// the refused rows up to a seq, and the seqs to skip. It has no cursor, which would pass over a row that commits late.
func (t *Tables) NextCarried(ctx context.Context, refusedThrough int64, skip []int64) (rows []Carried, more bool, err error) {
	if t.hasOldRelay.Load() {
		if err := t.adoptOldRows(ctx); err != nil {
			return nil, false, err
		}
	}
	// Most halves are small. A large one is read by itself, so that a page of them cannot fill the memory.
	rows, err = readDurable(ctx, t, func(row *Carried) []any {
		return []any{&row.TxID, &row.Outcome, &row.Seq, &row.Refusal, &row.Bytes, &row.Half}
	},
		"SELECT tx_id, lower(outcome), seq, coalesce(refusal, ''), {halfBytes}, CASE WHEN {halfBytes} <= ? THEN {half} END FROM {fence}"+
			" WHERE {carried} AND lower(outcome) <> 'rollback' AND (refusal IS NULL OR seq > ?) AND "+seqNotAmong(skip)+" ORDER BY seq LIMIT ?",
		pageBytes/PageRows, refusedThrough, PageRows)
	if err != nil {
		return nil, false, err
	}
	more = len(rows) == PageRows
	var large []string
	for i, total := 0, 0; i < len(rows); i++ {
		if total += rows[i].Bytes; i > 0 && total > pageBytes {
			rows, more = rows[:i], true
		} else if len(rows[i].Half) < rows[i].Bytes && rows[i].Bytes <= pageBytes {
			large = append(large, rows[i].TxID)
		}
	}
	if len(large) == 0 {
		return rows, more, nil
	}
	in, args := t.among(large)
	halves, err := read(ctx, t, func(row *Carried) []any { return []any{&row.TxID, &row.Half} }, "SELECT tx_id, {half} FROM {fence} WHERE tx_id"+in, args...)
	for _, half := range halves {
		rows[slices.IndexFunc(rows, func(row Carried) bool { return row.TxID == half.TxID })].Half = half.Half
	}
	return rows, more, err
}

// seqNotAmong is a condition. A backlog's numbers are mostly consecutive, and a range is far quicker to parse than
// a list. The + 0 keeps the planner from using the condition, in place of the order, to choose an index.
func seqNotAmong(seqs []int64) string {
	const shortestRange = 50
	var ranges, listed []byte
	for seqs = slices.Sorted(slices.Values(seqs)); len(seqs) > 0; {
		run := 1
		for run < len(seqs) && seqs[run] == seqs[run-1]+1 {
			run++
		}
		if run >= shortestRange {
			ranges = fmt.Appendf(ranges, "seq + 0 NOT BETWEEN %d AND %d AND ", seqs[0], seqs[run-1])
		} else {
			for _, seq := range seqs[:run] {
				listed = strconv.AppendInt(append(listed, ','), seq, 10)
			}
		}
		seqs = seqs[run:]
	}
	return fmt.Sprintf("%sseq + 0 NOT IN (-1%s)", ranges, listed)
}

// Refuse notes why carried rows cannot be published.
func (t *Tables) Refuse(ctx context.Context, txIDs []string, reason string) error {
	return t.update(ctx, txIDs, "refusal = {text}", text(reason))
}

// Settle notes that the gateway has these rows' halves. They are carried no longer, but keep their halves.
func (t *Tables) Settle(ctx context.Context, txIDs []string) error {
	// PostgreSQL writes each whole row anew, which is the slowest step of a backlog. So two connections share a page.
	share := max(1, len(txIDs))
	if t.dialect == Postgres {
		share = PageRows / 2
	}
	var updates errgroup.Group
	for some := range slices.Chunk(txIDs, share) {
		updates.Go(func() error { return t.update(ctx, some, "settled_at = {now}, refusal = NULL") })
	}
	return updates.Wait()
}

// Unsettle undoes Settle, for rows whose halves the gateway has lost.
func (t *Tables) Unsettle(ctx context.Context, txIDs []string) error {
	return t.update(ctx, txIDs, "settled_at = 0")
}

func (t *Tables) update(ctx context.Context, txIDs []string, set string, values ...any) error {
	if len(txIDs) == 0 {
		return nil
	}
	in, args := t.among(txIDs, values...)
	return t.writeOne(ctx, "UPDATE {fence}{byKey} SET "+set+" WHERE tx_id"+in, args...)
}
