package fencerun

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/halfway/halfway/client/fence/fencesql"
)

// Purge deletes the rows that have not been used for keep. It keeps those that wait for a
// relay, and counts as unproven those whose halves the gateway has not decided, or has decided otherwise.
//
// That the gateway has forgotten a transaction is no reason to keep its row: if a backup brings
// the half back, the purge mark has it parked.
func (f Fence) Purge(ctx context.Context, keep time.Duration) (deleted, unproven int, err error) {
	clock, err := f.Tables.Clock(ctx)
	if err != nil {
		return 0, 0, err
	}
	p := purge{Fence: f, keep: keep, cutoff: clock.Now.Add(-keep), after: math.MinInt64}
	for more := true; more && err == nil; {
		more, err = p.page(ctx)
	}
	return p.deleted, p.unproven, err
}

type purge struct {
	Fence
	keep              time.Duration
	cutoff            time.Time // by the database's clock
	after             int64
	deleted, unproven int
}

func (p *purge) page(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	rows, err := p.Tables.RowsAfter(ctx, p.after)
	// Rows are nearly in order of age, so a whole page of young ones is the end.
	if !slices.ContainsFunc(rows, func(row fencesql.Row) bool { return row.CreatedAt().Before(p.cutoff) }) {
		return false, err
	}
	p.after = rows[len(rows)-1].Seq
	rows = slices.DeleteFunc(rows, func(row fencesql.Row) bool { return row.Carried() || row.LastUsed().After(p.cutoff) })
	gateway, err := p.lookUp(ctx, rows)
	if err != nil {
		return false, err
	}
	rows = slices.DeleteFunc(rows, func(row fencesql.Row) bool {
		tx, known := gateway.known[row.TxID]
		if known && (tx.DecidedAt.IsZero() || opposed(row, tx)) {
			p.unproven++
			return true
		}
		return known && time.Since(tx.DecidedAt) < p.keep // a backup from before the decision would ask again
	})
	// The margin is for how far the two clocks may have drifted in that time.
	if err := p.Tables.Delete(ctx, rows, p.keep/100); err != nil {
		return false, err
	}
	p.deleted += len(rows)
	return true, nil
}
