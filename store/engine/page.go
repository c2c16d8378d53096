package engine

import (
	"slices"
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
// They stay encoded, so that a cached page is small and holds nothing for the collector to scan.
type page struct {
	height int // zero for a leaf
	data   []byte
	starts []uint32 // of each entry in data
}

func (p *page) len() int { return len(p.starts) }

func (p *page) key(i int) string {
	fields := record.ReadShared(p.data[p.starts[i]:])
	return fields.Text()
}

func (p *page) entry(i int) entry {
	fields := record.ReadShared(p.data[p.starts[i]:])
	return readEntry(&fields)
}

// appendEntries appends those from first up to end.
func (p *page) appendEntries(out []entry, first, end int) []entry {
	out = slices.Grow(out, max(end-first, 0))
	for i := first; i < end; i++ {
		out = append(out, p.entry(i))
	}
	return out
}

// search returns the index of the first entry at or after key.
func (p *page) search(key string) int {
	return sort.Search(p.len(), func(i int) bool { return p.key(i) >= key })
}

// childFor returns the index of the child of a branch that would hold key.
func (p *page) childFor(key string) int {
	return max(0, sort.Search(p.len(), func(i int) bool { return p.key(i) > key })-1)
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
	p := &page{height: fields.Count(tallestPage), data: data, starts: make([]uint32, fields.Count(len(data)))}
	for i := range p.starts {
		p.starts[i] = uint32(len(data) - fields.Left())
		readEntry(&fields)
	}
	return p, fields.Close("a page", "")
}
