package queue

import (
	"sync"
	"sync/atomic"
)

// Feed lets tails follow a log without the writer.
type Feed struct {
	latest atomic.Pointer[edition]

	mutex   sync.Mutex // held while latest changes
	watches map[string]map[*Watch]struct{}
}

type edition struct {
	log      Log
	outdated chan struct{}
}

// Latest returns the durable log, and a channel that is closed when it changes.
func (f *Feed) Latest() (*Log, <-chan struct{}) {
	latest := f.latest.Load()
	return &latest.log, latest.outdated
}

// Watch waits at the end of a log for a message with one key, so that a commit
// wakes only the tails that it concerns.
type Watch struct {
	// Fired is closed when there may be such a message, or the topic is deleted.
	Fired chan struct{}

	feed    *Feed
	key     string
	firedAt int64
}

// Watch returns nil if the log already holds a message at next, or is deleted.
func (f *Feed) Watch(key string, next int64) *Watch {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if log, _ := f.Latest(); next < log.Next || log.Deleted {
		return nil
	}
	if f.watches == nil {
		f.watches = map[string]map[*Watch]struct{}{}
	}
	if f.watches[key] == nil {
		f.watches[key] = map[*Watch]struct{}{}
	}
	w := &Watch{Fired: make(chan struct{}), feed: f, key: key}
	f.watches[key][w] = struct{}{}
	return w
}

// Reached is the offset before which no message has had the key since the watch began.
func (w *Watch) Reached() int64 {
	w.feed.mutex.Lock()
	defer w.feed.mutex.Unlock()
	if w.firedAt != 0 {
		return w.firedAt
	}
	log, _ := w.feed.Latest()
	return log.Next
}

// Cancel ends a watch, whether or not it has fired.
func (w *Watch) Cancel() {
	w.feed.mutex.Lock()
	defer w.feed.mutex.Unlock()
	if delete(w.feed.watches[w.key], w); len(w.feed.watches[w.key]) == 0 {
		delete(w.feed.watches, w.key)
	}
}

func (f *Feed) publish(log Log) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	old := f.latest.Swap(&edition{log: log, outdated: make(chan struct{})})
	if old == nil {
		return
	}
	close(old.outdated)
	switch added := old.log.Next - log.firstInMemory(); {
	case len(f.watches) == 0:
	case added < 0 || log.Deleted: // the new keys are not at hand, so each tail must look
		for key := range f.watches {
			f.fire(key, old.log.Next)
		}
	default:
		for i := added; i < int64(len(log.recent)); i++ {
			f.fire(log.recent[i].Key, log.recent[i].Offset)
		}
	}
}

func (f *Feed) fire(key string, offset int64) {
	for w := range f.watches[key] {
		w.firedAt = offset
		close(w.Fired)
	}
	delete(f.watches, key)
}
