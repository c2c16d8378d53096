package badgerstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// collectingFile exists while the collector copies values. A power loss may tear the
// copies, which look like acknowledged values, and whose originals are still there.
const collectingFile = "collecting"

var errValuesAtRisk = errors.New("a value is damaged, and the sound ones after it would be dropped")

// verifyNewestValues refuses a store whose newest value log Badger would cut
// short of acknowledged values. It takes the first bad entry for a torn write.
func verifyNewestValues(dir string, acknowledged uint64) error {
	logs, err := fs.Glob(os.DirFS(dir), "*.vlog")
	if _, missing := os.Stat(filepath.Join(dir, collectingFile)); missing == nil || len(logs) == 0 {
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
			// Older versions are the collector's copies.
			return damagedFile(newest, errValuesAtRisk)
		}
	}
	return nil
}
