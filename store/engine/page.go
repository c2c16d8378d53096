package engine

import (
	"sort"

	"github.com/halfway/halfway/store/record"
)

const (
	pageBytes = 4 << 10
	// smallLeafBytes is for where keys change a few at a time. With many busy
	// topics, each checkpoint writes the leaf at every end of their logs again.
	smallLeafBytes = 1 << 10
	tallestPage    = 31 // far more than any tree reaches
)

// page is a node of the tree. Its entries are in key order, and it has at least one.
type page struct {
	height  int // zero for a leaf
	entries []entry
}

// search returns the index of the first entry at or after key.
func (p *page) search(key string) int {
	return sort.Search(len(p.entries), func(i int) bool { return p.entries[i].key >= key })
}

// childFor returns the index of the child of a branch that would hold key.
func (p *page) childFor(key string) int {
	return max(0, sort.Search(len(p.entries), func(i int) bool { return p.entries[i].key > key })-1)
}

func encodePage(out record.Value, height int, entries []entry) record.Value {
	out = out.Count(height).Count(len(entries))
	for i := range entries {
		out = entries[i].appendTo(out)
	}
	return out
}

func decodePage(data []byte) (*page, error) {
	fields := record.ReadShared(data)
	p := &page{height: fields.Count(tallestPage), entries: make([]entry, fields.Count(len(data)))}
	for i := range p.entries {
		p.entries[i] = readEntry(&fields)
	}
	return p, fields.Close("a page", "")
}
