package lookup

import (
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// Recent names are written to a run once there are recentWeight of them, or after recentFor
	// if there are at least smallestFlush. That bounds their memory, and what a start has to read.
	recentWeight  = 1 << 15
	recentFor     = 3 * time.Second
	smallestFlush = 256
)

// recent holds the names of the records from first on, which no run covers yet.
type recent struct {
	first  uint64
	since  int64
	weight int64
	live   int64 // the weight of the records that are left

	ids      map[uint64]uint64 // from hash to number
	replaced []posting         // those that a later id with the same hash pushed out
	keys     []posting
}

type posting struct{ hash, number uint64 }

func newRecent(first uint64) *recent { return &recent{first: first, ids: map[uint64]uint64{}} }

func (r *recent) add(now int64, names Names) {
	if r.weight == 0 {
		r.since = now
	}
	r.weight, r.live = r.weight+names.weight(), r.live+names.weight()
	hash := xxhash.Sum64String(names.ID)
	if earlier, taken := r.ids[hash]; taken {
		r.replaced = append(r.replaced, posting{hash, earlier})
	}
	r.ids[hash] = names.Number
	for _, key := range names.Keys {
		r.keys = append(r.keys, posting{xxhash.Sum64String(key), names.Number})
	}
}

func (r *recent) withID(numbers []uint64, hash uint64) []uint64 {
	if number, found := r.ids[hash]; found {
		return withHash(append(numbers, number), r.replaced, hash)
	}
	return numbers
}

func withHash(numbers []uint64, postings []posting, hash uint64) []uint64 {
	for _, p := range postings {
		if p.hash == hash {
			numbers = append(numbers, p.number)
		}
	}
	return numbers
}
