package lookup

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/FastFilter/xorfilter"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

// Both are part of the stored format.
const (
	// A filter is built and stored in parts, each for the ids of partPages pages.
	partPages = 16
	sieveBits = 12 // for each id
)

type fuse = xorfilter.BinaryFuse[uint8]

// filter stays in memory, at under 3 bytes an id, so that a new id needs no read. Every run's is asked,
// so what counts is cache misses. The sieve is a Bloom filter that keeps an id's bits in one word: it
// costs one miss, and stops 99 in 100 absent ids. A fuse costs three, and stops 255 in 256 of the rest.
type filter struct {
	sieve []uint64 // the same number of words for each page
	fuses []*fuse  // one for each part, or nil if it has no id
}

// sieveMask picks five bits of a word, by the half of the hash that every run keeps.
func sieveMask(hash uint64) uint64 {
	mixed := (hash >> 32) * 0x9e3779b97f4a7c15
	return 1<<(mixed>>58) | 1<<(mixed>>52&63) | 1<<(mixed>>46&63) | 1<<(mixed>>40&63) | 1<<(mixed>>34&63)
}

func (f *filter) sieveWord(hash uint64) *uint64 { return &f.sieve[share(hash, len(f.sieve))] }

func (r *run) fuseHas(hash uint64) bool {
	ids := r.fuses[r.pageOf(hash)/partPages]
	return ids != nil && ids.Contains(r.keptOf(hash))
}

func (r *run) emptyFilter() filter {
	return filter{sieve: make([]uint64, r.pages*(r.ids*sieveBits/(64*r.pages)+1))}
}

// partEnd is the page after the last of the part that starts at first.
func (r *run) partEnd(first int) int { return min(first+partPages, r.pages) }

func (r *run) sievePart(sieve []uint64, first int) []uint64 {
	pageWords := len(sieve) / r.pages
	return sieve[first*pageWords : r.partEnd(first)*pageWords]
}

// addFilterPart takes the pages of ids from first on. It returns what to store, or nil if they are empty.
func (r *run) addFilterPart(scratch *xorfilter.BinaryFuseBuilder, first int, pages [][]byte) ([]byte, error) {
	hashes := r.addToSieve(pages)
	if len(hashes) == 0 {
		r.fuses = append(r.fuses, nil)
		return nil, nil
	}
	ids, err := xorfilter.BuildBinaryFuse[uint8](scratch, hashes)
	if err != nil {
		return nil, err
	}
	ids.Fingerprints = slices.Clone(ids.Fingerprints) // they were the scratch's
	r.fuses = append(r.fuses, &ids)
	var encoded bytes.Buffer // which takes every write
	_ = binary.Write(&encoded, binary.LittleEndian, r.sievePart(r.sieve, first))
	_ = ids.Save(&encoded)
	return encoded.Bytes(), nil
}

// addToSieve returns each of the pages' hashes once. An id may be used again after its record
// has gone, and a fuse cannot be built from many repeats. The sieve shows which few may be repeats.
func (r *run) addToSieve(pages [][]byte) []uint64 {
	size := 0
	for _, page := range pages {
		size += len(page)
	}
	hashes, doubtful := make([]uint64, 0, size/entryBytes), map[uint64]struct{}{}
	for _, page := range pages {
		for hash := range r.entries(page) {
			if word, mask := r.sieveWord(hash), sieveMask(hash); *word&mask == mask {
				doubtful[hash] = struct{}{}
			} else {
				*word, hashes = *word|mask, append(hashes, hash)
			}
		}
	}
	for _, hash := range hashes {
		delete(doubtful, hash)
	}
	return slices.AppendSeq(hashes, maps.Keys(doubtful))
}

func (r *run) loadFilter(from store.Reader) error {
	loaded := r.emptyFilter()
	for page := 0; page < r.pages; page += partPages {
		stored, err := record.Get(from, r.key(idFilters, page))
		if err != nil {
			return err
		}
		var ids *fuse
		if stored != nil {
			used, err := binary.Decode(stored, binary.LittleEndian, r.sievePart(loaded.sieve, page))
			if err == nil {
				ids, err = xorfilter.LoadBinaryFuse[uint8](bytes.NewReader(stored[used:]))
			}
			if err != nil {
				return record.Damaged("a filter of the index (key %q) is unreadable", r.key(idFilters, page))
			}
		}
		loaded.fuses = append(loaded.fuses, ids)
	}
	r.filter = loaded
	return nil
}
