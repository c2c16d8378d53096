// Package badgerstore is the store on Badger, with a guard for each way in which
// Badger can lose what it has acknowledged. docs/storage.md lists them.
package badgerstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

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
	levelZeroLimit = 5
	// keptArena is the most memory that one Apply leaves to the next.
	keptArena = 2 << 20

	lockFile = "halfway.lock"
)

// Every batch writes commitKey, so its versions number the commits.
var commitKey = []byte("\x00commit")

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

	writing   sync.Mutex
	arena     []byte
	entries   []badger.Entry
	deletedAt uint64 // the latest commit whose deletes are worth reclaiming

	written  chan struct{} // wakes preparePages
	versions versions
	files    atomic.Pointer[census]

	open      sync.RWMutex // held for reading by whatever uses db
	closed    bool
	snapshots sync.Map

	stopTending context.CancelFunc
	tending     sync.WaitGroup
}

func badgerOptions(dir string, log badger.Logger) badger.Options {
	return badger.DefaultOptions(dir).WithLogger(log).WithMetricsEnabled(false).
		WithSyncWrites(syncWrites).WithDetectConflicts(false).
		WithMemTableSize(memTableBytes).WithNumMemtables(2).WithNumCompactors(2).WithNumLevelZeroTables(levelZeroLimit).
		WithValueThreshold(valueThreshold).WithValueLogFileSize(valueLogBytes).
		WithBaseTableSize(tableBytes).WithBaseLevelSize(128 << 20).
		// Uncompressed tables are read in place from the page cache, and need no cache of ours.
		WithCompression(options.None).WithBlockCacheSize(0)
}

// Open opens or creates a store, and refuses one that is damaged or has no room.
func Open(dir string, log *slog.Logger) (_ *Store, err error) {
	if err := cmp.Or(checkFileSizeLimit(), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, lockFile)), log: &logger{log: log}, written: make(chan struct{}, 1)}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s %w", dir, ErrLocked)
	}
	if err := s.load(); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	var ctx context.Context
	ctx, s.stopTending = context.WithCancel(context.Background())
	s.tending.Go(func() { s.watch(ctx) })
	s.tending.Go(func() { s.preparePages(ctx) })
	s.tending.Go(func() { s.reclaimSpace(ctx) })
	return s, nil
}

func (s *Store) load() error {
	if err := s.countFiles(); err != nil {
		return err
	}
	if err := s.checkReserve(); err != nil {
		return err
	}
	flushed, err := verifyTables(s.dir)
	if err != nil {
		return err
	}
	if err := removeStaleLogs(s.dir, flushed); err != nil {
		return err
	}
	if s.witness, err = openWitness(s.dir); err != nil {
		return err
	}
	if err := verifyNewestValues(s.dir, s.witness.found); err != nil {
		return err
	}
	if s.db, err = badger.OpenManaged(badgerOptions(s.dir, s.log)); err != nil {
		s.db = nil // half open, it cannot be closed
		if _, ofTheSystem := errors.AsType[*os.PathError](err); !ofTheSystem {
			err = fmt.Errorf("%w: %.300s", store.ErrCorrupt, firstLine(err.Error()))
		}
		return err
	}
	newest, whole := s.commitsSince(flushed)
	if err := s.witness.judge(newest, whole); err != nil {
		return err
	}
	s.Unwitnessed = s.witness.fresh && newest > 0
	s.advance(newest)
	s.deletedAt = newest // deletes may have been waiting when it last stopped
	return cmp.Or(s.log.failure(), s.countFiles(), syncDirectory(s.dir))
}

// commitsSince finds the newest commit, and whether all those after a version are there.
func (s *Store) commitsSince(flushed uint64) (newest uint64, whole bool) {
	txn := s.db.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	versions := txn.NewKeyIterator(commitKey, badger.IteratorOptions{AllVersions: true})
	defer versions.Close()
	var count uint64
	for versions.Rewind(); versions.Valid(); versions.Next() {
		version := versions.Item().Version()
		if newest = max(newest, version); version <= flushed {
			break
		}
		count++
	}
	return newest, flushed+count == newest
}

// Apply implements store.Store. Several writers may call it, and take turns.
func (s *Store) Apply(writes []store.Write) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.closed {
		return store.ErrClosed
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.log.failure(); err != nil {
		return err
	}
	size := 0
	for _, write := range writes {
		size += len(write.Key) + len(write.Value) + store.SealBytes
	}
	err := cmp.Or(store.CheckWrites(writes, maxWrites), s.checkRoom(int64(size)))
	if err == nil {
		err = s.commit(writes, size)
	}
	if err == nil {
		err = s.witness.note(s.versions.durable())
	}
	return s.log.fail(err)
}

// commit needs the writing mutex held.
func (s *Store) commit(writes []store.Write, size int) error {
	version := s.versions.durable() + 1
	txn := s.db.NewTransactionAt(version-1, true)
	defer txn.Discard()
	arena, entries := slices.Grow(s.arena[:0], size), slices.Grow(s.entries[:0], len(writes))[:len(writes)]
	defer clear(entries)
	if s.entries = entries; cap(arena) <= keptArena {
		s.arena = arena
	}
	deletes, err := 0, txn.Set(commitKey, []byte{1})
	for i := 0; i < len(writes) && err == nil; i++ {
		arena = append(arena[len(arena):], writes[i].Key...)
		key := arena
		if writes[i].Value == nil {
			if deletes++; s.deletedAt != version && (deletes > fewDeletes || holdsLargeValue(txn, key)) {
				s.deletedAt = version
			}
			err = txn.Delete(key)
			continue
		}
		arena = store.AppendSealed(arena[len(arena):], writes[i].Key, writes[i].Value)
		entries[i] = badger.Entry{Key: key, Value: arena}
		err = txn.SetEntry(&entries[i])
	}
	if err == nil {
		err = txn.CommitAt(version, nil)
	}
	// Badger only logs a failed sync of the value log, and lets the commit succeed.
	if err = cmp.Or(err, s.log.failure()); err != nil {
		return err
	}
	s.advance(version)
	select {
	case s.written <- struct{}{}:
	default:
	}
	return nil
}

func (s *Store) advance(version uint64) { s.db.SetDiscardTs(s.versions.advance(version)) }

// MaxWrites implements store.Store.
func (s *Store) MaxWrites() int { return maxWrites }

// Close implements store.Store.
func (s *Store) Close() (err error) {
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
	if s.db != nil {
		// Closing writes a table through a mapped file, which on a full disk is a
		// SIGBUS. Left open, the store is as after a crash, and has lost nothing.
		if free, _, _ := freeSpace(s.dir); free > 2*memTableBytes {
			err = s.db.Close()
		}
	}
	if s.witness != nil {
		err = cmp.Or(err, s.witness.close())
	}
	return cmp.Or(err, s.lock.Unlock())
}
