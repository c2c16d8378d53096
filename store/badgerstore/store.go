// Package badgerstore is the store on Badger, with a journal in front for speed, and
// a guard for each way in which Badger can lose data. docs/storage.md explains both.
package badgerstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/gofrs/flock"

	"github.com/halfway/halfway/store"
)

const (
	// memTableBytes is part of the format: Badger cannot replay a log into a smaller one.
	memTableBytes = 32 << 20
	// Values from this size go to the value log. With the longest keys, maxWrites
	// of the others just fit in one transaction, which is 15% of a memtable.
	valueThreshold = 256
	maxWrites      = 8000
	valueLogBytes  = 64 << 20
	tableBytes     = 2 << 20
	baseLevelBytes = 256 << 20
	levelZeroLimit = 10

	lockFile = "halfway.lock"
)

// ErrLocked means that another process has the directory open.
var ErrLocked = errors.New("is in use by another gateway: stop that one, or pick another directory with --data")

// Store is a store.Store in one directory.
type Store struct {
	dir     string
	db      *badger.DB
	lock    *flock.Flock
	log     *logger
	witness *witness
	// Unwitnessed reports that data was found without the file that vouches for
	// it, so its latest commits may be missing.
	Unwitnessed bool

	timeline timeline
	files    atomic.Pointer[census]

	applying sync.Mutex // taken before committing
	journal  *journal

	committing sync.Mutex
	heldBatch  uint64 // the number of the last batch that Badger holds
	garbage    garbage
	arena      []byte
	entries    []badger.Entry

	open      sync.RWMutex // held for reading by whatever uses db
	closed    bool
	snapshots sync.Map

	stopTending context.CancelFunc
	tending     sync.WaitGroup
}

func badgerOptions(dir string, log badger.Logger) badger.Options {
	return badger.DefaultOptions(dir).WithLogger(log).WithMetricsEnabled(false).
		WithSyncWrites(syncWrites).WithDetectConflicts(false).
		WithMemTableSize(memTableBytes).WithNumMemtables(2).WithNumCompactors(2).
		WithNumLevelZeroTables(levelZeroLimit).WithNumLevelZeroTablesStall(2 * levelZeroLimit).
		WithValueThreshold(valueThreshold).WithValueLogFileSize(valueLogBytes).
		WithBaseTableSize(tableBytes).WithBaseLevelSize(baseLevelBytes).
		// Otherwise a value with a damaged length leaves its file locked for good.
		WithVerifyValueChecksum(true).
		// Uncompressed tables are read in place from the page cache, and need no cache of ours.
		WithCompression(options.None).WithBlockCacheSize(0)
}

// Open opens or creates a store, and refuses one that is damaged or has no room.
func Open(dir string, log *slog.Logger) (_ *Store, err error) {
	if err := cmp.Or(checkFileSizeLimit(), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, lockFile)), log: &logger{log: log}}
	s.timeline.filling, s.timeline.readers = newLayer(0), map[uint64]int{}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s %w", dir, ErrLocked)
	}
	trusted := trustedUntil(dir)
	if err := s.load(trusted); err != nil {
		_, _ = distrust(dir), s.Close()
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	var ctx context.Context
	ctx, s.stopTending = context.WithCancel(context.Background())
	s.tending.Go(func() { s.watch(ctx) })
	s.tending.Go(func() { s.scrubOften(ctx, !trusted.IsZero()) })
	s.tending.Go(func() { newReclaimer(s).run(ctx) })
	return s, nil
}

func (s *Store) load(trusted time.Time) error {
	if err := s.countFiles(); err != nil {
		return err
	}
	if err := s.checkReserve(); err != nil {
		return err
	}
	flushed, err := verifyTables(s.dir, trusted)
	if err != nil {
		return err
	}
	if err := removeStaleLogs(s.dir, flushed); err != nil {
		return err
	}
	if s.witness, err = openWitness(s.dir); err != nil {
		return err
	}
	if err := verifyNewestValues(s.dir, s.witness.commit); err != nil {
		return err
	}
	if s.journal, err = openJournal(s.dir); err != nil {
		return err
	}
	if s.db, err = badger.OpenManaged(badgerOptions(s.dir, s.log)); err != nil {
		s.db = nil // half open, it cannot be closed
		if _, ofTheSystem := errors.AsType[*os.PathError](err); !ofTheSystem {
			err = fmt.Errorf("%w: %.300s", store.ErrCorrupt, firstLine(err.Error()))
		}
		return err
	}
	return cmp.Or(s.replay(flushed), s.log.failure(), s.countFiles())
}

// MaxWrites implements store.Store.
func (s *Store) MaxWrites() int { return maxWrites }

// Close implements store.Store.
func (s *Store) Close() (err error) {
	s.log.awaited.Add(1)
	if s.stopTending != nil {
		s.stopTending()
	}
	s.tending.Wait()
	s.open.Lock()
	defer s.open.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	for open := range s.snapshots.Range {
		open.(*snapshot).release()
	}
	drained := s.stopTending != nil && s.drain() == nil // else the journal is replayed at the next start
	// Closing writes a table through a mapped file, which on a full disk is a
	// SIGBUS. Left open, the store is as after a crash, and has lost nothing.
	if free, _, _ := freeSpace(s.dir); s.db != nil && free > 2*memTableBytes {
		err = s.db.Close()
	}
	if s.stopTending != nil {
		s.noteHealth()
	}
	if drained && err == nil {
		err = s.journal.empty()
	}
	if s.journal != nil {
		err = cmp.Or(err, s.journal.close())
	}
	if s.witness != nil {
		err = cmp.Or(err, s.witness.close())
	}
	return cmp.Or(err, s.lock.Unlock())
}
