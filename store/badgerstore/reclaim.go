package badgerstore

import (
	"context"
	"errors"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/halfway/halfway/store"
)

// Badger frees a deleted value only after a compaction has met it, and only
// writes cause compactions. So the store forces them, then collects the value log.
//
// The collector copies forward every version that the tree still has, even one
// that a tombstone hides. If that tombstone is then compacted away ahead of the
// copy, the deleted value is back. So it runs only while every pending tombstone
// is in a memtable or in level 0, from where it sinks together with the copies.

const (
	// idleAfter, without a write, a forced flush delays nobody.
	idleAfter = 2 * time.Second
	// flushAfter, deletes are flushed even though that holds up requests for a moment.
	flushAfter = 2 * time.Minute
	// tightBytes of free space or less make that moment worth it at once.
	tightBytes = 2 << 30
	// Reclaiming rests for this many times as long as it compacted.
	restFactor   = 10
	shortestRest = 2 * time.Second
	// garbageRatio is how much of a value-log file must be garbage for it to be rewritten.
	garbageRatio = 0.5
	// More than fewDeletes in one batch are worth reclaiming, whatever their size.
	fewDeletes = 16
)

var flushKey = "\x00flush"

// holdsLargeValue tells the deletes that free space from the few small ones that
// nearly every batch has.
func holdsLargeValue(txn *badger.Txn, key []byte) bool {
	item, err := txn.Get(key)
	return err == nil && item.ValueSize() >= valueThreshold
}

// reclaimer is the progress of reclaiming, in commit numbers.
type reclaimer struct {
	*Store
	settled uint64 // deletes up to here have met their values
	copied  uint64 // the collector's latest copies are no later than this

	seen                uint64
	seenAt, unflushedAt time.Time
}

func (s *Store) reclaimSpace(ctx context.Context) {
	r := &reclaimer{Store: s, seenAt: time.Now(), unflushedAt: time.Now()}
	scrubs := time.Tick(scrubEvery)
	for rest := shortestRest; s.log.failure() == nil; {
		select {
		case <-time.After(rest):
			compacted, err := r.pass(ctx, r.flushIsDue())
			if rest = max(shortestRest, restFactor*compacted); err != nil && !errors.Is(err, store.ErrFull) {
				s.log.log.Error("disk space was not reclaimed", "error", err)
				rest = time.Minute
			}
		case <-scrubs:
			if err := s.log.fail(s.scrub(func() bool { return ctx.Err() != nil })); err != nil {
				s.log.log.Error("the store has failed", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (r *reclaimer) lastDelete() uint64 {
	r.writing.Lock()
	defer r.writing.Unlock()
	return r.deletedAt
}

func (r *reclaimer) flushIsDue() bool {
	if newest := r.versions.durable(); newest != r.seen {
		r.seen, r.seenAt = newest, time.Now()
	}
	if r.lastDelete() <= r.settled {
		r.unflushedAt = time.Now()
	}
	free, _, _ := freeSpace(r.dir)
	return time.Since(r.seenAt) >= idleAfter || time.Since(r.unflushedAt) >= flushAfter || free < tightBytes
}

// flushed is the latest commit that has left the memtables.
func (r *reclaimer) flushed() (newest uint64) {
	for _, table := range r.db.Tables() {
		newest = max(newest, table.MaxVersion)
	}
	return newest
}

// pass returns how long it spent compacting.
func (r *reclaimer) pass(ctx context.Context, force bool) (time.Duration, error) {
	started, deleted := time.Now(), r.lastDelete()
	if deleted <= r.settled {
		return 0, r.collect(ctx)
	}
	if err := r.checkReserve(); err != nil {
		return 0, err
	}
	if force && r.flushed() < max(deleted, r.copied+1) {
		if err := r.flush(); err != nil {
			return 0, err
		}
	}
	flushed := r.flushed()
	if flushed <= max(r.settled, r.copied) {
		return 0, nil
	}
	if err := r.db.Flatten(1); err != nil {
		return time.Since(started), err
	}
	if r.levelZeroOnly() && force { // Flatten leaves a tree of one level alone
		if err := r.flush(); err != nil {
			return 0, err
		}
	}
	if !r.levelZeroOnly() {
		r.settled, r.unflushedAt = flushed, time.Now()
	}
	return time.Since(started), r.collect(ctx)
}

func (r *reclaimer) levelZeroOnly() bool {
	for _, level := range r.db.Levels()[1:] {
		if level.NumTables > 0 {
			return false
		}
	}
	return r.db.Levels()[0].NumTables > 0
}

// flush empties the memtables and level 0. DropPrefix is the one call that does,
// provided that there is a key to drop. It fails any commit that runs beside it.
func (r *reclaimer) flush() error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := r.commit([]store.Write{{Key: flushKey, Value: []byte{1}}}, 0); err != nil {
		return r.log.fail(err)
	}
	return r.log.fail(r.db.DropPrefix([]byte(flushKey)))
}

func (r *reclaimer) collect(ctx context.Context) error {
	for ctx.Err() == nil && r.safeToCollect() && r.checkRoom(0) == nil {
		if found, err := nextToCollect(r.dir); !found {
			return err
		}
		err := r.db.RunValueLogGC(garbageRatio)
		if errors.Is(err, badger.ErrNoRewrite) {
			break
		}
		if r.copied = r.versions.durable(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reclaimer) safeToCollect() bool {
	levels := r.db.Levels()
	for _, level := range levels[1 : len(levels)-1] {
		if level.NumTables > 0 {
			return false
		}
	}
	// Two memtables may be on their way, and the copies' own must join them before the limit.
	return levels[0].NumTables <= levelZeroLimit-4
}
