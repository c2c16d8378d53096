package engine

import (
	"sort"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/halfway/halfway/store/record"
)

const (
	// pageBytes is small because every busy topic has the page at each end of its
	// log written again by each checkpoint.
	pageBytes   = 4 << 10
	cachedPages = 1024
	tallestPage = 31 // far more than any tree reaches
	// nearBytes is the largest gap that is read through, to serve two pointers with one extent.
	nearBytes = 2 << 10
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

// Cache holds recently read pages. The engines of one process share it, so that
// memory does not grow with their number.
type Cache struct {
	pages  *lru.Cache[cacheKey, *page]
	owners atomic.Uint64
}

type cacheKey struct {
	owner uint64
	pointer
}

// NewCache makes an empty cache of about 10 MiB.
func NewCache() *Cache {
	pages, _ := lru.New[cacheKey, *page](cachedPages) // it fails only for a size below one
	return &Cache{pages: pages}
}

// pages reads those that are not cached in one call to the volume.
func (e *Engine) pages(pointers ...pointer) ([]*page, error) {
	pages := make([]*page, len(pointers))
	var missing []pointer
	for i, at := range pointers {
		if pages[i], _ = e.Cache.pages.Get(cacheKey{e.cacheOwner, at}); pages[i] == nil {
			missing = append(missing, at)
		}
	}
	stored, err := e.follow(missing...)
	for i := 0; i < len(pages) && err == nil; i++ {
		if pages[i] != nil {
			continue
		}
		// The copy keeps one cached page from holding the memory of all that were read with it.
		if pages[i], err = decodePage(append([]byte(nil), stored[0]...)); err == nil {
			e.Cache.pages.Add(cacheKey{e.cacheOwner, pointers[i]}, pages[i])
		}
		stored = stored[1:]
	}
	return pages, err
}

// follow reads what pointers lead to, and checks it against their checksums.
func (e *Engine) follow(pointers ...pointer) ([][]byte, error) {
	if len(pointers) == 0 {
		return nil, nil
	}
	var extents []Extent
	within := make([]int, len(pointers))
	for i, at := range pointers {
		if last := len(extents) - 1; last >= 0 && extents[last].isJustBefore(at.Extent) {
			extents[last].Length = at.Offset + at.Length - extents[last].Offset
		} else {
			extents = append(extents, at.Extent)
		}
		within[i] = len(extents) - 1
	}
	read, err := e.volume.Read(extents)
	if err != nil {
		return nil, err
	}
	found := make([][]byte, len(pointers))
	for i, at := range pointers {
		start := at.Offset - extents[within[i]].Offset
		if found[i] = read[within[i]][start:][:at.Length:at.Length]; checksum(found[i]) != at.sum {
			return nil, record.Damaged("block %d of segment %d fails its checksum", at.Block, at.Segment)
		}
	}
	return found, nil
}

func (x Extent) isJustBefore(next Extent) bool {
	end := x.Offset + x.Length
	return x.Address == next.Address && end <= next.Offset && next.Offset-end <= nearBytes
}
