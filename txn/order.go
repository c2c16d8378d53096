package txn

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// The messages of one topic and ordering key form a line, and join their log in
// the order in which they were accepted.
//
// An undecided half has a slot in each of its lines. Slots are only in memory,
// and are rebuilt at a start. A committed message with no slot ahead of it joins
// its log at once, which costs no read and no further key. Any other is held: it
// is added to the chain (chain.go) of the nearest slot ahead.
//
// When a half is decided, its chain moves to the end of the chain ahead. If its
// slot was the first, the slot stays until a timer has released the chain, so
// that nothing can overtake those messages.

// lineID is 128 bits of a SHA-256, so that no two keys share one. Zero means no line.
type lineID struct{ high, low uint64 }

func lineOf(topic, orderingKey string) lineID {
	if orderingKey == "" {
		return lineID{}
	}
	sum := sha256.Sum256(append(append(append(make([]byte, 0, 128), topic...), 0), orderingKey...))
	return lineID{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:])}
}

// slot is a position in a line. A half's position is its sequence number.
type slot struct {
	line lineID
	seq  uint64
}

func (s slot) less(other slot) bool {
	if s.line.high != other.line.high {
		return s.line.high < other.line.high
	}
	return cmp.Or(cmp.Compare(s.line.low, other.line.low), cmp.Compare(s.seq, other.seq)) < 0
}

type order struct {
	slots  *btree.BTreeG[slot]
	chains chains
	// releasing lists the slots that are decided and first in their lines, and still have a chain.
	releasing []slot
	releaser  writer.Timer
}

// slots yields the slots that a transaction has while it is undecided, once each.
func (tx *Tx) slots(parts []part) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		inLine := func(p part) bool { return p.line != lineID{} && !tx.delays(p) }
		for i, p := range parts {
			sameLine := func(earlier part) bool { return earlier.line == p.line && inLine(earlier) }
			if inLine(p) && !slices.ContainsFunc(parts[:i], sameLine) && !yield(slot{p.line, tx.seq}) {
				return
			}
		}
	}
}

// loadOrder goes on with the releases that a stop interrupted. The undecided halves then take their slots.
func (l *Ledger) loadOrder(b *writer.Batch) error {
	l.order.slots, l.order.releaser.Fire = btree.NewBTreeGOptions(slot.less, btree.Options{NoLocks: true}), l.releaseHeld
	owners, err := l.order.chains.load(b, l.indexes.open)
	for _, seq := range owners {
		if l.indexes.open.Has(seq) {
			continue
		}
		owned, err := readChains(b, seq)
		if errors.Is(err, store.ErrCorrupt) {
			l.config.Log.Error("held messages cannot be released", "error", err)
		} else if err != nil {
			return err
		}
		for _, c := range owned {
			l.order.slots.Set(slot{c.line, seq})
			l.startRelease(b, slot{c.line, seq})
		}
	}
	return err
}

func (o *order) takeSlots(tx *Tx, parts []part) {
	for s := range tx.slots(parts) {
		o.slots.Set(s)
	}
}

// ahead returns the nearest slot before a position.
func (o *order) ahead(position slot) (nearest slot, found bool) {
	if position.line != (lineID{}) {
		o.slots.Descend(slot{position.line, position.seq - 1}, func(s slot) bool {
			nearest, found = s, s.line == position.line
			return false
		})
	}
	return nearest, found
}

// fetchAhead reads the chain that a message at this position would be held in.
// Reads come before any change, so that one that fails leaves nothing half done.
func (o *order) fetchAhead(b *writer.Batch, position slot) error {
	if o.chains.none() {
		return nil
	}
	if ahead, found := o.ahead(position); found {
		return o.chains.fetch(b, ahead.seq)
	}
	return nil
}

// fetch reads the chains that a decision will change, when its messages are at a position.
func (o *order) fetch(b *writer.Batch, parts []part, seq uint64) error {
	err := o.chains.fetch(b, seq)
	for i := 0; i < len(parts) && err == nil; i++ {
		err = o.fetchAhead(b, slot{parts[i].line, seq})
	}
	return err
}

