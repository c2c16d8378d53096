package lookup

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

// KeySearch walks down the numbers of the records that may have a key. It runs off the writer.
type KeySearch struct {
	hash    uint64
	recent  []uint64 // in order
	from    store.Reader
	runs    []*run
	fromRun []uint64 // the newest first
}

// SearchKey takes what only the writer knows. Call Open on the result once the batch is durable.
func (x *Index) SearchKey(key string) *KeySearch {
	s := &KeySearch{hash: xxhash.Sum64String(key)}
	for _, names := range x.recent {
		s.recent = withHash(s.recent, names.keys, s.hash)
	}
	slices.Sort(s.recent)
	return s
}

// Open has the search read the rest from a snapshot.
func (s *KeySearch) Open(from store.Snapshot) error {
	runs, err := readRuns(from)
	s.from, s.runs = from, slices.DeleteFunc(runs, func(r *run) bool { return !r.complete })
	return err
}

// AtMost returns the highest candidate up to n, or zero. No later call may ask for more.
func (s *KeySearch) AtMost(n uint64) (uint64, error) {
	for ; len(s.recent) > 0; s.recent = s.recent[:len(s.recent)-1] {
		if newest := s.recent[len(s.recent)-1]; newest <= n {
			return newest, nil
		}
	}
	for {
		for ; len(s.fromRun) > 0; s.fromRun = s.fromRun[1:] {
			if s.fromRun[0] <= n {
				return s.fromRun[0], nil
			}
		}
		if len(s.runs) == 0 {
			return 0, nil
		}
		r := s.runs[len(s.runs)-1]
		if s.runs = s.runs[:len(s.runs)-1]; r.first <= n {
			page, err := record.Get(s.from, r.key(keyPages, r.pageOf(s.hash)))
			if err != nil {
				return 0, err
			}
			s.fromRun = r.matches(nil, page, s.hash)
		}
	}
}
