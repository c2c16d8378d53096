package badgerstore

import (
	"cmp"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"

	"github.com/halfway/halfway/store/durable"
)

// replay finds where Badger got to, holds that against the witness, and
// commits what only the journal has.
func (s *Store) replay(flushed uint64) (err error) {
	defer damageOnPanic(&err)
	newest, whole, err := s.readCommits(flushed)
	if err != nil {
		return err
	}
	runs, err := s.journal.read(s.heldBatch)
	if err != nil {
		return err
	}
	var layers []*layer
	through := s.heldBatch
	for _, run := range runs {
		replayed := newLayer(0)
		for _, batch := range run {
			if batch.number > through+1 {
				whole = false // what follows a gap would be half a history
				break
			}
			replayed.add(batch)
			through = max(through, batch.number)
		}
		if replayed.through != 0 {
			layers = append(layers, replayed)
		}
	}
	if err := s.witness.judge(newest, through, whole); err != nil {
		return err
	}
	s.Unwitnessed = s.witness.fresh && newest+through > 0
	s.advance(newest)
	for _, replayed := range layers {
		if err := s.commit(replayed.merged()); err != nil {
			return err
		}
	}
	if err := cmp.Or(os.RemoveAll(filepath.Join(s.dir, collectingFile)), durable.SyncDirectory(s.dir)); err != nil {
		return err
	}
	return s.journal.empty()
}

// readCommits finds the newest commit, and whether all those after a version are there.
func (s *Store) readCommits(flushed uint64) (newest uint64, whole bool, err error) {
	txn := s.db.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	versions := txn.NewKeyIterator(commitKey, badger.IteratorOptions{AllVersions: true})
	defer versions.Close()
	if versions.Rewind(); versions.Valid() {
		newest = versions.Item().Version()
		err = versions.Item().Value(func(value []byte) error {
			garbageBytes, size := binary.Uvarint(value)
			s.garbage = garbage{bytes: garbageBytes, deletedAt: newest}
			s.heldBatch, _ = binary.Uvarint(value[max(size, 0):])
			return nil
		})
	}
	var count uint64
	for ; versions.Valid() && versions.Item().Version() > flushed; versions.Next() {
		count++
	}
	return newest, flushed+count == newest, cmp.Or(err, s.log.failure())
}
