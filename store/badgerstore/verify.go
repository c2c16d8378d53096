package badgerstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/dgraph-io/ristretto/v2/z"
	"golang.org/x/sync/errgroup"

	"github.com/halfway/halfway/store"
)

// verifyTables checks the tables before Badger sees them. To Badger a damaged
// block is a key that is not there, and a compaction would make that final. It
// returns the latest commit in any table.
func verifyTables(dir string, trustedUntil time.Time) (flushed uint64, err error) {
	ids, err := readManifest(dir)
	if errors.Is(err, fs.ErrNotExist) {
		// Badger would take the tables for leftovers, and delete them.
		if tables, _ := fs.Glob(os.DirFS(dir), "*.sst"); len(tables) > 0 {
			return 0, damagedFile(badger.ManifestFilename, err)
		}
		return 0, nil
	} else if err != nil {
		return 0, damagedFile(badger.ManifestFilename, err)
	}
	var group errgroup.Group
	var mutex sync.Mutex
	group.SetLimit(16)
	for _, id := range ids {
		group.Go(func() error {
			path := table.NewFilename(id, dir)
			newest, err := verifyTable(path, changedAt(path).Before(trustedUntil))
			mutex.Lock()
			defer mutex.Unlock()
			flushed = max(flushed, newest)
			return damagedFile(table.IDToFilename(id), err)
		})
	}
	err = group.Wait()
	return flushed, err
}

func damagedFile(name string, cause error) error {
	if cause == nil || errors.Is(cause, fs.ErrPermission) {
		return cause
	}
	return fmt.Errorf("%w: the file %s (%.120s): restore a backup", store.ErrCorrupt, name, firstLine(cause.Error()))
}

func readManifest(dir string) (tables []uint64, err error) {
	file, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	manifest, end, err := badger.ReplayManifestFile(file, 0, badger.Options{})
	if err != nil {
		return nil, err
	}
	// Badger takes an unfinished last record for a crash. If its checksum fits some
	// of what follows, the record is whole, and it is its length that is damaged.
	tail, err := io.ReadAll(io.NewSectionReader(file, end, 1<<40))
	for sum, i := uint32(0), 8; i < len(tail); i++ {
		if sum = crc32.Update(sum, y.CastagnoliCrcTable, tail[i:i+1]); sum == binary.BigEndian.Uint32(tail[4:]) {
			return nil, errors.New("a record has the wrong length")
		}
	}
	return slices.Collect(maps.Keys(manifest.Tables)), err
}

func verifyTable(path string, indexOnly bool) (newest uint64, err error) {
	mapped, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return 0, err
	}
	defer mapped.Close(-1)
	if indexOnly { // the index is the end of the file; a fault there would read far more
		index := int64(len(mapped.Data) / 20)
		_, _ = mapped.Fd.ReadAt(make([]byte, index), int64(len(mapped.Data))-index)
	}
	return verifyTableData(mapped.Data, indexOnly)
}

func verifyTableData(data []byte, indexOnly bool) (newest uint64, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("its structure is broken")
		}
	}()
	opened, err := table.OpenInMemoryTable(data, 0, &table.Options{})
	if err != nil {
		return 0, err
	}
	if !indexOnly {
		err = opened.VerifyChecksum()
	}
	return opened.MaxVersion(), err
}

func (s *Store) scrubOften(ctx context.Context, atOnce bool) {
	const every = 6 * time.Hour
	for ticks := time.Tick(every); ; atOnce = true {
		if atOnce {
			if err := s.scrub(ctx); err != nil {
				s.log.report(err)
				return
			}
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// scrub finds the damage that comes while the store is open. It reads copies,
// since compaction truncates the tables that it has finished with.
func (s *Store) scrub(ctx context.Context) error {
	var copied bytes.Buffer
	for _, info := range s.db.Tables() {
		if ctx.Err() != nil {
			break
		}
		file, err := os.Open(table.NewFilename(info.ID, s.dir))
		if err != nil {
			continue
		}
		copied.Reset()
		_, err = copied.ReadFrom(file)
		if err = cmp.Or(err, file.Close()); err == nil {
			_, err = verifyTableData(copied.Bytes(), false)
		}
		if err != nil && slices.ContainsFunc(s.db.Tables(), func(live badger.TableInfo) bool { return live.ID == info.ID }) {
			return damagedFile(table.IDToFilename(info.ID), err)
		}
	}
	return nil
}

// OpenExisting is Open for a tool that inspects a store: it creates none, and checks every table.
func OpenExisting(dir string, log *slog.Logger) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, badger.ManifestFilename)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no gateway's data: give the directory that --data named", dir)
	}
	if err := distrust(dir); err != nil {
		return nil, err
	}
	return Open(dir, log)
}
