package badgerstore

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/dgraph-io/badger/v4"

	"github.com/halfway/halfway/store"
)

// versions knows which commits are being read, so that compaction can drop all older ones.
type versions struct {
	mutex   sync.Mutex
	newest  uint64
	readers map[uint64]int
}

func (v *versions) durable() uint64 {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return v.newest
}

func (v *versions) advance(version uint64) (oldestRead uint64) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.newest, oldestRead = version, version
	for read := range v.readers {
		oldestRead = min(oldestRead, read)
	}
	return oldestRead
}

func (v *versions) hold() uint64 {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.readers == nil {
		v.readers = map[uint64]int{}
	}
	v.readers[v.newest]++
	return v.newest
}

func (v *versions) release(version uint64) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.readers[version]--; v.readers[version] == 0 {
		delete(v.readers, version)
	}
}

// using runs a read while the store is open. Badger panics on some kinds of damage.
func (s *Store) using(read func() error) (err error) {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.closed {
		return store.ErrClosed
	}
	defer damageOnPanic(&err)
	return read()
}

func damageOnPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %.200s", store.ErrCorrupt, firstLine(fmt.Sprint(cause)))
	}
}

// view reads at the latest durable commit. In managed mode that waits for no write.
func (s *Store) view(read func(*badger.Txn) error) error {
	return s.using(func() error {
		version := s.versions.hold()
		defer s.versions.release(version)
		txn := s.db.NewTransactionAt(version, false)
		return read(txn)
	})
}

// Get implements store.Reader.
func (s *Store) Get(keys ...string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	err := s.view(func(txn *badger.Txn) (err error) {
		defer txn.Discard()
		for i := 0; i < len(keys) && err == nil; i++ {
			// The value log's collector may have moved the value between finding and reading it.
			if values[i], err = get(txn, keys[i]); err != nil {
				values[i], err = get(txn, keys[i])
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

func get(txn *badger.Txn, key string) ([]byte, error) {
	if !store.ValidKey(key) {
		return nil, nil
	}
	item, err := txn.Get([]byte(key))
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return unseal(key, item)
}

// unseal also catches a failed read of the value log, which gives an empty value and no error.
func unseal(key string, item *badger.Item) ([]byte, error) {
	sealed, err := item.ValueCopy(nil)
	if err != nil {
		return nil, err
	}
	return store.Unseal(key, sealed)
}

// Scan implements store.Reader.
func (s *Store) Scan(from, to string, limit int) (pairs []store.Pair, err error) {
	err = s.view(func(txn *badger.Txn) error {
		defer txn.Discard()
		records := newIterator(txn)
		defer records.Close()
		pairs, err = scan(records, from, to, limit, math.MaxInt)
		return err
	})
	return pairs, err
}

// newIterator shows tombstones and old versions. Otherwise Badger would walk
// through all of them in search of a live key, far past the end of the range.
func newIterator(txn *badger.Txn) *badger.Iterator {
	return txn.NewIterator(badger.IteratorOptions{AllVersions: true})
}

func scan(records *badger.Iterator, from, to string, limit, maxBytes int) (pairs []store.Pair, err error) {
	const seekAfter = 8 // old versions; a key that every batch rewrites has thousands
	var last []byte
	olderVersions := 0
	for records.Seek([]byte(max(from, store.FirstKey))); records.Valid() && len(pairs) < limit && maxBytes >= 0; {
		item := records.Item()
		switch key := item.Key(); {
		case string(key) >= to:
			return pairs, nil
		case string(key) == string(last):
			if olderVersions++; olderVersions == seekAfter {
				records.Seek(append(last, 0))
				continue
			}
		default:
			if last, olderVersions = append(last[:0], key...), 0; !item.IsDeletedOrExpired() {
				pair := store.Pair{Key: string(key)}
				if pair.Value, err = unseal(pair.Key, item); err != nil {
					return nil, err
				}
				pairs, maxBytes = append(pairs, pair), maxBytes-len(pair.Value)
			}
		}
		records.Next()
	}
	return pairs, nil
}

// snapshot is an open iterator, which keeps its files alive. Holding compaction
// back instead would leave deleted values where reclaiming could revive them.
type snapshot struct {
	store   *Store
	mutex   sync.Mutex
	txn     *badger.Txn
	records *badger.Iterator
}

// Snapshot implements store.Store.
func (s *Store) Snapshot() (store.Snapshot, error) {
	taken := &snapshot{store: s}
	if err := s.view(func(txn *badger.Txn) error {
		taken.txn, taken.records = txn, newIterator(txn)
		s.snapshots.Store(taken, nil)
		return nil
	}); err != nil {
		return nil, err
	}
	return taken, nil
}

func (s *snapshot) Get(keys ...string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	err := s.reading(func() (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			s.moveTo(keys[i], i > 0 && keys[i-1] < keys[i])
			if store.ValidKey(keys[i]) && s.records.Valid() {
				if item := s.records.Item(); string(item.Key()) == keys[i] && !item.IsDeletedOrExpired() {
					values[i], err = unseal(keys[i], item)
				}
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return values, nil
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
		pairs, err = scan(s.records, from, to, limit, maxBytes)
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
