package txn

import (
	"iter"
	"math"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/lookup"
	"github.com/halfway/halfway/store/record"
)

// searchBudget bounds the transactions that one page of a search reads and rejects.
const searchBudget = 20_000

// Filter selects transactions. Empty fields select all.
type Filter struct {
	State                  api.State
	Producer, Topic, Key   string
	Overdue, Conflict      *bool
	Delayed, Held, Holding *bool
	// Owner is set when Producer itself is asking, and so is told nothing of consumers.
	Owner string

	withKey *lookup.KeySearch
}

// Prepare must be called, on the writer, before a search by key.
func (l *Ledger) Prepare(f *Filter) { f.withKey = l.names.SearchKey(f.Key) }

func (f *Filter) matches(tx *Tx, now int64) bool {
	return (f.State == "" || f.State == stateNames[tx.state]) &&
		(f.Producer == "" || f.Producer == tx.producer) &&
		(f.Overdue == nil || *f.Overdue == tx.overdue(now)) &&
		(f.Conflict == nil || *f.Conflict == tx.conflict) &&
		(f.Delayed == nil || *f.Delayed == slices.ContainsFunc(tx.places, place.delayed)) &&
		(f.Held == nil || *f.Held == slices.ContainsFunc(tx.places, place.held)) &&
		(f.Topic+f.Key == "" || slices.ContainsFunc(tx.parts(), func(p part) bool {
			return (f.Topic == "" || f.Topic == p.topic) && (f.Key == "" || f.Key == p.key)
		}))
}

func (tx *Tx) overdue(now int64) bool {
	return tx.state.open() && now >= tx.createdAt+int64(tx.checkAfter)
}

// plan lists the indexes that every match is in.
func (f *Filter) plan(from store.Reader) (indexes []bitmap.Descending) {
	if f.Key != "" {
		indexes = append(indexes, f.withKey)
	}
	isTrue := func(flag *bool) bool { return flag != nil && *flag }
	for _, choice := range []struct {
		applies, single bool
		index           string
	}{
		{isTrue(f.Conflict), false, conflictIndex},
		{isTrue(f.Holding), false, holdingIndex},
		{isTrue(f.Held), true, heldIndex},
		{isTrue(f.Delayed), true, delayedIndex},
		{f.State == api.StateParked, false, parkedIndex},
		{isTrue(f.Overdue), false, overdueIndex},
		{f.State == api.StatePending, false, openIndex},
		{f.Topic != "", false, topicIndex(f.Topic)},
		{f.Producer != "", false, producerIndex(f.Producer)},
		{f.State == api.StateRolledBack, true, rolledBackIndex},
	} {
		if choice.applies {
			indexes = append(indexes, bitmap.NewCursor(from, choice.index, choice.single))
		}
	}
	return indexes
}

// Search returns up to limit matches, newest first, from those before a
// sequence number (zero for the newest). If there may be more, it also returns
// the number to go on from. It runs off the writer, on a snapshot.
func Search(from store.Snapshot, filter Filter, before uint64, limit int, now int64) (found []*Tx, resume uint64, err error) {
	if before == 0 {
		before = math.MaxUint64
	}
	if filter.Key != "" {
		if err := filter.withKey.Open(from); err != nil {
			return nil, 0, err
		}
	}
	budget := searchBudget
	for tx, err := range filter.candidates(from, before, limit+1) {
		if err != nil {
			return nil, 0, err
		}
		matches := filter.matches(tx, now)
		if matches && filter.Holding != nil && !*filter.Holding && tx.state.open() { // only the index knows
			holding, err := bitmap.Stored(from, holdingIndex, tx.seq)
			if err != nil {
				return nil, 0, err
			}
			matches = !holding
		}
		switch {
		case !matches:
			if budget--; budget == 0 {
				return found, tx.seq, nil
			}
		case len(found) == limit:
			return found, found[limit-1].seq, nil
		default:
			found = append(found, tx)
		}
	}
	return found, 0, nil
}

func (f *Filter) candidates(from store.Reader, before uint64, chunk int) iter.Seq2[*Tx, error] {
	chunk = max(chunk, 32)
	indexes := f.plan(from)
	if len(indexes) == 0 {
		return everyTx(from, before, chunk)
	}
	var excluded *bitmap.Cursor
	if f.State == api.StatePending {
		excluded = bitmap.NewCursor(from, parkedIndex, false)
	}
	return func(yield func(*Tx, error) bool) {
		for next := before - 1; next != 0; {
			seqs, err := bitmap.Intersect(indexes, excluded, next, chunk)
			var txs []*Tx
			if err == nil && f.Key != "" { // that index still lists what retention has removed
				txs, err = readKept(from, seqs)
			} else if err == nil {
				txs, err = readTxs(from, seqs...)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if slices.ContainsFunc(txs, func(tx *Tx) bool { return !yield(tx, nil) }) || len(seqs) < chunk {
				return
			}
			next = seqs[chunk-1] - 1
		}
	}
}

func everyTx(from store.Reader, before uint64, chunk int) iter.Seq2[*Tx, error] {
	return func(yield func(*Tx, error) bool) {
		for pair, err := range record.Range(from, txKey(before-1), store.PrefixEnd(record.Tx), chunk) {
			var tx *Tx
			if err == nil {
				tx, err = decodeTx(pair.Key, pair.Value)
			}
			if !yield(tx, err) {
				return
			}
		}
	}
}
