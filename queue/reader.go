package queue

import (
	"container/list"
	"time"

	"github.com/halfway/halfway/store/writer"
)

const (
	readPage = 256
	// In one turn of the writer, all groups together read this many pages from the
	// store, and compare this many tags in passing over what they do not take.
	pagesPerTurn       = 64
	comparisonsPerTurn = 1 << 18
	// passesPerGo is how many entries a group passes over before others have a go.
	passesPerGo = 16 * readPage

	cacheBytes = 8 << 20
	entryBytes = 112 // of an Entry in memory, without its key and tag
	cacheFor   = 2 * time.Second
)

// reader reads the logs for all groups. It bounds what they read in one turn of
// the writer, so that commands never wait long, and keeps the pages for a moment,
// so that groups at the same place share one read and hold no entries of their own.
type reader struct {
	turn               [2]int64
	pages, comparisons int // spent in this turn

	cache   map[pageID][]Entry
	cached  int // bytes
	cleaner writer.Timer

	waiting list.List // of the groups that have more to read, the longest waiting first
	timer   writer.Timer
}

type pageID struct {
	topic  uint64
	number int64
}

func (r *reader) start() {
	r.timer.Fire, r.cleaner.Fire = r.serve, func(*writer.Batch) { r.cache, r.cached = nil, 0 }
}

// beginTurn renews the budgets if the writer has moved on. A turn that writes
// nothing keeps its batch, so the time counts too.
func (r *reader) beginTurn(b *writer.Batch) {
	if turn := [2]int64{int64(b.Number()), b.Now()}; turn != r.turn {
		r.turn, r.pages, r.comparisons = turn, 0, 0
	}
}

func (r *reader) canRead() bool    { return r.pages < pagesPerTurn }
func (r *reader) canCompare() bool { return r.comparisons < comparisonsPerTurn }

// read returns entries from an offset that the log holds, or none if that needs
// the store and this turn has read enough.
func (r *reader) read(b *writer.Batch, log *Log, offset int64) ([]Entry, error) {
	if offset >= log.firstInMemory() {
		return log.Read(b, offset, readPage)
	}
	id := pageID{log.id, offset / readPage}
	if page := r.cache[id]; len(page) > 0 && page[0].Offset <= offset && offset <= page[len(page)-1].Offset {
		return page[offset-page[0].Offset:], nil
	}
	if !r.canRead() {
		return nil, nil
	}
	r.pages++
	page, err := log.Read(b, offset, int(readPage-offset%readPage))
	if err != nil {
		return nil, err
	}
	if r.cache == nil || r.cached > cacheBytes {
		r.cache, r.cached = map[pageID][]Entry{}, 0
		b.Set(&r.cleaner, b.Now()+int64(cacheFor))
	}
	r.cache[id] = page
	for i := range page {
		r.cached += entryBytes + len(page[i].Key) + len(page[i].Tag)
	}
	return page, nil
}

// enqueue gives a group another go, after those that wait already.
func (r *reader) enqueue(b *writer.Batch, g *group) {
	if g.readTurn == nil {
		g.readTurn = r.waiting.PushBack(g)
	}
	b.Later(&r.timer)
}

func (r *reader) dequeue(g *group) {
	if g.readTurn != nil {
		r.waiting.Remove(g.readTurn)
		g.readTurn = nil
	}
}

// serve spends what is left of a turn. The groups that a command has just woken
// fire before it, so a consumer is not kept behind groups that are catching up.
func (r *reader) serve(b *writer.Batch) {
	r.beginTurn(b)
	for r.waiting.Len() > 0 && r.canRead() && r.canCompare() && !b.Full() {
		g := r.waiting.Front().Value.(*group)
		r.dequeue(g)
		g.work(b)
	}
	if r.waiting.Len() > 0 {
		b.Later(&r.timer)
	}
}
