package lookup

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// The high half of a name's hash picks a page. An entry there is the hash, with its lowest bits replaced by the
// record's distance from the run's first number. A longer run keeps less of the hash, so it can be made from shorter ones.
const (
	entryBytes  = 8
	pageEntries = 2048 // on average
	// largestRun keeps a page within the store's limit on a value, even if every entry falls in it.
	largestRun = store.MaxValueBytes / entryBytes
)

// What a run stores. One that would be empty is left out.
const (
	idPages = iota
	keyPages
	idFilters
)

// run indexes the records with first <= number < end.
type run struct {
	id         uint64
	first, end uint64
	pages      int
	ids        int   // how many it has
	built      int64 // the weight of its records when it was built
	live       int64 // and of those that are left
	complete   bool

	filter  // empty until the first look-up
	damaged bool
	savedIn uint64 // the number of the last batch that saved it
}

func (r *run) Encode() []byte {
	return record.NewValue(32).Uint(r.first).Uint(r.end).Count(r.pages).Count(r.ids).Int(r.built).Int(r.live).Bool(r.complete)
}

func readRuns(from store.Reader) (runs []*run, err error) {
	err = record.Each(from, record.LookupRun, func(pair store.Pair) error {
		fields := record.Read(pair.Value)
		runs = append(runs, &run{
			id: record.LastNumber(pair.Key), first: fields.Uint(), end: fields.Uint(),
			pages: fields.Count(largestRun), ids: fields.Count(math.MaxInt32),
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
		if page%partPages == 0 {
			b.Delete(r.key(idFilters, page))
		}
	}
}

func (r *run) key(kind, page int) string {
	return record.Key(record.LookupPage, r.id, uint64(kind)<<32|uint64(page))
}

// share says which of count equal ranges a hash is in.
func share(hash uint64, count int) int { return int((hash >> 32) * uint64(count) >> 32) }

func (r *run) pageOf(hash uint64) int { return share(hash, r.pages) }

func (r *run) needsRebuild() bool { return r.damaged || r.live <= r.built/8 }

// distanceMask covers the bits of an entry that hold the distance, which are at most 32.
func (r *run) distanceMask() uint64 { return 1<<bits.Len64(r.end-r.first) - 1 }

// keptOf is what an entry keeps of a hash.
func (r *run) keptOf(hash uint64) uint64 { return hash &^ r.distanceMask() }

// entries yields what a page keeps of each hash, and the number of its record.
func (r *run) entries(page []byte) iter.Seq2[uint64, uint64] {
	return func(yield func(hash, number uint64) bool) {
		mask := r.distanceMask()
		for rest := page; len(rest) >= entryBytes; rest = rest[entryBytes:] {
			if entry := binary.LittleEndian.Uint64(rest); !yield(entry&^mask, r.first+entry&mask) {
				return
			}
		}
	}
}

// matches appends the numbers that a page has for a hash. Those of a key come newest first.
func (r *run) matches(numbers []uint64, page []byte, hash uint64) []uint64 {
	sought := r.keptOf(hash)
	for kept, number := range r.entries(page) {
		if kept == sought {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
