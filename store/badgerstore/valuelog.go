package badgerstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

var errValuesAtRisk = errors.New("a value is damaged, and the sound ones after it would be dropped")

// verifyNewestValues refuses a store whose newest value log Badger would cut
// short of acknowledged values. It takes the first bad entry for a torn write.
func verifyNewestValues(dir string, acknowledged uint64) error {
	logs, err := fs.Glob(os.DirFS(dir), "*.vlog")
	if len(logs) == 0 {
		return err
	}
	newest, damaged, latest := logs[len(logs)-1], false, uint64(0)
	for entry := range logEntries(filepath.Join(dir, newest)) {
		switch {
		case !entry.sound:
			damaged = true
		case !damaged:
			latest = max(latest, entry.version)
		case entry.version >= latest && latest != 0 && entry.version <= acknowledged:
			// Older versions are the collector's copies, which a power loss may tear.
			return damagedFile(newest, errValuesAtRisk)
		}
	}
	return nil
}
