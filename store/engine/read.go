package engine

import (
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/halfway/halfway/store"
)

// view is the store at one moment.
type view struct {
	engine   *Engine
	version  *version
	active   *changes
	released atomic.Bool
}

// Snapshot implements store.Store, in constant time.
func (e *Engine) Snapshot() (store.Snapshot, error) {
	if e.closed.Load() {
		return nil, store.ErrClosed
	}
	e.mutex.Lock() // a copy marks the original's nodes as shared
	defer e.mutex.Unlock()
	e.version.readers.Add(1)
	return &view{engine: e, version: e.version, active: e.active.Copy()}, nil
}

func (v *view) Close() {
	if !v.released.Swap(true) {
		v.version.readers.Add(-1)
	}
}

func (v *view) closed() bool { return v.released.Load() || v.engine.closed.Load() }

// Get implements store.Reader. It takes no snapshot, since that would make the next write copy memory.
func (e *Engine) Get(keys ...string) ([][]byte, error) {
	if e.closed.Load() {
		return nil, store.ErrClosed
	}
	e.mutex.RLock()
	now := e.version
	now.readers.Add(1)
	found, unknown := findInMemory(keys, e.active, now.merging)
	e.mutex.RUnlock()
	defer now.readers.Add(-1)
	return e.get(now.root, keys, found, unknown)
}

func (v *view) Get(keys ...string) ([][]byte, error) {
	if v.closed() {
		return nil, store.ErrClosed
	}
	found, unknown := findInMemory(keys, v.active, v.version.merging)
	return v.engine.get(v.version.root, keys, found, unknown)
}

// findInMemory also returns the indexes of the keys that only the tree can answer.
func findInMemory(keys []string, active, merging *changes) (found []value, unknown []int) {
	found = make([]value, len(keys))
	for i, key := range keys {
		var known bool
		if found[i], known = active.Get(key); !known && merging != nil {
			found[i], known = merging.Get(key)
		}
		if !known {
			unknown = append(unknown, i)
		}
	}
	return found, unknown
}

// get takes all of the unknown keys down the tree together, with one read for each level.
func (e *Engine) get(root pointer, keys []string, found []value, unknown []int) ([][]byte, error) {
	if len(unknown) == 0 || !root.isSet() {
		return e.load(found)
	}
	slices.SortFunc(unknown, func(a, b int) int { return strings.Compare(keys[a], keys[b]) })
	for level, sought := []pointer{root}, [][]int{unknown}; len(level) > 0; {
		pages, err := e.pages(level...)
		if err != nil {
			return nil, err
		}
		above := sought
		level, sought = nil, nil
		for n, p := range pages {
			for rest := above[n]; len(rest) > 0; {
				child, count := p.childFor(keys[rest[0]]), 1
				if p.height > 0 {
					for count < len(rest) && (child+1 == p.len() || keys[rest[count]] < p.key(child+1)) {
						count++
					}
					level, sought = append(level, p.entry(child).at), append(sought, rest[:count])
				} else if p.key(child) == keys[rest[0]] {
					found[rest[0]] = p.entry(child).value
				}
				rest = rest[count:]
			}
		}
	}
	return e.load(found)
}

// load copies the short values and reads the long ones.
func (e *Engine) load(values []value) ([][]byte, error) {
	var long []pointer
	shortBytes := 0
	for i := range values {
		if shortBytes += len(values[i].inline); values[i].at.isSet() {
			long = append(long, values[i].at)
		}
	}
	read, err := e.follow(long...)
	if err != nil {
		return nil, err
	}
	loaded, short := make([][]byte, len(values)), make([]byte, 0, shortBytes)
	for i := range values {
		if values[i].at.isSet() {
			loaded[i], read = read[0], read[1:]
		} else if values[i].inline != nil {
			short = append(short[len(short):], values[i].inline...)
			loaded[i] = slices.Clip(short)
		}
	}
	return loaded, nil
}

// Scan implements store.Reader.
func (e *Engine) Scan(from, to string, limit int) ([]store.Pair, error) {
	now, err := e.Snapshot()
	if err != nil {
		return nil, err
	}
	defer now.Close()
	return now.Scan(from, to, limit)
}

func (v *view) Scan(from, to string, limit int) ([]store.Pair, error) {
	return v.ScanBytes(from, to, limit, math.MaxInt)
}
