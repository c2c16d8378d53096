package queue

import (
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

const (
	// crowdedAt is the number of items from which a group holds only the first of each line.
	crowdedAt  = maxActive / 2
	chunkBytes = 512
	// One go refills this many lines, and ends once it has this many messages.
	linesPerRefill    = 256
	messagesPerRefill = 4 * readPage
)

// overflow is the end of an ordering key's line, kept in the store so that the
// group can read on to other keys in bounded memory. It is a queue of offsets in
// numbered chunks. They are in the group's unsettled set, and have no items.
type overflow struct {
	writer.Slot
	ordering    uint64
	first, last uint64       // the numbers of its chunks
	lastChunk   record.Value // as stored, so that adding to it needs no read
	floor       int64        // it holds no lower offset
}

func (g *group) overflowPrefix() string { return record.Key(record.Overflow, g.generation) }

func (g *group) chunkKey(o *overflow, number uint64) string {
	return record.Key(record.Overflow, g.generation, o.ordering, number)
}

// roomInLine is how many more messages of a key the group may hold in memory.
func (g *group) roomInLine(ordering uint64) int {
	most := g.topic.queue.Limits.Line
	if len(g.items) >= crowdedAt {
		most = 1
	}
	return most - len(g.lines[ordering])
}

// overflowing reports that the next message of a key has to wait in the store.
func (g *group) overflowing(ordering uint64) bool {
	return ordering != 0 && (g.roomInLine(ordering) <= 0 || g.overflows[ordering] != nil)
}

// overflow is admit for such a message.
func (g *group) overflow(b *writer.Batch, entry Entry) {
	o := g.overflows[entry.Ordering]
	if o == nil {
		o = &overflow{ordering: entry.Ordering, floor: entry.Offset}
		put(&g.overflows, o.ordering, o)
	}
	if len(o.lastChunk) >= chunkBytes {
		o.last, o.lastChunk = o.last+1, nil
	}
	o.lastChunk = o.lastChunk.Int(entry.Offset)
	b.Put(g.chunkKey(o, o.last), slices.Clip(o.lastChunk))
	g.owe(b, entry.Offset)
}

func decodeChunk(key string, value []byte) (offsets []int64, err error) {
	fields := record.Read(value)
	for fields.More() {
		offsets = append(offsets, fields.Int())
	}
	return offsets, fields.Close("a list of waiting messages", key)
}

// refill is the start of an overflow, on its way into memory.
type refill struct {
	*overflow
	taken, left []int64 // of its first chunk
}

// refillLines reads the next messages of some of the lines that have run out,
// with two reads of the store for all of them.
func (g *group) refillLines(b *writer.Batch) {
	if !g.refills.Due(b.Now()) {
		return
	}
	var due []*overflow
	for g.refills.Due(b.Now()) && len(due) < linesPerRefill {
		o := g.refills.Pop()
		due = append(due, o)
		b.Want(g.chunkKey(o, o.first))
	}
	b.Fetch()
	var refills []refill
	count := 0
	for _, o := range due {
		if count >= messagesPerRefill {
			g.refills.Set(o, b.Now())
			continue
		}
		r, err := g.planRefill(b, o)
		if err != nil {
			g.putOffRefill(b, o, err)
			continue
		}
		refills, count = append(refills, r), count+len(r.taken)
	}
	b.Fetch()
	for _, r := range refills {
		if err := g.applyRefill(b, r); err != nil {
			g.putOffRefill(b, r.overflow, err)
		}
	}
}

// putOffRefill holds up only the key whose records cannot be read.
func (g *group) putOffRefill(b *writer.Batch, o *overflow, err error) {
	g.topic.queue.config.Log.Error("a group cannot read the next message of an ordering key", "topic", g.topic.Name, "group", g.name, "error", err)
	g.refills.Set(o, b.Now()+int64(retryAfterFault))
}

func (g *group) planRefill(b *writer.Batch, o *overflow) (refill, error) {
	key := g.chunkKey(o, o.first)
	value, err := record.Get(b, key)
	if err != nil {
		return refill{}, err
	}
	offsets, err := decodeChunk(key, value)
	count := min(len(offsets), max(1, g.roomInLine(o.ordering)))
	for _, offset := range offsets[:count] {
		if offset < g.topic.firstInMemory() {
			b.Want(g.topic.key(offset))
		}
	}
	return refill{o, offsets[:count], offsets[count:]}, err
}

func (g *group) applyRefill(b *writer.Batch, r refill) error {
	var entries []Entry
	for i, offset := range r.taken {
		entry, err := g.topic.entryAt(b, offset)
		if err != nil && i == 0 {
			return err
		} else if err != nil { // those before it can still go
			r.left = slices.Concat(r.taken[i:], r.left)
			break
		}
		entries = append(entries, entry)
	}
	var left record.Value // nil deletes the chunk
	for _, offset := range r.left {
		left = left.Int(offset)
	}
	b.Put(g.chunkKey(r.overflow, r.first), left)
	switch r.floor = entries[len(entries)-1].Offset + 1; {
	case left == nil && r.first == r.last:
		delete(g.overflows, r.ordering)
	case left == nil:
		r.first++
	case r.first == r.last:
		r.lastChunk = left
	}
	for _, entry := range entries {
		g.hold(b, entry)
	}
	g.startLine(b, r.ordering)
	return nil
}

// loadOverflows takes the unsettled offsets in order, and returns those that are in no overflow.
func (g *group) loadOverflows(b *writer.Batch, unsettled []uint64) (held []int64, err error) {
	stored := make([]bool, len(unsettled))
	err = record.Each(b, g.overflowPrefix(), func(pair store.Pair) error {
		offsets, err := decodeChunk(pair.Key, pair.Value)
		if err != nil {
			return err
		}
		ordering, number := record.LastNumber(pair.Key[:len(pair.Key)-8]), record.LastNumber(pair.Key)
		o := g.overflows[ordering]
		if o == nil {
			o = &overflow{ordering: ordering, first: number, floor: offsets[0]}
			put(&g.overflows, ordering, o)
		}
		o.last, o.lastChunk = number, slices.Clip(pair.Value)
		for _, offset := range offsets {
			index, found := slices.BinarySearch(unsettled, uint64(offset))
			if !found {
				return record.Damaged("group %q lists a waiting message that it does not owe (key %q)", g.name, pair.Key)
			}
			stored[index] = true
		}
		return nil
	})
	for i, offset := range unsettled {
		if !stored[i] {
			held = append(held, int64(offset))
		}
	}
	return held, err
}
