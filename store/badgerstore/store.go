// Package badgerstore keeps a store in one directory. The engine's data goes to
// Badger, in one small database for each segment. Those are written once, never
// compacted, and removed whole. docs/architecture.md gives the reasons.
package badgerstore

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/halfway/halfway/store/engine"
)

// The names in a store's directory, besides FormatFile.
const (
	LockFile    = "halfway.lock"
	SegmentsDir = "segments"
	JournalDir  = "journal"
	WitnessFile = "last-batch"
)

// ErrLocked means that another process has the directory open.
var ErrLocked = errors.New("is in use by another gateway: stop that one, or pick another directory with --data")

// Store is a store.Store in one directory.
type Store struct {
	*engine.Engine
	// Unwitnessed reports that there was data but no WitnessFile, so
	// nothing shows whether the latest batches are missing.
	Unwitnessed bool

	volume *volume
	lock   *flock.Flock
}

// Lock creates a directory if need be, and takes it for this process.
func Lock(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, LockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s %w", dir, ErrLocked)
	}
	return lock, nil
}

// Open opens or creates a store, and refuses one that is damaged or has no room.
func Open(dir string, log *slog.Logger) (*Store, error) {
	return open(dir, engine.Options{Log: log, SegmentBytes: segmentBytes})
}

func open(dir string, options engine.Options) (_ *Store, err error) {
	s := &Store{}
	if s.lock, err = Lock(dir); err != nil {
		return nil, err
	}
	if s.volume, err = openVolume(dir, options.Log); err == nil {
		s.Unwitnessed = s.volume.witness.missing && len(s.volume.recovered) > 0
		s.Engine, err = engine.Open(s.volume, options)
	}
	if err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	return s, nil
}

// OpenExisting is Open for a tool that inspects a store: it creates none.
func OpenExisting(dir string, log *slog.Logger) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, JournalDir)); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(dir, FormatFile)); err != nil {
			return nil, fmt.Errorf("%s holds no gateway's data: give the directory that --data named", dir)
		}
	}
	return Open(dir, log)
}

// Close implements store.Store.
func (s *Store) Close() (err error) {
	if s.Engine != nil {
		err = s.Engine.Close()
	}
	if s.volume != nil {
		err = cmp.Or(err, s.volume.close())
	}
	return cmp.Or(err, s.lock.Unlock())
}
