package badgerstore

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/dgraph-io/badger/v4/y"

	"github.com/halfway/halfway/store"
)

// Both of Badger's logs are a header, then entries: two bytes of flags, three
// varints (key length, value length, expiry), the key with its version, the value
// and a checksum. Badger stops at the first bad entry, and says nothing.
const (
	logHeaderBytes   = 20
	writeAheadLayout = "%05d.mem"
	valueLogLayout   = "%06d.vlog"
	versionBytes     = 8
	inCommitFlag     = 1 << 6 // in a write-ahead log; not set on the collector's copies
)

// newestLogID is the number of the log that Badger is appending to.
func newestLogID(dir, layout string) (newest int) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		var id int
		if _, err := fmt.Sscanf(file.Name(), "%d", &id); err == nil && file.Name() == fmt.Sprintf(layout, id) {
			newest = max(newest, id)
		}
	}
	return newest
}

type logEntry struct {
	key             []byte // until the next entry
	version         uint64
	inCommit, sound bool
	end             int64
}

// logEntries yields a log's entries for as long as their lengths make sense.
func logEntries(path string) iter.Seq[logEntry] {
	return func(yield func(logEntry) bool) {
		file, err := os.Open(path)
		if err != nil {
			return
		}
		defer file.Close()
		log, end := bufio.NewReaderSize(file, 64<<10), int64(logHeaderBytes)
		_, _ = log.Discard(logHeaderBytes) // if it fails, so does the next read
		for raw := []byte(nil); ; {
			header, _ := log.Peek(2 + 3*binary.MaxVarintLen64)
			var lengths [3]uint64
			keyAt := 2
			for i := range lengths {
				length, size := binary.Uvarint(header[min(keyAt, len(header)):])
				if size <= 0 {
					return
				}
				lengths[i], keyAt = length, keyAt+size
			}
			if lengths[0] <= versionBytes || max(lengths[0], lengths[1]) > 2*store.MaxValueBytes {
				return
			}
			sumAt := keyAt + int(lengths[0]+lengths[1])
			raw = slices.Grow(raw[:0], sumAt+crc32.Size)[:sumAt+crc32.Size]
			if _, err := io.ReadFull(log, raw); err != nil {
				return
			}
			if end += int64(len(raw)); !yield(logEntry{
				key: y.ParseKey(raw[keyAt:][:lengths[0]]), version: y.ParseTs(raw[keyAt:][:lengths[0]]), inCommit: raw[0]&inCommitFlag != 0, end: end,
				sound: crc32.Checksum(raw[:sumAt], y.CastagnoliCrcTable) == binary.BigEndian.Uint32(raw[sumAt:]),
			}) {
				return
			}
		}
	}
}
