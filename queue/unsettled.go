package queue

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// item is a message that a group has read and not settled.
type item struct {
	writer.Slot
	Entry
	in *writer.Heap[*item] // nil while it waits behind its ordering key

	spent   int // attempts that failed
	lapses  int // those of them that got no answer at all
	retryAt int64
	reason  string

	// mayHaveDiscard spares an ordinary ack the deletion of a record that is not there.
	mayHaveDiscard bool
	snoozed        bool
	recoveries     uint8 // how often a push endpoint took other messages after it turned this one away
	lease          uint32
	holder         *Member
	timeout        time.Duration // the lease's length
	// unsent is the lease's number until the message leaves the gateway, and then zero.
	unsent atomic.Uint32
}

// suspect reports that the message may be what crashes its consumers.
func (it *item) suspect() bool { return it.lapses >= 2 }

// putOff reports that the message has failed or been snoozed, and so has a record of its attempts.
func (it *item) putOff() bool { return it.spent > 0 || it.snoozed }

// unsettled holds a group's items. Only which they are, and what they have
// spent, is stored: after a restart no lease is left.
type unsettled struct {
	items   map[int64]*item
	offsets *bitmap.Set
	// lines holds the items of each ordering key. Only the first may be offered.
	lines map[uint64][]*item
	// overflows holds the rest of the lines that are too long for memory.
	overflows map[uint64]*overflow
	refills   writer.Heap[*overflow] // those whose line waits for them, by when to read them

	ready    writer.Heap[*item] // by offset
	suspects writer.Heap[*item] // by offset; ready, but one to a member
	leased   writer.Heap[*item] // by deadline
	retrying writer.Heap[*item] // by retryAt
	// turnedAway holds the messages that were pushed in the present outage, by when.
	turnedAway writer.Heap[*item]
}

// put makes a map when it is first needed. Most groups among very many never need theirs.
func put[K comparable, V any](into *map[K]V, key K, value V) {
	if *into == nil {
		*into = map[K]V{}
	}
	(*into)[key] = value
}

func (g *group) newItem(entry Entry) *item {
	return &item{Entry: entry, mayHaveDiscard: entry.Offset <= g.lastDiscard}
}

func (g *group) attemptsKey(offset int64) string {
	return record.Key(record.Attempts, g.generation, uint64(offset))
}

func (g *group) saveAttempts(b *writer.Batch, it *item) {
	b.Put(g.attemptsKey(it.Offset), record.NewValue(16+len(it.reason)).Count(it.spent).Count(it.lapses).Int(it.retryAt).Text(it.reason))
}

func (g *group) loadUnsettled(b *writer.Batch) error {
	set, offsets, err := bitmap.Load(b, g.unsettledPrefix())
	if err != nil {
		return err
	}
	if len(offsets) != g.unsettledCount {
		return record.Damaged("group %q should hold %d unsettled messages, and has %d", g.name, g.unsettledCount, len(offsets))
	}
	g.unsettled = unsettled{offsets: set}
	held, err := g.loadOverflows(b, offsets)
	if err != nil {
		return err
	}
	entries, err := g.topic.entriesAt(b, held)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		put(&g.items, entry.Offset, g.newItem(entry))
	}
	err = record.Each(b, g.attemptsPrefix(), func(pair store.Pair) error {
		it, fields := g.items[int64(record.LastNumber(pair.Key))], record.Read(pair.Value)
		if it == nil {
			return record.Damaged("group %q has attempts for a message that it does not hold (key %q)", g.name, pair.Key)
		}
		it.spent, it.lapses, it.retryAt, it.reason = fields.Count(mostAttempts), fields.Count(mostAttempts), fields.Int(), fields.Text()
		it.snoozed = it.spent == 0
		return fields.Close("a message's attempts", pair.Key)
	})
	for _, entry := range entries {
		g.enqueue(b, g.items[entry.Offset])
	}
	for ordering := range g.overflows {
		g.startLine(b, ordering)
	}
	return err
}

// admit makes the group owe a message. The caller notes that it has advanced.
func (g *group) admit(b *writer.Batch, entry Entry) {
	g.owe(b, entry.Offset)
	g.hold(b, entry)
}

func (g *group) owe(b *writer.Batch, offset int64) {
	g.offsets.Add(b, uint64(offset))
	g.unsettledCount++
}

// hold brings a message that the group owes into memory.
func (g *group) hold(b *writer.Batch, entry Entry) {
	it := g.newItem(entry)
	put(&g.items, entry.Offset, it)
	g.enqueue(b, it)
}

// enqueue keeps each line in log order, except that a redriven message cannot
// pass one that a member holds.
func (g *group) enqueue(b *writer.Batch, it *item) {
	switch line := g.lines[it.Ordering]; {
	case it.Ordering == 0:
		g.activate(b, it)
	case len(line) == 0:
		put(&g.lines, it.Ordering, []*item{it})
		g.startLine(b, it.Ordering)
	case line[0].in == &g.leased || line[0].Offset < it.Offset:
		place, _ := slices.BinarySearchFunc(line[1:], it, byOffset)
		g.lines[it.Ordering] = slices.Insert(line, place+1, it)
	default:
		line[0].move(nil, 0)
		line = append(line, it)
		slices.SortFunc(line, byOffset)
		g.lines[it.Ordering] = line
		g.startLine(b, it.Ordering)
	}
}

// startLine gives the first message of a key its turn. If that message may be in
// the key's overflow, the line waits until it has been read from there.
func (g *group) startLine(b *writer.Batch, ordering uint64) {
	switch line, rest := g.lines[ordering], g.overflows[ordering]; {
	case len(line) > 0 && line[0].in != nil: // it has its turn already
	case rest != nil && (len(line) == 0 || rest.floor < line[0].Offset):
		g.refills.Set(rest, b.Now())
	case len(line) > 0:
		g.activate(b, line[0])
	}
}

func byOffset(a, b *item) int { return cmp.Compare(a.Offset, b.Offset) }

// activate puts an item whose turn it is where the group will offer it.
func (g *group) activate(b *writer.Batch, it *item) {
	switch {
	case it.retryAt > b.Now():
		it.move(&g.retrying, it.retryAt)
	case it.suspect():
		it.move(&g.suspects, it.Offset)
	default:
		it.move(&g.ready, it.Offset)
	}
}

// move also ends the item's lease, if it has one.
func (it *item) move(to *writer.Heap[*item], at int64) {
	if it.in != nil {
		it.in.Remove(it)
	}
	if it.holder != nil {
		it.holder.release(it)
	}
	if it.in = to; to != nil {
		to.Set(it, at)
	}
}

// forget ends the group's debt, and lets the next of the same ordering key go.
func (g *group) forget(b *writer.Batch, it *item) {
	it.move(nil, 0)
	delete(g.items, it.Offset)
	g.offsets.Remove(b, uint64(it.Offset))
	g.unsettledCount--
	g.advanced(b)
	g.topic.claim(b, it.Offset)
	if it.putOff() {
		b.Delete(g.attemptsKey(it.Offset))
	}
	if it.Offset < g.topic.First {
		g.topic.reviewPinnedEntries(b)
	}
	if it.Ordering == 0 {
		return
	}
	switch line := g.lines[it.Ordering]; {
	case len(line) == 1:
		delete(g.lines, it.Ordering)
	case line[0] == it:
		line[0] = nil
		g.lines[it.Ordering] = line[1:]
	default:
		g.lines[it.Ordering] = slices.DeleteFunc(line, func(other *item) bool { return other == it })
	}
	g.startLine(b, it.Ordering)
}
