package txn

import (
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// Each index is a set of sequence numbers.
const (
	openIndex       = record.Index + "o"
	parkedIndex     = record.Index + "p"
	overdueIndex    = record.Index + "d" // the open ones whose first check has come
	conflictIndex   = record.Index + "c"
	rolledBackIndex = record.Index + "r" // in single pages
	delayedIndex    = record.Index + "w" // with a message on the schedule; in single pages
	heldIndex       = record.Index + "h" // with a held message; in single pages
	chainsIndex     = record.Index + "l" // with a chain of held messages behind them
	holdingIndex    = record.Index + "b" // the open ones that hold a message back
)

func topicIndex(name string) string    { return record.Index + "t" + name + "\x00" }
func producerIndex(name string) string { return record.Index + "s" + name + "\x00" }

// facet names the index of a topic or of a producer, without building its key.
type facet struct{ topic, producer string }

func (f facet) prefix() string {
	if f.topic != "" {
		return topicIndex(f.topic)
	}
	return producerIndex(f.producer)
}

type indexes struct {
	open, overdue, parked, conflicts *bitmap.Set
	// newest holds the page of each topic and producer index that new halves fall in.
	newest    map[facet]*bitmap.Set
	newestTop uint64
	// older holds the other pages that the current batch has cleared bits in.
	older      map[facetPage]*bitmap.Set
	olderBatch uint64
}

type facetPage struct {
	facet
	top uint64
}

func (x *indexes) load(b *writer.Batch) (undecided []uint64, err error) {
	x.newest, x.older = map[facet]*bitmap.Set{}, map[facetPage]*bitmap.Set{}
	if x.parked, _, err = bitmap.Load(b, parkedIndex); err != nil {
		return nil, err
	}
	if x.overdue, _, err = bitmap.Load(b, overdueIndex); err != nil {
		return nil, err
	}
	if x.conflicts, _, err = bitmap.Load(b, conflictIndex); err != nil {
		return nil, err
	}
	x.open, undecided, err = bitmap.Load(b, openIndex)
	return undecided, err
}

func (x *indexes) add(b *writer.Batch, tx *Tx, parts []part) {
	if top := bitmap.Top(tx.seq); top != x.newestTop {
		clear(x.newest)
		x.newestTop = top
	}
	x.newestOf(facet{producer: tx.producer}).Add(b, tx.seq)
	for _, p := range parts {
		x.newestOf(facet{topic: p.topic}).Add(b, tx.seq)
	}
}

func (x *indexes) newestOf(index facet) *bitmap.Set {
	set := x.newest[index]
	if set == nil {
		set = bitmap.New(index.prefix())
		x.newest[index] = set
	}
	return set
}

func (x *indexes) remove(b *writer.Batch, tx *Tx, parts []part) error {
	if err := x.clear(b, facet{producer: tx.producer}, tx.seq); err != nil {
		return err
	}
	for _, p := range parts {
		if err := x.clear(b, facet{topic: p.topic}, tx.seq); err != nil {
			return err
		}
	}
	if tx.state == rolledBack {
		b.Delete(bitmap.SingleKey(rolledBackIndex, tx.seq))
	}
	return nil
}

func (x *indexes) clear(b *writer.Batch, index facet, seq uint64) (err error) {
	if bitmap.Top(seq) == x.newestTop {
		x.newestOf(index).Remove(b, seq)
		return nil
	}
	if x.olderBatch != b.Number() {
		clear(x.older)
		x.olderBatch = b.Number()
	}
	page := facetPage{index, bitmap.Top(seq)}
	set := x.older[page]
	if set == nil {
		if set, err = bitmap.LoadPage(b, index.prefix(), seq); err != nil {
			return err
		}
		x.older[page] = set
	}
	set.Remove(b, seq)
	return nil
}
