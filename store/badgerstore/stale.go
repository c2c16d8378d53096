package badgerstore

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4/y"
)

// A write-ahead log is a header, then entries: two bytes of flags, three varints
// (key length, value length, expiry), the key with its version, the value and a checksum.
const (
	logHeaderBytes = 20
	checksumBytes  = 4
	versionBytes   = 8
	inCommitFlag   = 1 << 6 // not set on the collector's copies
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

// firstCommit returns zero if the log shows none. Should damage make a log look
// stale, the witness notices what is then missing.
func firstCommit(path string) uint64 {
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	log := bufio.NewReader(file)
	for skip := logHeaderBytes; ; {
		_, _ = log.Discard(skip)
		flags, _ := log.ReadByte()
		_, _ = log.ReadByte()
		keySize, _ := binary.ReadUvarint(log)
		valueSize, _ := binary.ReadUvarint(log)
		if _, err := binary.ReadUvarint(log); err != nil || keySize <= versionBytes || max(keySize, valueSize) > memTableBytes {
			return 0
		}
		key := make([]byte, keySize)
		if _, err := io.ReadFull(log, key); err != nil {
			return 0
		}
		if flags&inCommitFlag != 0 {
			return y.ParseTs(key)
		}
		skip = int(valueSize) + checksumBytes
	}
}
