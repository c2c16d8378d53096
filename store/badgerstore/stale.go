package badgerstore

import (
	"cmp"
	"os"
	"path/filepath"
)

// removeStaleLogs clears what a crash leaves that Badger would trip on. It
// refuses to open a log that was created and not yet sized. And it would replay
// a log that was flushed long ago and kept open by a reader, bringing back keys
// whose tombstones have since been compacted away.
func removeStaleLogs(dir string, flushed uint64) error {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		path, kind := filepath.Join(dir, file.Name()), filepath.Ext(file.Name())
		if kind != ".mem" && kind != ".vlog" {
			continue
		}
		var first uint64
		if kind == ".mem" {
			first = firstCommit(path)
		}
		info, failed := file.Info()
		if failed == nil && info.Size() == 0 || first != 0 && first <= flushed {
			failed = os.Remove(path)
		}
		err = cmp.Or(err, failed)
	}
	return err
}

// firstCommit returns zero if the log shows none.
func firstCommit(path string) uint64 {
	for entry := range logEntries(path) {
		if entry.sound && entry.inCommit {
			return entry.version
		}
	}
	return 0
}
