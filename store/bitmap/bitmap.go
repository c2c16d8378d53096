// Package bitmap stores sets of numbers in pages of bits, so that a batch of
// neighbours costs one write. A page's key ends in its highest number,
// inverted, and its bits count down from there: a scan meets the newest first.
package bitmap

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// PageSize is how many numbers a page covers.
const PageSize = 512

// Top is the highest number in n's page.
func Top(n uint64) uint64 { return n | (PageSize - 1) }

// pageKey is the key of n's page.
func pageKey(prefix string, n uint64) string { return record.Key(prefix, ^Top(n)) }

// SingleKey is the key of a page that covers n alone. Sets whose members lie
// far apart use such pages, which are written without being read.
func SingleKey(prefix string, n uint64) string { return record.Key(prefix, ^n) }

// Single is the value under a SingleKey.
var Single = []byte{1}

func locate(n uint64) (index int, mask byte) {
	distance := Top(n) - n
	return int(distance / 8), 1 << (distance % 8)
}

// Has reports whether n's page, which may be nil, holds n.
func Has(page []byte, n uint64) bool {
	index, mask := locate(n)
	return index < len(page) && page[index]&mask != 0
}

// Members yields the numbers in a page of either kind, highest first.
func Members(page store.Pair) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		top := ^record.LastNumber(page.Key)
		for index, rest := range page.Value {
			for ; rest != 0; rest &= rest - 1 {
				if !yield(top - uint64(index*8+bits.TrailingZeros8(rest))) {
					return
				}
			}
		}
	}
}

// Stored reports whether n is in a set that is not held in memory.
func Stored(from store.Reader, prefix string, n uint64) (bool, error) {
	page, err := record.Get(from, pageKey(prefix, n))
	return Has(page, n), err
}

// LoadPage reads the part of a stored set that is in n's page.
func LoadPage(from store.Reader, prefix string, n uint64) (*Set, error) {
	set, key := New(prefix), pageKey(prefix, n)
	stored, err := record.Get(from, key)
	if stored != nil {
		set.pages[Top(n)] = &page{key: key, bits: stored}
	}
	return set, err
}

type page struct {
	key   string
	bits  []byte
	batch uint64 // the batch that owns bits; an earlier one may be syncing them
}

// flip changes one bit, and reports whether any is left.
func (p *page) flip(b *writer.Batch, n uint64) (inUse bool) {
	fresh := p.batch != b.Number()
	if fresh {
		p.bits, p.batch = slices.Clone(p.bits), b.Number()
	}
	index, mask := locate(n)
	p.bits[index] ^= mask
	inUse = p.bits[index] != 0 || slices.Max(p.bits) != 0
	if !inUse {
		b.Delete(p.key)
	} else if fresh {
		b.Put(p.key, p.bits)
	}
	return inUse
}

// Set is a stored set whose pages are also in memory.
type Set struct {
	prefix string
	pages  map[uint64]*page // by Top
	size   int
}

// New makes a set that has nothing stored in the pages that it will touch.
func New(prefix string) *Set { return &Set{prefix: prefix, pages: map[uint64]*page{}} }

// Load reads a whole set, and lists its members from the lowest.
func Load(from store.Reader, prefix string) (*Set, []uint64, error) {
	set := New(prefix)
	var members []uint64
	err := record.Each(from, prefix, func(pair store.Pair) error {
		if len(pair.Value) != PageSize/8 {
			return record.Damaged("the bitmap under key %q has the wrong size", pair.Key)
		}
		set.pages[^record.LastNumber(pair.Key)] = &page{key: pair.Key, bits: pair.Value}
		members = slices.AppendSeq(members, Members(pair))
		return nil
	})
	slices.Reverse(members)
	set.size = len(members)
	return set, members, err
}

// Len counts the members.
func (s *Set) Len() int { return s.size }

// Has reports whether n is in the set.
func (s *Set) Has(n uint64) bool {
	held := s.pages[Top(n)]
	return held != nil && Has(held.bits, n)
}

// Add puts n in the set.
func (s *Set) Add(b *writer.Batch, n uint64) {
	held := s.pages[Top(n)]
	if held == nil {
		held = &page{key: pageKey(s.prefix, n), bits: make([]byte, PageSize/8)}
		s.pages[Top(n)] = held
	}
	if !Has(held.bits, n) {
		held.flip(b, n)
		s.size++
	}
}

// Remove takes n out of the set.
func (s *Set) Remove(b *writer.Batch, n uint64) {
	if held := s.pages[Top(n)]; held != nil && Has(held.bits, n) {
		s.size--
		if !held.flip(b, n) {
			delete(s.pages, Top(n))
		}
	}
}

// Least returns the lowest member that is at least floor.
func (s *Set) Least(floor uint64) (least uint64, found bool) {
	for top, held := range s.pages {
		if top < floor || found && top > Top(least) {
			continue
		}
		for n := range Members(store.Pair{Key: held.key, Value: held.bits}) {
			if n >= floor {
				least, found = n, true
			}
		}
	}
	return least, found
}
