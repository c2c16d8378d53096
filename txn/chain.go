package txn

import (
	"cmp"
	"math"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// chain is the held messages between one slot and the next, as a linked list in
// the store. Two chains of any length are joined by one write.
type chain struct {
	line       lineID
	head, tail queue.Ref
	count      int // leaves out the messages that were withdrawn
}

func (c *chain) empty() bool { return c.head.Tx == 0 }

func linkKey(message queue.Ref) string {
	return record.Key(record.HeldLink, message.Tx, uint64(message.Index))
}

func appendRef(value record.Value, message queue.Ref) record.Value {
	return value.Uint(message.Tx).Count(message.Index)
}

func readRef(fields *record.Fields) queue.Ref {
	return queue.Ref{Tx: fields.Uint(), Index: fields.Count(api.MaxMessages)}
}

// second is the message after the head, or zero.
func (c *chain) second(from store.Reader) (queue.Ref, error) {
	if c.head == c.tail {
		return queue.Ref{}, nil
	}
	key := linkKey(c.head)
	value, err := record.Get(from, key)
	fields := record.Read(value)
	next := readRef(&fields)
	return next, cmp.Or(err, fields.Close("the link between two held messages", key))
}

func (c *chain) dropHead(b *writer.Batch, second queue.Ref, counted bool) {
	if c.head != c.tail {
		b.Delete(linkKey(c.head))
	}
	if c.head = second; counted {
		c.count = max(0, c.count-1)
	}
}

// chains keeps one record for each transaction that has any. In memory that costs two bits.
type chains struct {
	owners *bitmap.Set
	// holding is those of the owners that are undecided, and hold a message that was not withdrawn.
	holding *bitmap.Set
	open    *bitmap.Set

	fetched map[uint64][]chain // by owner; emptied for each batch
	batch   uint64
}

func chainsKey(seq uint64) string { return record.Key(record.HeldChains, seq) }

func (cs *chains) load(b *writer.Batch, open *bitmap.Set) (owners []uint64, err error) {
	cs.open, cs.fetched = open, map[uint64][]chain{}
	if cs.holding, _, err = bitmap.Load(b, holdingIndex); err != nil {
		return nil, err
	}
	cs.owners, owners, err = bitmap.Load(b, chainsIndex)
	return owners, err
}

func (cs *chains) none() bool { return cs.owners.Len() == 0 }

func readChains(from store.Reader, seq uint64) (owned []chain, err error) {
	key := chainsKey(seq)
	value, err := record.Get(from, key)
	fields := record.Read(value)
	for fields.More() {
		owned = append(owned, chain{lineID{fields.Uint(), fields.Uint()}, readRef(&fields), readRef(&fields), fields.Count(math.MaxInt32)})
	}
	if err = cmp.Or(err, fields.Close("a list of held messages", key)); err != nil {
		return nil, err
	}
	return owned, nil
}

// fetch must come before the other methods are used on a transaction's slots, in the same batch.
func (cs *chains) fetch(b *writer.Batch, seq uint64) error {
	cs.keepFor(b)
	if !cs.owners.Has(seq) || cs.fetched[seq] != nil {
		return nil
	}
	owned, err := readChains(b, seq)
	cs.fetched[seq] = owned
	return err
}

func (cs *chains) keepFor(b *writer.Batch) {
	if cs.batch != b.Number() {
		cs.batch = b.Number()
		clear(cs.fetched)
	}
}

func (cs *chains) of(s slot) chain {
	for _, c := range cs.fetched[s.seq] {
		if c.line == s.line {
			return c
		}
	}
	return chain{}
}

func (cs *chains) set(b *writer.Batch, s slot, c chain) {
	cs.keepFor(b)
	owned := slices.DeleteFunc(cs.fetched[s.seq], func(other chain) bool { return other.line == s.line })
	if c.line = s.line; !c.empty() {
		owned = append(owned, c)
	}
	var value record.Value // nil deletes the record
	holds := false
	for _, c := range owned {
		value = appendRef(appendRef(value.Uint(c.line.high).Uint(c.line.low), c.head), c.tail).Count(c.count)
		holds = holds || c.count > 0
	}
	cs.fetched[s.seq] = owned
	b.Put(chainsKey(s.seq), value)
	setMember(b, cs.owners, s.seq, len(owned) > 0)
	setMember(b, cs.holding, s.seq, holds && cs.open.Has(s.seq))
}

func setMember(b *writer.Batch, set *bitmap.Set, n uint64, member bool) {
	if member {
		set.Add(b, n)
	} else {
		set.Remove(b, n)
	}
}

// extend puts more at the end of a slot's chain.
func (cs *chains) extend(b *writer.Batch, s slot, more chain) {
	if c := cs.of(s); !c.empty() {
		b.Put(linkKey(c.tail), appendRef(nil, more.head))
		more.head, more.count = c.head, c.count+more.count
	}
	cs.set(b, s, more)
}

// CountHeld follows every chain to its end, and counts the held messages on the
// way. It is for verifying a store, and takes as long as it takes.
func (l *Ledger) CountHeld(from store.Reader) (held int, err error) {
	err = record.Each(from, record.HeldChains, func(pair store.Pair) error {
		owned, err := readChains(from, record.LastNumber(pair.Key))
		if !l.order.chains.owners.Has(record.LastNumber(pair.Key)) {
			return err
		}
		for _, c := range owned {
			for held += c.count; !c.empty() && err == nil; {
				c.head, err = c.second(from)
			}
		}
		return err
	})
	return held, err
}
