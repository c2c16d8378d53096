package badgerstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/halfway/halfway/store"
)

const (
	// baseReserve holds a log to the end of its memtable, that memtable's table, and
	// what the value log's collector moves. A compaction needs room for its tables too.
	baseReserve       = 3 * memTableBytes
	largestCompaction = 768 << 20
	// spareFiles is what a flush and the compactions can create before they delete any.
	spareFiles = 64

	scrubEvery = 6 * time.Hour
)

// census is what the directory held at the last look.
type census struct {
	files                 int
	usedBytes, tableBytes int64
}

func (s *Store) countFiles() error {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	counted := &census{files: len(files)}
	for _, file := range files {
		info, err := file.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if counted.usedBytes += occupied(info); filepath.Ext(file.Name()) == ".sst" {
			counted.tableBytes += info.Size()
		}
	}
	s.files.Store(counted)
	return nil
}

// spare is how many files a compaction may add.
func (c *census) spare() int {
	return spareFiles + int(min(c.tableBytes, largestCompaction)/tableBytes)
}

// Space describes the disk. The free space is current, and the rest up to a second old.
func (s *Store) Space() (space store.Space, err error) {
	counted := s.files.Load()
	space.UsedBytes, space.ReserveInodes = counted.usedBytes, int64(counted.spare())
	space.ReserveBytes = baseReserve + min(counted.tableBytes, largestCompaction)
	space.FreeBytes, space.FreeInodes, err = freeSpace(s.dir)
	return space, err
}

// Descriptors is how many file descriptors must be left to the store. A
// compaction that cannot open its output drops the data, and says nothing.
func (s *Store) Descriptors() int {
	counted := s.files.Load()
	return counted.files + counted.spare()
}

// checkRoom stops short of a full disk, which to Badger's mapped files is a SIGBUS.
func (s *Store) checkRoom(batchBytes int64) error {
	space, err := s.Space()
	switch {
	case err != nil:
		return err
	case space.FreeBytes < space.ReserveBytes+batchBytes:
		return fmt.Errorf("%w: the disk has %s free, and must keep %s: free some space, then start the gateway", store.ErrFull,
			humanize.IBytes(uint64(space.FreeBytes)), humanize.IBytes(uint64(space.ReserveBytes+batchBytes)))
	case space.FreeInodes < space.ReserveInodes:
		return fmt.Errorf("%w: the disk has %d inodes free, and must keep %d: delete some files, then start the gateway", store.ErrFull, space.FreeInodes, space.ReserveInodes)
	}
	return nil
}

// watch keeps the census and the witness current.
func (s *Store) watch(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		_ = s.log.fail(s.witness.sync())
		if err := s.countFiles(); err != nil {
			s.log.log.Warn("cannot list the data directory", "error", err)
		}
	}
}
