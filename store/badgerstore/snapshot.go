package badgerstore

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/dgraph-io/badger/v4"

	"github.com/halfway/halfway/store"
)

// snapshot is an open iterator, which keeps its files alive. Holding compaction
// back instead would leave deleted values where reclaiming could revive them.
type snapshot struct {
	store   *Store
	mutex   sync.Mutex
	moment  *moment
	txn     *badger.Txn
	records *badger.Iterator

	newer []store.Write // what the layers hold from `from` up to `to`, kept for the next page of a scan
	from  string
	to    string
}

// Snapshot implements store.Store.
func (s *Store) Snapshot() (store.Snapshot, error) {
	taken := &snapshot{store: s}
	if err := s.view(func(now *moment, txn *badger.Txn) error {
		taken.moment, taken.txn, taken.records = now, txn, newIterator(txn)
		s.snapshots.Store(taken, nil)
		return nil
	}); err != nil {
		return nil, err
	}
	return taken, nil
}

func (s *snapshot) Get(keys ...string) (values [][]byte, err error) {
	err = s.reading(func() error {
		previous := store.EndKey
		values, err = s.moment.get(keys, func(key string) ([]byte, error) {
			s.moveTo(key, previous < key)
			if previous = key; s.records.Valid() {
				if item := s.records.Item(); string(item.Key()) == key && !item.IsDeletedOrExpired() {
					return unseal(key, item)
				}
			}
			return nil, nil
		})
		return err
	})
	return values, err
}

// moveTo steps to a key that is near, since a seek searches every level.
func (s *snapshot) moveTo(key string, forward bool) {
	const near = 24
	for steps := 0; forward && steps < near; steps++ {
		if !s.records.Valid() || string(s.records.Item().Key()) >= key {
			return
		}
		s.records.Next()
	}
	s.records.Seek([]byte(key))
}

func (s *snapshot) reading(read func() error) error {
	return s.store.using(func() error {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.records == nil {
			return store.ErrClosed
		}
		return read()
	})
}

func (s *snapshot) Scan(from, to string, limit int) ([]store.Pair, error) {
	return s.ScanBytes(from, to, limit, math.MaxInt)
}

func (s *snapshot) ScanBytes(from, to string, limit, maxBytes int) (pairs []store.Pair, err error) {
	err = s.reading(func() error {
		if to != s.to || from < s.from {
			s.newer, s.from, s.to = s.moment.between(from, to), from, to
		}
		passed, _ := slices.BinarySearchFunc(s.newer, from, func(w store.Write, key string) int { return strings.Compare(w.Key, key) })
		pairs, err = scan(s.newer[passed:], s.records, from, to, limit, maxBytes)
		return err
	})
	return pairs, err
}

func (s *snapshot) Close() {
	_ = s.store.using(func() error { // a closed store has released it
		s.release()
		return nil
	})
}

func (s *snapshot) release() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.records != nil {
		s.records.Close()
		s.txn.Discard()
		s.records = nil
		s.store.snapshots.Delete(s)
	}
}
