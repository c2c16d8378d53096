package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/badgerstore"
	"github.com/halfway/halfway/store/durable"
	"github.com/halfway/halfway/store/engine"
	"github.com/halfway/halfway/store/record"
)

// workDir holds all that a migration writes, until it has succeeded.
const workDir = "migrating"

// newEntries are moved into place in this order. The last replaces Badger's
// file of the same name, and that one rename is what makes the directory format 2.
var newEntries = []string{badgerstore.SegmentsDir, badgerstore.JournalDir, badgerstore.WitnessFile, badgerstore.FormatFile}

// Directory migrates a directory if it is in format 1. It changes none of the old
// files until the new store is complete, so it can be interrupted at any point.
func (m *Migration) Directory(ctx context.Context, dir string) error {
	return withOldFiles(dir, func(migrated bool) error {
		if !migrated {
			if err := m.convertDirectory(ctx, dir, func(fresh string) error { return moveIntoPlace(fresh, dir) }); err != nil {
				return fmt.Errorf("migrate %s from format 1: %w", dir, err)
			}
			m.report(true, "done, and removing the old files")
		}
		old, err := oldEntries(dir)
		for _, name := range old {
			err = cmp.Or(err, os.RemoveAll(filepath.Join(dir, name)))
		}
		return err
	})
}

// Inspect calls look with a directory that holds dir's data in format 2. If dir is
// in format 1 that is a scratch copy, so that looking does not commit anyone to an upgrade.
func (m *Migration) Inspect(ctx context.Context, dir string, look func(dir string) error) error {
	looked := false
	err := withOldFiles(dir, func(migrated bool) error {
		if looked = !migrated; migrated {
			return nil
		}
		return m.convertDirectory(ctx, dir, look)
	})
	if looked || err != nil {
		return err
	}
	return look(dir)
}

// withOldFiles locks a directory and calls work, if the directory has any file of format 1.
func withOldFiles(dir string, work func(migrated bool) error) (err error) {
	if old, err := oldEntries(dir); len(old) == 0 || err != nil {
		return err
	}
	lock, err := badgerstore.Lock(dir)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, lock.Unlock()) }()
	start, err := readStart(filepath.Join(dir, badgerstore.FormatFile))
	switch {
	case start == badgerMagic || start == formatMagic:
		return work(start == formatMagic)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return record.Damaged("%s holds data of format 1, and its file %s is missing or unreadable: restore a backup", dir, badgerstore.FormatFile)
}

// How the format file starts in format 1, and in later ones.
const badgerMagic, formatMagic = "Bdgr", "half"

func readStart(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(badgerMagic))))
	return string(start), err
}

// oldEntries lists what only format 1, or a migration from it, puts in a directory.
func oldEntries(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name := entry.Name(); numberedFile.MatchString(name) || slices.Contains(otherOldNames, name) {
			names = append(names, name)
		}
	}
	return names, err
}

// convertDirectory builds the new store in a scratch directory, calls finish with it, and then removes it.
func (m *Migration) convertDirectory(ctx context.Context, dir string, finish func(fresh string) error) (err error) {
	work := filepath.Join(dir, workDir)
	fresh := filepath.Join(work, "new")
	defer func() { err = cmp.Or(err, os.RemoveAll(work)) }()
	for _, name := range slices.Concat(newEntries[:len(newEntries)-1], []string{workDir}) {
		err = cmp.Or(err, os.RemoveAll(filepath.Join(dir, name))) // what an interrupted attempt left
	}
	if err = cmp.Or(err, requireRoom(dir, 0)); err != nil {
		return err
	}
	m.report(true, "checking the files of format 1")
	old, err := openOld(dir, filepath.Join(work, "old"), m.Log)
	if err != nil {
		return err
	}
	err = m.copyDirectory(ctx, old, fresh)
	if err = cmp.Or(err, old.close()); err != nil {
		return err
	}
	if old.unwitnessed { // the old store may have lost its last commits. With an empty witness file, the new one starts a new epoch
		witness := filepath.Join(fresh, badgerstore.WitnessFile)
		if err := cmp.Or(os.Truncate(witness, 0), durable.SyncFile(witness)); err != nil {
			return err
		}
	}
	return finish(fresh)
}

func moveIntoPlace(fresh, dir string) (err error) {
	for i := 0; i < len(newEntries) && err == nil; i++ {
		if err = os.Rename(filepath.Join(fresh, newEntries[i]), filepath.Join(dir, newEntries[i])); err == nil {
			err = durable.SyncDirectory(dir)
		}
	}
	return err
}

func (m *Migration) copyDirectory(ctx context.Context, old *oldStore, to string) (err error) {
	records, bytes := old.measure()
	if err := requireRoom(filepath.Dir(to), bytes+bytes/8); err != nil {
		return err
	}
	fresh, err := badgerstore.Open(to, m.Log)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, fresh.Close()) }()
	return m.Records(ctx, fresh, func(into store.Store) error {
		out := store.NewBulkWriter(into)
		copied := 0
		err := old.each(func(pair store.Pair) error {
			if copied++; copied%1024 == 1 {
				m.report(copied == 1, "copied %d of %d records", copied-1, records)
			}
			return out.Put(pair)
		})
		if err == nil {
			err = out.Flush()
		}
		for i := 0; i < len(old.journal) && err == nil; i++ {
			err = into.Apply(old.journal[i])
		}
		return err
	})
}

// requireRoom wants space for a second copy of the records, and for the journals that it passes through.
func requireRoom(dir string, recordBytes int64) error {
	needed := recordBytes + badgerstore.ReserveBytes + 4*engine.SegmentBytes
	free, _, err := badgerstore.FreeSpace(dir)
	if err == nil && free < needed {
		return fmt.Errorf("%w: the migration needs %s free, and the disk has %s: free some space, or go on with the earlier gateway",
			store.ErrFull, humanize.IBytes(uint64(needed)), humanize.IBytes(uint64(free)))
	}
	return err
}
