package txn

import (
	"iter"
	"math"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/bitmap"
	"github.com/halfway/halfway/internal/record"
	"github.com/halfway/halfway/store"
)

// searchBudget bounds the transactions that one page of a search reads and rejects.
const searchBudget = 20_000

// Filter selects transactions. Empty fields select all.
type Filter struct {
	State                api.State
	Producer, Topic, Key string
	Overdue, Conflict    *bool
}

func (f *Filter) matches(tx *Tx, now int64) bool {
	return (f.State == "" || f.State == stateNames[tx.state]) &&
		(f.Producer == "" || f.Producer == tx.producer) &&
		(f.Overdue == nil || *f.Overdue == tx.overdue(now)) &&
		(f.Conflict == nil || *f.Conflict == tx.conflict) &&
		(f.Topic+f.Key == "" || slices.ContainsFunc(tx.parts(), func(p part) bool {
			return (f.Topic == "" || f.Topic == p.topic) && (f.Key == "" || f.Key == p.key)
		}))
}

func (tx *Tx) overdue(now int64) bool {
	return tx.state.open() && now >= tx.createdAt+int64(tx.checkAfter)
}

// sieve tests candidates against a paged index, without reading their records.
type sieve struct {
	index  string
	wanted bool
	top    uint64
	page   []byte
}

func (s *sieve) passes(from store.Reader, seq uint64) (passes bool, err error) {
	if bitmap.Top(seq) != s.top {
		s.top = bitmap.Top(seq)
		s.page, err = record.Get(from, bitmap.PageKey(s.index, seq))
	}
	return bitmap.Has(s.page, seq) == s.wanted, err
}

// plan picks the index likely to be smallest as the source of candidates. With
// none, the source is the records themselves.
func (f *Filter) plan() (source string, sieves []*sieve) {
	isTrue := func(flag *bool) bool { return flag != nil && *flag }
	for _, choice := range []struct {
		applies, paged bool
		index          string
	}{
		{f.Key != "", false, keyIndex(f.Key)},
		{isTrue(f.Conflict), true, conflictIndex},
		{f.State == api.StateParked, true, parkedIndex},
		{f.State == api.StatePending || isTrue(f.Overdue), true, openIndex},
		{f.State == api.StateRolledBack, false, rolledBackIndex},
		{f.Topic != "", true, topicIndex(f.Topic)},
		{f.Producer != "", true, producerIndex(f.Producer)},
	} {
		if choice.applies && source == "" {
			source = choice.index
		} else if choice.applies && choice.paged {
			sieves = append(sieves, &sieve{index: choice.index, wanted: true})
		}
	}
	if f.State == api.StatePending {
		sieves = append(sieves, &sieve{index: parkedIndex})
	}
	return source, sieves
}

// Search returns up to limit matches, newest first, from those before a
// sequence number (zero for the newest). If there may be more, it also returns
// the number to go on from. It runs off the writer, on a snapshot.
func Search(from store.Snapshot, filter Filter, before uint64, limit int, now int64) (found []*Tx, resume uint64, err error) {
	if before == 0 {
		before = math.MaxUint64
	}
	budget := searchBudget
	for tx, err := range filter.candidates(from, before, limit+1) {
		if err != nil {
			return nil, 0, err
		}
		if !filter.matches(tx, now) {
			if budget--; budget == 0 {
				return found, tx.seq, nil
			}
		} else if len(found) == limit {
			return found, found[limit-1].seq, nil
		} else {
			found = append(found, tx)
		}
	}
	return found, 0, nil
}

func (f *Filter) candidates(from store.Reader, before uint64, chunk int) iter.Seq2[*Tx, error] {
	chunk = max(chunk, 32)
	source, sieves := f.plan()
	return func(yield func(*Tx, error) bool) {
		if source == "" {
			for pair, err := range record.Range(from, txKey(before-1), store.PrefixEnd(record.Tx), chunk) {
				var tx *Tx
				if err == nil {
					tx, err = decodeTx(pair.Key, pair.Value)
				}
				if !yield(tx, err) {
					return
				}
			}
			return
		}
		var seqs []uint64
		flush := func() bool {
			txs, err := readTxs(from, seqs...)
			seqs = seqs[:0]
			return !slices.ContainsFunc(txs, func(tx *Tx) bool { return !yield(tx, err) })
		}
		for seq, err := range sifted(from, source, sieves, before, chunk) {
			if err != nil {
				yield(nil, err)
				return
			}
			if seqs = append(seqs, seq); len(seqs) == chunk && !flush() {
				return
			}
		}
		flush()
	}
}

// sifted yields the members of an index that pass every sieve.
func sifted(from store.Reader, index string, sieves []*sieve, before uint64, chunk int) iter.Seq2[uint64, error] {
	return func(yield func(uint64, error) bool) {
		for page, err := range record.Range(from, bitmap.PageKey(index, before-1), store.PrefixEnd(index), chunk) {
			if err != nil {
				yield(0, err)
				return
			}
			for seq := range bitmap.Members(page) {
				passes := seq < before
				for i := 0; i < len(sieves) && passes && err == nil; i++ {
					passes, err = sieves[i].passes(from, seq)
				}
				if (passes || err != nil) && !yield(seq, err) {
					return
				}
			}
		}
	}
}
