package lookup

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/FastFilter/xorfilter"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// The high half of a name's hash picks a page. An entry there is the low half,
// and then the record's distance from the run's first number.
const (
	entryBytes  = 8
	pageEntries = 2048 // on average
	// One filter covers the ids of filterPages pages. Filters stay in memory, at under 3 bytes
	// an id, so that a new id needs no read: each calls 1 in 65,000 absent ids present.
	filterPages = 16
	// largestRun keeps a page within the store's limit on a value, even if every entry falls in it.
	largestRun = store.MaxValueBytes / entryBytes
)

// What a run stores. One that would be empty is left out.
const (
	idPages = iota
	keyPages
	idFilters
)

type filter = xorfilter.BinaryFuse[uint16]

// run indexes the records with first <= number < end.
type run struct {
	id         uint64
	first, end uint64
	pages      int
	built      int64 // the weight of its records when it was built
	live       int64 // and of those that are left
	complete   bool

	filters []*filter // nil until the first look-up
	damaged bool
	savedIn uint64 // the number of the last batch that saved it
}

func (r *run) Encode() []byte {
	return record.NewValue(32).Uint(r.first).Uint(r.end).Count(r.pages).Int(r.built).Int(r.live).Bool(r.complete)
}

func readRuns(from store.Reader) (runs []*run, err error) {
	err = record.Each(from, record.LookupRun, func(pair store.Pair) error {
		fields := record.Read(pair.Value)
		runs = append(runs, &run{
			id: record.LastNumber(pair.Key), first: fields.Uint(), end: fields.Uint(), pages: fields.Count(largestRun),
			built: fields.Int(), live: fields.Int(), complete: fields.Bool(),
		})
		return fields.Close("a run of the index", pair.Key)
	})
	slices.SortFunc(runs, func(a, b *run) int { return cmp.Compare(a.first, b.first) })
	return runs, err
}

func (r *run) save(b *writer.Batch) {
	if r.savedIn != b.Number() {
		r.savedIn = b.Number()
		b.PutLatest(record.Key(record.LookupRun, r.id), r)
	}
}

// delete makes at most 2,113 writes.
func (r *run) delete(b *writer.Batch) {
	b.Delete(record.Key(record.LookupRun, r.id))
	for page := range r.pages {
		b.Delete(r.key(idPages, page))
		b.Delete(r.key(keyPages, page))
		if page%filterPages == 0 {
			b.Delete(r.key(idFilters, page))
		}
	}
}

func (r *run) key(kind, page int) string {
	return record.Key(record.LookupPage, r.id, uint64(kind)<<32|uint64(page))
}

func (r *run) pageOf(hash uint64) int { return int((hash >> 32) * uint64(r.pages) >> 32) }

func (r *run) mostlyGone() bool { return r.live <= r.built/8 }

func (r *run) appendEntry(page []byte, hash, number uint64) []byte {
	return binary.LittleEndian.AppendUint64(page, hash<<32|(number-r.first))
}

// matches appends the numbers that a page has for a hash, the newest first.
func (r *run) matches(numbers []uint64, page []byte, hash uint64) []uint64 {
	for ; len(page) >= entryBytes; page = page[entryBytes:] {
		if entry := binary.LittleEndian.Uint64(page); uint32(entry>>32) == uint32(hash) {
			numbers = append(numbers, r.first+uint64(uint32(entry)))
		}
	}
	return numbers
}

func (r *run) mayHaveID(from store.Reader, hash uint64) (bool, error) {
	if r.filters == nil {
		if err := r.loadFilters(from); err != nil {
			return false, err
		}
	}
	ids := r.filters[r.pageOf(hash)/filterPages]
	return ids != nil && ids.Contains(uint64(uint32(hash))), nil
}

func (r *run) loadFilters(from store.Reader) error {
	var filters []*filter
	for page := 0; page < r.pages; page += filterPages {
		var loaded *filter
		stored, err := record.Get(from, r.key(idFilters, page))
		if stored != nil {
			if loaded, err = xorfilter.LoadBinaryFuse[uint16](bytes.NewReader(stored)); err != nil {
				err = record.Damaged("a filter of the index (key %q) is unreadable", r.key(idFilters, page))
			}
		}
		if err != nil {
			return err
		}
		filters = append(filters, loaded)
	}
	r.filters = filters
	return nil
}

// newFilter returns nil for pages with no entry.
func newFilter(pages [][]byte) (*filter, error) {
	var hashes []uint64
	for _, page := range pages {
		for ; len(page) > 0; page = page[entryBytes:] {
			hashes = append(hashes, binary.LittleEndian.Uint64(page)>>32)
		}
	}
	if len(hashes) == 0 {
		return nil, nil
	}
	return xorfilter.NewBinaryFuse[uint16](hashes)
}
