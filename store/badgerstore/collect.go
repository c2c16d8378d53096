package badgerstore

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"

	"github.com/halfway/halfway/store/durable"
)

// Badger's collector rewrites a file of the value log by copying forward every
// version that the tree still has, even one that a tombstone hides. If that
// tombstone is then compacted away ahead of the copy, the deleted value is back.
// So a file is collected only if it holds no such version, and only while a
// tombstone that comes meanwhile cannot leave level 0 without the copies.

// garbageRatio is how much of a file must be garbage for it to be rewritten.
const garbageRatio = 0.5

// dirtyFile is a file of the value log, and the bytes of it that compaction has dropped.
type dirtyFile struct{ id, garbage uint64 }

func (f dirtyFile) path(dir string) string {
	return filepath.Join(dir, fmt.Sprintf(valueLogLayout, f.id))
}

type collector struct {
	*Store
	copied  uint64  // its latest copies are no later than this commit
	waiting attempt // the last that had to wait, which is not worth repeating
}

type attempt struct {
	dirtyFile
	// crowded means that level 0 may be compacted before the copies' memtable joins it.
	crowded bool
}

// collect reports whether a file is left that needs a compaction first.
func (c *collector) collect(ctx context.Context) (stuck bool, err error) {
	for ctx.Err() == nil && c.checkRoom(0) == nil && !c.hasSnapshots() {
		file, err := dirtiestFile(c.dir)
		next := attempt{file, c.levelZeroIsCrowded()}
		if file.garbage == 0 || next == c.waiting {
			return file.garbage != 0, err
		}
		live, hidden, err := c.survey(file)
		if err != nil {
			return false, err
		}
		if hidden || live && (next.crowded || c.levelZeroIsCrowded()) {
			c.waiting = next
			return true, nil
		}
		if err = c.rewrite(file); live {
			c.copied = c.settledCommit()
		}
		if errors.Is(err, errInterrupted) || errors.Is(err, badger.ErrNoRewrite) {
			break
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}

// hasSnapshots holds the collector back. Badger would keep the file for them, and forget it in a crash.
func (c *collector) hasSnapshots() bool {
	for range c.snapshots.Range {
		return true
	}
	return false
}

// levelZeroIsCrowded allows for two memtables on their way.
func (c *collector) levelZeroIsCrowded() bool { return c.db.Levels()[0].NumTables > levelZeroLimit-4 }

// settledCommit waits for the commit in progress, whose values may be in a file before its keys are in the tree.
func (c *collector) settledCommit() uint64 {
	c.committing.Lock()
	defer c.committing.Unlock()
	commit, _ := c.timeline.latest()
	return commit
}

// rewrite runs Badger's collector, which picks its own file. It is stopped if a
// compaction has just changed that choice, or if the copies were not synced.
func (c *collector) rewrite(file dirtyFile) error {
	marker := filepath.Join(c.dir, collectingFile)
	if err := durable.WriteFile(marker, func(io.Writer) error { return nil }); err != nil {
		return err
	}
	defer os.Remove(marker)
	return c.log.interruptible(func() error { return c.db.RunValueLogGC(garbageRatio) }, func(format string, args []any) bool {
		return format == "Rewriting fid: %d" && args[0] != uint32(file.id) || format == "Removing fid: %d" && c.log.failure() != nil
	})
}

// dirtiestFile is the one that Badger would rewrite, if any.
func dirtiestFile(dir string) (file dirtyFile, err error) {
	stats, err := os.ReadFile(filepath.Join(dir, "DISCARD"))
	var size int64
	for ; len(stats) >= 16 && binary.BigEndian.Uint64(stats) != 0; stats = stats[16:] {
		if next := (dirtyFile{binary.BigEndian.Uint64(stats), binary.BigEndian.Uint64(stats[8:])}); next.garbage > file.garbage {
			if info, gone := os.Stat(next.path(dir)); gone == nil {
				file, size = next, info.Size()
			}
		}
	}
	// The file being written, which Badger leaves alone, has twice the length of a full one.
	if float64(file.garbage) < garbageRatio*float64(size) || size >= 2*valueLogBytes {
		return dirtyFile{}, err
	}
	return file, err
}

// survey reports which kinds of version the tree has of a file's entries. It
// refuses a damaged file, whose later values the collector would drop uncopied,
// unless all of it is garbage.
func (c *collector) survey(file dirtyFile) (live, hidden bool, err error) {
	defer damageOnPanic(&err)
	path, newest := file.path(c.dir), c.settledCommit()
	sound := int64(logHeaderBytes)
	for entry := range logEntries(path) {
		if !entry.sound {
			break
		}
		if sound = entry.end; c.versionAt(entry.key, entry.version) == entry.version {
			if live = true; c.versionAt(entry.key, newest) != entry.version {
				return live, true, nil
			}
		}
	}
	if info, missing := os.Stat(path); missing == nil && sound < info.Size() && int64(file.garbage) < info.Size()-logHeaderBytes {
		err = damagedFile(filepath.Base(path), errValuesAtRisk)
	}
	return live, false, err
}

// versionAt is the version of a key that a reader of a commit sees, or zero.
func (c *collector) versionAt(key []byte, commit uint64) uint64 {
	txn := c.db.NewTransactionAt(commit, false)
	defer txn.Discard()
	if item, err := txn.Get(key); err == nil {
		return item.Version()
	}
	return 0
}
