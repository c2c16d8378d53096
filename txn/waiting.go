package txn

import (
	"cmp"
	"slices"

	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// waitingSet is the committed messages that wait for one reason: how many there
// are, and an index of their transactions.
type waitingSet struct {
	index, countKey string
	includes        func(place) bool
	size            int
}

type waiting struct{ held, delayed waitingSet }

func (w *waiting) load(b *writer.Batch) error {
	w.held = waitingSet{index: heldIndex, countKey: record.HeldCountKey, includes: place.held}
	w.delayed = waitingSet{index: delayedIndex, countKey: record.DelayedCountKey, includes: place.delayed}
	held, badHeld := record.GetNumber(b, w.held.countKey)
	delayed, badDelayed := record.GetNumber(b, w.delayed.countKey)
	w.held.size, w.delayed.size = int(held), int(delayed)
	return cmp.Or(badHeld, badDelayed)
}

// add and remove each count one message, whose place has been changed already.
func (w *waitingSet) add(b *writer.Batch, tx *Tx) {
	b.Put(bitmap.SingleKey(w.index, tx.seq), bitmap.Single)
	w.count(b, 1)
}

func (w *waitingSet) remove(b *writer.Batch, tx *Tx) {
	if !slices.ContainsFunc(tx.places, w.includes) {
		b.Delete(bitmap.SingleKey(w.index, tx.seq))
	}
	w.count(b, -1)
}

func (w *waitingSet) count(b *writer.Batch, change int) {
	if w.size = max(0, w.size+change); w.size == 0 {
		b.Delete(w.countKey)
	} else {
		b.Put(w.countKey, record.Number(uint64(w.size)))
	}
}
