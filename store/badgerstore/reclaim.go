package badgerstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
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
	// Deletes are pushed out of the memtable after idleAfter without a write, or after flushAfter.
	idleAfter  = 2 * time.Second
	flushAfter = 2 * time.Minute
	// With tightBytes of free space or less, any garbage is worth holding up requests.
	tightBytes = 2 << 30
	// Reclaiming rests for this many times as long as it compacted.
	restFactor   = 4
	shortestRest = 2 * time.Second
	// garbageRatio is how much of a value-log file must be garbage for it to be rewritten.
	garbageRatio = 0.5
)

var flushKey = "\x00flush"

// urgency is how far reclaiming goes to get deletes out of the memtable.
type urgency int

const (
	patient urgency = iota // it waits for the memtable to fill
	overdue                // it fills the memtable
	tight                  // it stops all reads and writes
)

type reclaimer struct {
	*Store
	owed   garbage // what the next compaction is for; zero until there is enough
	copied uint64  // the collector's latest copies are no later than this commit

	seen           uint64
	seenAt, owedAt time.Time
}

func (s *Store) reclaimSpace(ctx context.Context) {
	r := &reclaimer{Store: s, seenAt: time.Now()}
	for rest := shortestRest; s.log.failure() == nil; {
		select {
		case <-time.After(rest):
			compacted, err := r.pass(ctx, r.urgency())
			if rest = max(shortestRest, restFactor*compacted); err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrFull) {
				s.log.log.Error("disk space was not reclaimed", "error", err)
				rest = time.Minute
			}
		case <-time.After(s.checkup.untilDue()):
			if err := s.log.fail(s.scrub(ctx)); err != nil {
				s.log.log.Error("the store has failed", "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (r *reclaimer) urgency() urgency {
	if _, newest := r.timeline.latest(); newest != r.seen {
		r.seen, r.seenAt = newest, time.Now()
	}
	switch free, _, _ := freeSpace(r.dir); {
	case free < tightBytes:
		return tight
	case time.Since(r.seenAt) >= idleAfter || r.owed.bytes > 0 && time.Since(r.owedAt) >= flushAfter:
		return overdue
	}
	return patient
}

// pass returns how long it spent compacting.
func (r *reclaimer) pass(ctx context.Context, need urgency) (time.Duration, error) {
	if need != patient {
		if err := r.drain(); err != nil {
			return 0, err
		}
	}
	r.committing.Lock()
	now := r.garbage
	r.committing.Unlock()
	if r.owed.bytes == 0 && now.bytes > 0 && (need == tight || now.worthCompacting(r.files.Load().tableBytes)) {
		r.owed, r.owedAt = now, time.Now()
	}
	if r.owed.bytes == 0 {
		return 0, r.collect(ctx)
	}
	if need != patient {
		r.owed = now
	}
	started := time.Now()
	if err := r.checkReserve(); err != nil {
		return 0, err
	}
	if met, err := r.compact(ctx, need); !met {
		return 0, err
	}
	r.committing.Lock()
	r.garbage.bytes -= r.owed.bytes
	r.committing.Unlock()
	r.owed = garbage{}
	return time.Since(started), r.collect(ctx)
}

// compact reports whether the owed deletes have met their values.
func (r *reclaimer) compact(ctx context.Context, need urgency) (met bool, err error) {
	switch {
	case r.flushed() >= max(r.owed.deletedAt, r.copied+1) && r.hasLowerLevels():
	case need == patient:
		return false, nil
	case need == tight || !r.hasLowerLevels(): // Flatten leaves a tree of one level alone
		err = r.flush()
	default:
		err = r.fillMemtable(ctx)
	}
	if err == nil {
		err = r.db.Flatten(1)
	}
	return err == nil, err
}

// flushed is the latest commit that has left the memtables.
func (r *reclaimer) flushed() (newest uint64) {
	for _, table := range r.db.Tables() {
		newest = max(newest, table.MaxVersion)
	}
	return newest
}

func (r *reclaimer) hasLowerLevels() bool {
	return slices.ContainsFunc(r.db.Levels()[1:], func(level badger.LevelInfo) bool { return level.NumTables > 0 })
}

// flush empties the memtables and level 0. DropPrefix is the one call that does,
// provided that there is a key to drop. It fails any commit that runs beside it.
func (r *reclaimer) flush() error {
	r.committing.Lock()
	defer r.committing.Unlock()
	r.log.awaited.Add(1)
	defer r.log.awaited.Add(-1)
	if err := r.commitWitnessed(journaled{writes: []store.Write{{Key: flushKey, Value: []byte{1}}}}); err != nil {
		return err
	}
	return r.log.fail(r.db.DropPrefix([]byte(flushKey)))
}

// fillMemtable has Badger flush by itself, which holds nobody up. It writes
// padding, in small commits between the others, until there is a new log.
func (r *reclaimer) fillMemtable(ctx context.Context) error {
	const writes, size = 256, valueThreshold - 1 - store.SealBytes
	padding := make([]store.Write, writes)
	for i := range padding {
		padding[i] = store.Write{Key: flushKey + strconv.Itoa(i), Value: make([]byte, size)}
	}
	err := r.commitNow(journaled{writes: padding}) // so that a commit follows the collector's copies
	through, _ := r.timeline.latest()
	next := filepath.Join(r.dir, fmt.Sprintf(writeAheadLayout, newestLogID(r.dir, writeAheadLayout)+1))
	for range memTableBytes/(writes*size) + 1 {
		if _, missing := os.Stat(next); missing == nil || err != nil || ctx.Err() != nil {
			break
		}
		time.Sleep(time.Millisecond)
		err = r.commitNow(journaled{writes: padding})
	}
	for ; err == nil && r.flushed() < through; err = cmp.Or(ctx.Err(), r.log.failure()) {
		time.Sleep(20 * time.Millisecond)
	}
	return err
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
		if r.copied, _ = r.timeline.latest(); err != nil {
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
