package badgerstore

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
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
	copied  uint64    // its latest copies are no later than this commit
	waiting dirtyFile // a file with hidden versions, as it was then
}

// collect reports whether a file is left that needs a compaction first.
func (c *collector) collect(ctx context.Context) (stuck bool, err error) {
	for ctx.Err() == nil && c.checkRoom(0) == nil {
		file, err := dirtiestFile(c.dir)
		if file.garbage == 0 || file == c.waiting {
			return file.garbage != 0, err
		}
		live, hidden, err := c.survey(file)
		if hidden {
			c.waiting = file
		}
		// Two memtables may be on their way, and the copies' own must join them before the limit.
		if err != nil || hidden || live && c.db.Levels()[0].NumTables > levelZeroLimit-4 {
			return err == nil, err
		}
		if err = c.rewrite(file); errors.Is(err, badger.ErrNoRewrite) {
			break
		}
		if live {
			c.committing.Lock() // a commit may be ahead of the copies, and not yet in the timeline
			c.copied, _ = c.timeline.latest()
			c.committing.Unlock()
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// rewrite runs the collector, which picks its own file. A compaction may just have
// changed its mind, and the only way to stop it then is from the line that it logs.
func (c *collector) rewrite(file dirtyFile) (err error) {
	c.log.surveyed.Store(file.id)
	defer func() {
		if cause := recover(); cause == (notSurveyed{}) {
			err = badger.ErrNoRewrite
		} else if cause != nil {
			panic(cause)
		}
	}()
	return c.db.RunValueLogGC(garbageRatio)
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
	path := file.path(c.dir)
	newest, _ := c.timeline.latest()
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
