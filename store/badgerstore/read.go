package badgerstore

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"github.com/halfway/halfway/store"
)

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

// view reads what is durable now. In managed mode that waits for no write.
func (s *Store) view(read func(*moment, *badger.Txn) error) error {
	return s.using(func() error {
		now := s.timeline.hold()
		defer now.release()
		return read(now, s.db.NewTransactionAt(now.commit, false))
	})
}

// Get implements store.Reader.
func (s *Store) Get(keys ...string) (values [][]byte, err error) {
	err = s.view(func(now *moment, txn *badger.Txn) error {
		defer txn.Discard()
		values, err = now.get(keys, func(key string) ([]byte, error) {
			if value, err := get(txn, key); err == nil {
				return value, nil
			}
			return get(txn, key) // the value log's collector may have moved it between finding and reading
		})
		return err
	})
	return values, err
}

func get(txn *badger.Txn, key string) ([]byte, error) {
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
	err = s.view(func(now *moment, txn *badger.Txn) error {
		defer txn.Discard()
		records := newIterator(txn)
		defer records.Close()
		pairs, err = scan(now.between(from, to), records, from, to, limit, math.MaxInt)
		return err
	})
	return pairs, err
}

// newIterator shows tombstones and old versions. Otherwise Badger would walk
// through all of them in search of a live key, far past the end of the range.
func newIterator(txn *badger.Txn) *badger.Iterator {
	return txn.NewIterator(badger.IteratorOptions{AllVersions: true})
}

// liveItems stops the iterator at the latest version of each key that is not deleted.
func liveItems(records *badger.Iterator, from, to string) iter.Seq[*badger.Item] {
	const seekAfter = 8 // old versions; a key that every commit rewrites has hundreds
	return func(yield func(*badger.Item) bool) {
		var last []byte
		olderVersions := 0
		for records.Seek([]byte(max(from, store.FirstKey))); records.Valid(); {
			item := records.Item()
			switch key := item.Key(); {
			case string(key) >= to:
				return
			case string(key) == string(last):
				if olderVersions++; olderVersions == seekAfter {
					records.Seek(append(last, 0))
					continue
				}
			default:
				if last, olderVersions = append(last[:0], key...), 0; !item.IsDeletedOrExpired() && !yield(item) {
					return
				}
			}
			records.Next()
		}
	}
}

// scan merges Badger's records with the newer writes in the same range.
func scan(newer []store.Write, records *badger.Iterator, from, to string, limit, maxBytes int) (pairs []store.Pair, err error) {
	wanted := func() bool { return len(pairs) < limit && maxBytes >= 0 }
	take := func(key string, value []byte) {
		if value != nil {
			pairs, maxBytes = append(pairs, store.Pair{Key: key, Value: value}), maxBytes-len(value)
		}
	}
	takeNewer := func(through string) (replaces bool) {
		for ; len(newer) > 0 && newer[0].Key <= through && wanted(); newer = newer[1:] {
			take(newer[0].Key, slices.Clone(newer[0].Value))
			replaces = newer[0].Key == through
		}
		return replaces
	}
	for item := range liveItems(records, from, to) {
		if key := string(item.Key()); !takeNewer(key) && wanted() {
			value, err := unseal(key, item)
			if err != nil {
				return nil, err
			}
			take(key, value)
		}
		if !wanted() {
			break
		}
	}
	takeNewer(to)
	return pairs, nil
}