// enter has a committed message join its log, or holds it if a slot is ahead of its position.
func (l *Ledger) enter(b *writer.Batch, tx *Tx, index int, p part, seq uint64, now int64) {
	ahead, found := l.order.ahead(slot{p.line, seq})
	if !found {
		l.appendToLog(b, tx, index, p, now)
		return
	}
	tx.places[index].Place, tx.places[index].heldAt = l.Queue.Expect(b, p.topic), seq
	l.order.chains.extend(b, ahead, chain{head: tx.ref(index), tail: tx.ref(index), count: 1})
	l.waiting.held.add(b, tx)
}

// leaveLines gives up the slots of a half that has been decided.
func (l *Ledger) leaveLines(b *writer.Batch, tx *Tx, parts []part) {
	for own := range tx.slots(parts) {
		if behind := l.order.chains.of(own); !behind.empty() {
			ahead, found := l.order.ahead(own)
			if !found {
				l.order.chains.set(b, own, behind) // the chain is the same, but this takes the half out of chains.holding
				l.startRelease(b, own)
				continue
			}
			l.order.chains.extend(b, ahead, behind)
			l.order.chains.set(b, own, chain{})
		}
		l.order.slots.Delete(own)
	}
}

func (l *Ledger) startRelease(b *writer.Batch, s slot) {
	l.order.releasing = append(l.order.releasing, s)
	b.Soon(&l.order.releaser)
}

// releaseHeld is a timer. A long chain goes to the back after each step, so that it delays no other key.
func (l *Ledger) releaseHeld(b *writer.Batch) {
	o := &l.order
	for budget := step; len(o.releasing) > 0; {
		if budget <= 0 || b.Full() {
			b.KeepUp(&o.releaser)
			return
		}
		first := o.releasing[0]
		o.releasing = o.releasing[1:]
		switch done, err := l.releaseChain(b, first, &budget); {
		case errors.Is(err, store.ErrCorrupt): // its key stays held, and the others go on
			l.config.Log.Error("held messages cannot be released", "error", err)
		case err != nil:
			l.config.Log.Error("the release of held messages is held up", "error", err)
			o.releasing = append(o.releasing, first)
			b.SetBy(&o.releaser, b.Now()+int64(retryAfterFault))
			return
		case done:
			o.slots.Delete(first)
		default:
			o.releasing = append(o.releasing, first)
		}
	}
	o.releasing = nil
}

func (l *Ledger) releaseChain(b *writer.Batch, s slot, budget *int) (done bool, err error) {
	if err := l.order.chains.fetch(b, s.seq); err != nil {
		return false, err
	}
	c := l.order.chains.of(s)
	defer func() { l.order.chains.set(b, s, c) }()
	for ; !c.empty() && *budget > 0 && !b.Full(); *budget-- {
		next, err := c.second(b)
		if err != nil {
			return false, err
		}
		wasHeld, err := l.release(b, c.head)
		if err != nil {
			return false, err
		}
		c.dropHead(b, next, wasHeld)
	}
	return c.empty(), nil
}

// release has a held message join its log. One that was withdrawn stays in its
// chain until now, and its transaction may be gone.
func (l *Ledger) release(b *writer.Batch, message queue.Ref) (wasHeld bool, err error) {
	value, err := record.Get(b, txKey(message.Tx))
	if value == nil && err == nil {
		return false, nil
	}
	var tx *Tx
	if err == nil {
		tx, err = decodeHolder(message, value)
	}
	if errors.Is(err, store.ErrCorrupt) { // it must not hold its key for ever
		l.config.Log.Error("a held message was passed over", "error", err)
		l.waiting.held.count(b, -1)
		return true, nil
	} else if err != nil || !tx.places[message.Index].held() {
		return false, err
	}
	tx.places[message.Index].heldAt = 0
	l.waiting.held.remove(b, tx)
	if l.Queue.Deleted(tx.places[message.Index].Place) {
		l.discard(b, tx, message.Index)
		l.saveAfterDiscard(b, tx)
	} else {
		l.appendToLog(b, tx, message.Index, tx.parts()[message.Index], b.Stamp())
		tx.save(b)
	}
	return true, nil
}

// holderOf returns the first undecided half ahead of a position, or nil if the
// message there only waits for a release in progress.
func (l *Ledger) holderOf(b *writer.Batch, position slot) (holder *Tx, err error) {
	l.order.slots.Ascend(slot{line: position.line}, func(s slot) bool {
		if !s.less(position) {
			return false
		}
		if l.indexes.open.Has(s.seq) {
			holder, err = readTx(b, s.seq)
		}
		return holder == nil && err == nil
	})
	return holder, err
}
