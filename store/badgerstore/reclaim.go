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

const (
	// Deletes are pushed out of the memtable after idleAfter without a write, or after flushAfter.
	idleAfter  = 2 * time.Second
	flushAfter = 2 * time.Minute
	// With tightBytes of free space or less, any garbage is worth holding up requests.
	tightBytes = 2 << 30
	// Reclaiming rests for this many times as long as it compacted.
	restFactor   = 4
	shortestRest = 2 * time.Second
)

// Padding must not start with flushKey, or DropPrefix would rewrite a table of the
// last level alone.
const flushKey, paddingKey = "\x00flush", "\x00padding"

// urgency is how far reclaiming goes to have deletes meet their values.
type urgency int

const (
	patient urgency = iota // it waits for the memtable to fill
	overdue                // it fills the memtable
	idle                   // and takes on a tree of any size
	tight                  // it stops all reads and writes
)

type reclaimer struct {
	collector
	owed    garbage // what the next compaction is for; zero until there is enough
	freedAt uint64  // the batch before which the collector was last freed by a compaction

	seen           uint64
	seenAt, owedAt time.Time
}

func newReclaimer(s *Store) *reclaimer {
	return &reclaimer{collector: collector{Store: s}, seenAt: time.Now()}
}

func (r *reclaimer) run(ctx context.Context) {
	for rest := shortestRest; r.log.failure() == nil; {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return
		}
		compacted, err := r.pass(ctx, r.urgency())
		if rest = max(shortestRest, restFactor*compacted); err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrFull) {
			r.log.log.Error("disk space was not reclaimed", "error", err)
			rest = time.Minute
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
	case time.Since(r.seenAt) >= idleAfter:
		return idle
	case r.owed.bytes > 0 && time.Since(r.owedAt) >= flushAfter:
		return overdue
	}
	return patient
}

// pass returns how long it spent compacting.
func (r *reclaimer) pass(ctx context.Context, need urgency) (took time.Duration, err error) {
	if need >= idle {
		if err := r.drain(); err != nil {
			return 0, err
		}
	}
	stuck, fault := r.collect(ctx)
	r.committing.Lock()
	now, tableBytes := r.garbage, r.files.Load().tableBytes
	r.committing.Unlock()
	if r.owed.bytes == 0 && now.bytes > 0 && (need == tight || now.worthCompacting(tableBytes)) {
		r.owed, r.owedAt = now, time.Now()
	}
	if need != patient && r.owed.bytes > 0 {
		r.owed = now
	}
	// What hides a value may be a write that was not weighed. Once is enough until there is another.
	if commit, batch := r.timeline.latest(); stuck && need >= idle && r.freedAt != batch+1 {
		r.owed.deletedAt, r.freedAt = commit, batch+1
	} else if r.owed.bytes == 0 || need < idle && tableBytes > baseLevelBytes { // writes would overtake it
		return 0, fault
	}
	if flushed, err := r.flushOwed(ctx, need); !flushed {
		return 0, cmp.Or(err, fault)
	}
	started := time.Now()
	err = r.flatten(ctx)
	if took = time.Since(started); errors.Is(err, errInterrupted) {
		if ctx.Err() != nil || tableBytes > baseLevelBytes { // a small tree is done in the first round
			return took, nil
		}
	} else if err != nil {
		return took, err
	}
	r.committing.Lock()
	r.garbage.bytes -= r.owed.bytes
	r.committing.Unlock()
	r.owed, r.waiting = garbage{}, attempt{}
	_, err = r.collect(ctx)
	return took, err
}

// flushOwed reports whether the owed deletes, and the collector's copies, have left the memtables.
func (r *reclaimer) flushOwed(ctx context.Context, need urgency) (flushed bool, err error) {
	switch err = r.checkReserve(); {
	case err != nil, r.flushed() >= max(r.owed.deletedAt, r.copied+1) && r.hasLowerLevels():
	case need == patient:
		return false, nil
	case need == tight || !r.hasLowerLevels(): // Flatten leaves a tree of one level alone
		err = r.flush()
	default:
		err = r.fillMemtable(ctx)
	}
	return err == nil, err
}

// flatten compacts every table into the last level, a round at a time. While writes
// bring new tables it would never end, so then Badger's own compactions take over.
func (r *reclaimer) flatten(ctx context.Context) error {
	rounds := 0
	return r.log.interruptible(func() error { return r.db.Flatten(1) }, func(format string, _ []any) bool {
		if format != "Attempting to compact with %+v\n" {
			return false
		}
		rounds++
		return ctx.Err() != nil || rounds > 1 && r.db.Levels()[0].NumTables > 0
	})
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
	if err := r.commitWitnessed(numbered{writes: []store.Write{{Key: flushKey, Value: []byte{1}}}}); err != nil {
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
		padding[i] = store.Write{Key: paddingKey + strconv.Itoa(i), Value: make([]byte, size)}
	}
	err := r.commitNow(numbered{writes: padding}) // so that a commit follows the collector's copies
	through, _ := r.timeline.latest()
	next := filepath.Join(r.dir, fmt.Sprintf(writeAheadLayout, newestLogID(r.dir, writeAheadLayout)+1))
	for range memTableBytes/(writes*size) + 1 {
		if _, missing := os.Stat(next); missing == nil || err != nil || ctx.Err() != nil {
			break
		}
		time.Sleep(time.Millisecond)
		err = r.commitNow(numbered{writes: padding})
	}
	for ; err == nil && r.flushed() < through; err = cmp.Or(ctx.Err(), r.log.failure()) {
		time.Sleep(20 * time.Millisecond)
	}
	return err
}
