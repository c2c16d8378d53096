package gateway

import (
	"syscall"

	"github.com/dgraph-io/badger/v4"

	"github.com/halfway/halfway/store"
)

// plainStore is Badger with synced writes and no further guards.
type plainStore struct{ db *badger.DB }

type plainView struct{ txn *badger.Txn }

func openPlain(dir string) (plainStore, error) {
	db, err := badger.Open(badger.DefaultOptions(dir).WithSyncWrites(true).WithLogger(nil).WithValueThreshold(512).WithDetectConflicts(false))
	return plainStore{db}, err
}

func (s plainStore) view() plainView                   { return plainView{s.db.NewTransaction(false)} }
func (s plainStore) Snapshot() (store.Snapshot, error) { return s.view(), nil }
func (s plainStore) MaxWrites() int                    { return 10000 }
func (s plainStore) Close() error                      { return s.db.Close() }
func (v plainView) Close()                             { v.txn.Discard() }

func (s plainStore) Get(keys ...string) ([][]byte, error) {
	v := s.view()
	defer v.Close()
	return v.Get(keys...)
}

func (s plainStore) Scan(from, to string, limit int) ([]store.Pair, error) {
	v := s.view()
	defer v.Close()
	return v.Scan(from, to, limit)
}

func (s plainStore) Apply(writes []store.Write) error {
	return s.db.Update(func(txn *badger.Txn) (err error) {
		for i := 0; i < len(writes) && err == nil; i++ {
			if w := writes[i]; w.Value == nil {
				err = txn.Delete([]byte(w.Key))
			} else {
				err = txn.Set([]byte(w.Key), w.Value)
			}
		}
		return err
	})
}

func (v plainView) Get(keys ...string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	for i, key := range keys {
		item, err := v.txn.Get([]byte(key))
		if err == nil {
			values[i], err = item.ValueCopy(nil)
		}
		if err != nil && err != badger.ErrKeyNotFound {
			return nil, err
		}
	}
	return values, nil
}

func (v plainView) Scan(from, to string, limit int) (pairs []store.Pair, err error) {
	it := v.txn.NewIterator(badger.IteratorOptions{})
	defer it.Close()
	for it.Seek([]byte(from)); err == nil && it.Valid() && len(pairs) < limit && string(it.Item().Key()) < to; it.Next() {
		pair := store.Pair{Key: string(it.Item().Key())}
		pair.Value, err = it.Item().ValueCopy(nil)
		pairs = append(pairs, pair)
	}
	return pairs, err
}

func (s plainStore) Descriptors() int { return 64 }

func (s plainStore) Space() (store.Space, error) {
	var fs syscall.Statfs_t
	err := syscall.Statfs(s.db.Opts().Dir, &fs)
	return store.Space{FreeBytes: int64(fs.Bavail) * fs.Bsize, FreeInodes: int64(fs.Ffree)}, err
}
