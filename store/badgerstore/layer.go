package badgerstore

import (
	"slices"
	"strings"
	"sync"

	"github.com/halfway/halfway/store"
)

// layer is batches that are in the journal, and will be one commit of Badger's.
// It is only added to, so a reader needs no copy of it, only its length.
type layer struct {
	writes  []store.Write
	earlier []int32          // for each write, the one that it replaces, counted from 1
	latest  map[string]int32 // likewise
	bytes   int
	through uint64 // the number of its last batch
}

func newLayer(writes int) *layer {
	return &layer{writes: make([]store.Write, 0, writes), earlier: make([]int32, 0, writes), latest: make(map[string]int32, min(writes, maxWrites))}
}

func (l *layer) add(batch numbered) {
	for _, write := range batch.writes {
		l.writes, l.earlier = append(l.writes, write), append(l.earlier, l.latest[write.Key])
		l.latest[write.Key] = int32(len(l.writes))
	}
	l.bytes, l.through = l.bytes+sizeOf(batch.writes), batch.number
}

// merged is one batch that does what all of them do.
func (l *layer) merged() numbered {
	replaced := make([]bool, len(l.writes)+1)
	for _, earlier := range l.earlier {
		replaced[earlier] = true
	}
	writes := make([]store.Write, 0, len(l.latest))
	for i, write := range l.writes {
		if !replaced[i+1] {
			writes = append(writes, write)
		}
	}
	return numbered{l.through, writes}
}

func sizeOf(writes []store.Write) (bytes int) {
	for _, write := range writes {
		bytes += len(write.Key) + len(write.Value) + store.SealBytes
	}
	return bytes
}

// timeline is what is durable: Badger's latest commit, and the layers above it. It
// knows which commits are being read, so that compaction can drop all older ones.
type timeline struct {
	mutex   sync.Mutex
	commit  uint64
	batch   uint64
	filling *layer
	sinking *layer // nil unless Badger is committing it
	readers map[uint64]int
}

func (t *timeline) latest() (commit, batch uint64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.commit, t.batch
}

func (t *timeline) add(batch numbered) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.filling.add(batch)
	t.batch = batch.number
}

func (t *timeline) sink() *layer {
	next := newLayer(len(t.filling.writes) * 5 / 4)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.sinking, t.filling = t.filling, next
	return t.sinking
}

// advance shows readers a commit, which holds the batches through a number.
func (t *timeline) advance(commit, through uint64) (oldestRead uint64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.commit, t.batch, t.sinking, oldestRead = commit, max(t.batch, through), nil, commit
	for read := range t.readers {
		oldestRead = min(oldestRead, read)
	}
	return oldestRead
}

// moment is the timeline as one reader sees it.
type moment struct {
	timeline *timeline
	commit   uint64
	layers   [2]*layer // the newer first
	writes   [2][]store.Write
}

// hold keeps the moment's commit from compaction, until it is released.
func (t *timeline) hold() *moment {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.readers[t.commit]++
	m := &moment{timeline: t, commit: t.commit, layers: [2]*layer{t.filling, t.sinking}}
	for i, l := range m.layers {
		if l != nil {
			m.writes[i] = l.writes
		}
	}
	return m
}

func (m *moment) release() {
	m.timeline.mutex.Lock()
	defer m.timeline.mutex.Unlock()
	if m.timeline.readers[m.commit]--; m.timeline.readers[m.commit] == 0 {
		delete(m.timeline.readers, m.commit)
	}
}

// get looks in the layers, and asks below for the keys that they lack.
func (m *moment) get(keys []string, below func(key string) ([]byte, error)) ([][]byte, error) {
	values := make([][]byte, len(keys))
	for i, key := range keys {
		var err error
		if value, written := m.lookUp(key); written {
			values[i] = slices.Clone(value)
		} else if store.ValidKey(key) {
			values[i], err = below(key)
		}
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (m *moment) lookUp(key string) (value []byte, written bool) {
	m.timeline.mutex.Lock()
	defer m.timeline.mutex.Unlock()
	for i, l := range m.layers {
		if l == nil {
			break
		}
		at := l.latest[key]
		for int(at) > len(m.writes[i]) {
			at = l.earlier[at-1]
		}
		if at > 0 {
			return m.writes[i][at-1].Value, true
		}
	}
	return nil, false
}

// between returns the layers' latest write of each key in a range, in order.
func (m *moment) between(from, to string) (found []store.Write) {
	for _, writes := range m.writes {
		for _, write := range slices.Backward(writes) {
			if from <= write.Key && write.Key < to {
				found = append(found, write)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b store.Write) int { return strings.Compare(a.Key, b.Key) })
	return slices.CompactFunc(found, func(a, b store.Write) bool { return a.Key == b.Key })
}
