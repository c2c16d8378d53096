package txn

import (
	"cmp"
	"errors"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/writer"
)

// Totals gives the counts for GET /stats.
func (l *Ledger) Totals(b *writer.Batch) (api.Stats, error) {
	stats := api.Stats{
		Halves: l.Halves, Commits: l.Commits, Rollbacks: l.Rollbacks, Checks: l.Checks,
		Deliveries: l.Queue.Deliveries, Acks: l.Queue.Acks, FilteredOut: l.Queue.FilteredOut, Unjudged: l.Queue.Unjudged,
		Pending: l.indexes.open.Len() - l.indexes.parked.Len(), Parked: l.indexes.parked.Len(), Conflicts: l.indexes.conflicts.Len(),
		Held: l.waiting.held.size, Delayed: l.waiting.delayed.size,
	}
	var badOpen, badHolding error
	stats.OldestUndecidedAt, badOpen = oldestOf(b, l.indexes.open)
	stats.OldestHoldingAt, badHolding = oldestOf(b, l.order.chains.holding)
	return stats, cmp.Or(badOpen, badHolding)
}

// oldestOf is when the first transaction of a set was accepted. It is zero for none, or a damaged one.
func oldestOf(b *writer.Batch, set *bitmap.Set) (time.Time, error) {
	seq, found := set.Least(0)
	if !found {
		return time.Time{}, nil
	}
	oldest, err := readTx(b, seq)
	if errors.Is(err, store.ErrCorrupt) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	return writer.Time(oldest.createdAt), nil
}
