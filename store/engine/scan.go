package engine

import (
	"strings"
	"sync"

	"github.com/tidwall/btree"

	"github.com/halfway/halfway/store"
)

// mostReadAhead bounds the pages that a scan reads at once. It starts with one, and doubles.
const mostReadAhead = 64

// scan collects a range from the tree and from the changes in memory, which hide what the tree has.
type scan struct {
	engine    *Engine
	from, to  string
	limit     int
	bytesLeft int
	readAhead int
	newer     []*cursor // the newest first

	*found
}

// found is what a scan has met. It shares the memory of pages and batches, until it is copied out.
type found struct {
	keys   []string
	values []value
}

var foundPool = sync.Pool{New: func() any { return new(found) }}

func (f *found) recycle() {
	clear(f.keys)
	clear(f.values)
	*f = found{keys: f.keys[:0], values: f.values[:0]}
	foundPool.Put(f)
}

type cursor struct {
	btree.MapIter[string, value]
	valid bool
}

func (v *view) ScanBytes(from, to string, limit, maxBytes int) ([]store.Pair, error) {
	if v.closed() {
		return nil, store.ErrClosed
	}
	s := scan{engine: v.engine, from: from, to: to, limit: limit, bytesLeft: maxBytes, readAhead: 1, found: foundPool.Get().(*found)}
	defer s.recycle()
	for _, layer := range []*changes{v.active, v.version.merging} {
		if layer != nil {
			c := &cursor{MapIter: layer.Iter()}
			c.valid = c.Seek(from)
			s.newer = append(s.newer, c)
		}
	}
	if root := v.version.root; root.isSet() && from < to {
		if err := s.walk([]entry{{value: value{at: root}}}); err != nil {
			return nil, err
		}
	}
	s.takeNewer(to)
	values, err := v.engine.load(s.values)
	if len(values) == 0 || err != nil {
		return nil, err
	}
	pairs, keys := make([]store.Pair, len(values)), strings.Join(s.keys, "")
	for i, key := range s.keys {
		pairs[i], keys = store.Pair{Key: keys[:len(key)], Value: values[i]}, keys[len(key):]
	}
	return pairs, nil
}

func (s *scan) full() bool { return len(s.keys) >= s.limit || s.bytesLeft < 0 }

// walk visits the children of a branch that overlap the range.
func (s *scan) walk(children []entry) error {
	for len(children) > 0 && !s.full() {
		pointers := make([]pointer, min(s.readAhead, len(children)))
		for i := range pointers {
			pointers[i] = children[i].at
		}
		pages, err := s.engine.pages(pointers...)
		if err != nil {
			return err
		}
		for _, p := range pages {
			if p.height == 0 {
				s.takeLeaf(p)
				s.readAhead = min(s.readAhead+1, mostReadAhead)
			} else if err := s.walk(p.appendEntries(nil, p.childFor(s.from), p.search(s.to))); err != nil {
				return err
			}
		}
		children = children[len(pages):]
	}
	return nil
}

func (s *scan) takeLeaf(p *page) {
	for i, end := p.search(s.from), p.search(s.to); i < end && !s.full(); i++ {
		line := p.entry(i)
		if hidden := s.takeNewer(line.key); !hidden {
			s.take(line.key, line.value)
		}
	}
}

// takeNewer takes the changes before a key, and reports whether the key itself has one.
func (s *scan) takeNewer(before string) (changed bool) {
	for !s.full() {
		var least *cursor
		for _, c := range s.newer {
			if c.valid && (least == nil || c.Key() < least.Key()) {
				least = c
			}
		}
		if least == nil {
			return false
		}
		key := least.Key()
		if key >= before {
			return key == before
		}
		s.take(key, least.Value())
		for _, c := range s.newer {
			if c.valid && c.Key() == key {
				c.valid = c.Next()
			}
		}
	}
	return false
}

func (s *scan) take(key string, v value) {
	if !v.deleted() && !s.full() {
		s.keys, s.values = append(s.keys, key), append(s.values, v)
		s.bytesLeft -= len(v.inline) + int(v.at.Length)
	}
}
