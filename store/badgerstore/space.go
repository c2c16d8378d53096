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
)

// census is what the directory and the process held at the last look. It leaves
// out the tables that a compaction is writing, which come out of the reserve.
type census struct {
	files                 int
	usedBytes, tableBytes int64
	freeDescriptors       int
}

func (s *Store) countFiles() error {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	counted, tables := &census{files: len(files), freeDescriptors: freeDescriptors(len(files))}, 0
	for _, file := range files {
		info, err := file.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if counted.usedBytes += occupied(info); filepath.Ext(file.Name()) == ".sst" {
			counted.tableBytes += info.Size()
			tables++
		}
	}
	if s.db == nil {
		counted.freeDescriptors -= len(files) // Badger is about to open them
	} else {
		counted.tableBytes = 0
		for _, level := range s.db.Levels() {
			counted.tableBytes, tables = counted.tableBytes+level.Size, tables-level.NumTables
		}
		counted.files -= max(0, tables)
		counted.freeDescriptors += max(0, tables)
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
	space.FewDescriptors = counted.freeDescriptors < counted.spare()
	space.FreeBytes, space.FreeInodes, err = freeSpace(s.dir)
	return space, err
}

// Descriptors is how many file descriptors must be left to the store. A
// compaction that cannot open its output drops the data, and says nothing.
func (s *Store) Descriptors() int {
	counted := s.files.Load()
	return counted.files + counted.spare()
}

// checkReserve wants room for a whole compaction, before one can start.
func (s *Store) checkReserve() error {
	counted := s.files.Load()
	return s.require(min(counted.tableBytes, largestCompaction), counted.spare())
}

// checkRoom is for a write, during which a compaction may be using its reserve.
func (s *Store) checkRoom(batchBytes int64) error { return s.require(batchBytes, spareFiles/2) }

// require stops short of a full disk, which to Badger's mapped files is a SIGBUS.
func (s *Store) require(bytes int64, inodes int) error {
	freeBytes, freeInodes, err := freeSpace(s.dir)
	switch counted := s.files.Load(); {
	case err != nil:
		return err
	case freeBytes < baseReserve+bytes:
		return fmt.Errorf("%w: the disk has %s free, and must keep %s: free some space, then start the gateway", store.ErrFull,
			humanize.IBytes(uint64(freeBytes)), humanize.IBytes(uint64(baseReserve+bytes)))
	case freeInodes < int64(inodes):
		return fmt.Errorf("%w: the disk has %d inodes free, and must keep %d: delete some files, then start the gateway", store.ErrFull, freeInodes, inodes)
	case counted.freeDescriptors < counted.spare()-spareFiles/4:
		return fmt.Errorf("%w: the limit on open files is too low, since the store alone needs %d: raise it with ulimit -n", store.ErrFull, s.Descriptors())
	}
	return nil
}

// watch does the chores of each second.
func (s *Store) watch(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		_ = s.log.fail(s.witness.sync())
		s.noteHealth()
		s.dropBuilderMemory()
		s.log.behind.Store(s.db.Levels()[0].NumTables > levelZeroLimit+1)
		if err := s.countFiles(); err != nil {
			s.log.log.Warn("cannot list the data directory", "error", err)
		}
	}
}
