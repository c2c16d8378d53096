package badgerstore

import (
	"encoding/binary"
	"errors"
	"fmt"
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

// nextToCollect names the file that the collector would rewrite, if any. It
// refuses a damaged one that still holds live values, which the collector would
// delete without copying.
func nextToCollect(dir string) (found bool, err error) {
	stats, err := os.ReadFile(filepath.Join(dir, "DISCARD"))
	var id, garbage uint64
	for ; len(stats) >= 16 && binary.BigEndian.Uint64(stats) != 0; stats = stats[16:] {
		if bytes := binary.BigEndian.Uint64(stats[8:]); bytes > garbage {
			id, garbage = binary.BigEndian.Uint64(stats), bytes
		}
	}
	if garbage == 0 {
		return false, err
	}
	name := fmt.Sprintf(valueLogLayout, id)
	info, missing := os.Stat(filepath.Join(dir, name))
	if missing != nil || int64(garbage) >= info.Size()-logHeaderBytes {
		return true, nil // nothing in it is live; Badger forgets one that is gone
	}
	// The file being written, which Badger leaves alone, has twice the length of a full one.
	if float64(garbage) < garbageRatio*float64(info.Size()) || info.Size() >= 2*valueLogBytes {
		return false, nil
	}
	sound := int64(logHeaderBytes)
	for entry := range logEntries(filepath.Join(dir, name)) {
		if !entry.sound {
			break
		}
		sound = entry.end
	}
	if sound < info.Size() {
		return false, damagedFile(name, errValuesAtRisk)
	}
	return true, nil
}
