package badgerstore

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"github.com/halfway/halfway/store"
)

const (
	// A layer goes to Badger once it has dueWrites or dueBytes, and Badger is free.
	// At maxWrites or maxBytes, the next batch waits for that.
	dueWrites = 2000
	dueBytes  = 1 << 20
	maxBytes  = 8 << 20
	// A batch of directBytes is worth a commit of its own, and is not written twice.
	// It is also the most memory that a commit leaves to the next.
	directBytes = 4 << 20
)

// Every commit writes commitKey, so its versions number the commits. Its value
// is the bytes of garbage, and the number of the last batch that Badger holds.
var commitKey = []byte("\x00commit")

// Apply implements store.Store. Several writers may call it, and take turns.
func (s *Store) Apply(writes []store.Write) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.closed {
		return store.ErrClosed
	}
	s.applying.Lock()
	defer s.applying.Unlock()
	size := sizeOf(writes)
	if err := cmp.Or(s.log.failure(), store.CheckWrites(writes, maxWrites), s.checkRoom(int64(size))); err != nil {
		return s.log.fail(err)
	}
	_, last := s.timeline.latest()
	batch := numbered{last + 1, writes}
	if size >= directBytes {
		s.sink()
		return s.commitNow(batch)
	}
	if filling := s.timeline.filling; len(filling.latest)+len(writes) > maxWrites || filling.bytes+size > maxBytes {
		s.sink()
	}
	if err := s.log.failure(); err != nil {
		return err
	}
	if err := s.journal.append(batch); err != nil {
		return s.log.fail(err)
	}
	s.timeline.add(batch)
	if filling := s.timeline.filling; len(filling.writes) >= dueWrites || filling.bytes >= dueBytes {
		if s.committing.TryLock() {
			s.startSinking()
		}
	}
	return s.log.fail(s.witness.note(s.timeline.latest))
}

// sink hands the filling layer to Badger, once that is free. It needs applying held.
func (s *Store) sink() {
	s.committing.Lock()
	s.startSinking()
}

// startSinking unlocks committing when it is done. After a failure it does nothing,
// since the journal's other file may be all that holds its batches.
func (s *Store) startSinking() {
	if s.timeline.filling.through == 0 || s.log.failure() != nil {
		s.committing.Unlock()
		return
	}
	sinking := s.timeline.sink()
	s.journal.turn()
	go func() {
		defer s.committing.Unlock()
		if err := s.commitWitnessed(sinking.merged()); err != nil {
			s.log.report(err)
		}
	}()
}

// drain returns when Badger holds every batch so far.
func (s *Store) drain() error {
	s.applying.Lock()
	s.sink()
	s.applying.Unlock()
	s.committing.Lock()
	defer s.committing.Unlock()
	return s.log.failure()
}

// commitNow goes past the journal. The store's own writes have no number.
func (s *Store) commitNow(batch numbered) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	return s.commitWitnessed(batch)
}

func (s *Store) commitWitnessed(batch numbered) error {
	err := cmp.Or(s.log.failure(), s.checkRoom(int64(sizeOf(batch.writes))))
	if err == nil {
		err = s.commit(batch)
	}
	if err == nil && batch.number != 0 { // the store's own must not vouch for a loss
		err = s.witness.note(s.timeline.latest)
	}
	return s.log.fail(err)
}

// commit needs committing held.
func (s *Store) commit(batch numbered) (err error) {
	defer damageOnPanic(&err)
	last, _ := s.timeline.latest()
	txn, writes := s.db.NewTransactionAt(last, true), batch.writes
	defer txn.Discard()
	arena, entries := slices.Grow(s.arena[:0], sizeOf(writes)), slices.Grow(s.entries[:0], len(writes))[:len(writes)]
	defer clear(entries)
	if s.entries = entries; cap(arena) <= directBytes {
		s.arena = arena
	}
	for i, deletes := 0, 0; i < len(writes) && err == nil; i++ {
		arena = append(arena[len(arena):], writes[i].Key...)
		key := arena
		if writes[i].Value == nil {
			s.garbage.weigh(txn, key, deletes)
			deletes++
			err = txn.Delete(key)
			continue
		}
		arena = store.Seal(append(arena[len(arena):], writes[i].Value...), 0, writes[i].Key)
		entries[i] = badger.Entry{Key: key, Value: arena}
		err = txn.SetEntry(&entries[i])
	}
	s.heldBatch = max(s.heldBatch, batch.number)
	if err == nil {
		err = txn.Set(commitKey, binary.AppendUvarint(binary.AppendUvarint(nil, s.garbage.bytes), s.heldBatch))
	}
	if err == nil {
		err = txn.CommitAt(last+1, nil)
	}
	// Badger only logs a failed sync of the value log, and lets the commit succeed.
	if err = cmp.Or(err, s.log.failure()); err != nil {
		return err
	}
	s.advance(last + 1)
	return nil
}

func (s *Store) advance(commit uint64) { s.db.SetDiscardTs(s.timeline.advance(commit, s.heldBatch)) }
