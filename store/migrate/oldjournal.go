package migrate

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

type oldBatch struct {
	number uint64
	writes []store.Write
}

// readJournals collects the batches to replay, and reports the last one's number and whether none is missing.
// Held is the last batch in Badger. It is replayed too, since Badger may have kept its keys and failed to sync its values.
func (o *oldStore) readJournals(dir string, held uint64) (through uint64, whole bool, err error) {
	var files [][]oldBatch
	for _, name := range []string{"0.journal", "1.journal"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, false, err
		}
		if batches := parseJournal(data); len(batches) > 0 && batches[len(batches)-1].number >= held {
			files = append(files, batches)
		}
	}
	slices.SortFunc(files, func(a, b []oldBatch) int { return cmp.Compare(a[0].number, b[0].number) })
	through = held
	for _, batch := range slices.Concat(files...) {
		if batch.number > through+1 {
			return through, false, nil
		}
		o.journal, through = append(o.journal, batch.writes), max(through, batch.number)
	}
	return through, true, nil
}

// parseJournal reads entries until one is unsound, or is left from the file's last use.
// An entry is its length in 4 bytes, the batch's number, its writes, and a checksum.
func parseJournal(data []byte) (batches []oldBatch) {
	const lengthBytes = 4
	for len(data) >= lengthBytes && int64(binary.BigEndian.Uint32(data)) <= int64(len(data)-lengthBytes) {
		end := lengthBytes + int(binary.BigEndian.Uint32(data))
		entry, err := store.Unseal("journal", data[lengthBytes:end])
		fields := record.Read(entry)
		batch := oldBatch{number: fields.Uint()}
		for fields.More() {
			write := store.Write{Key: fields.Text()}
			if value := fields.Bytes(); len(value) > 0 {
				write.Value = value
			}
			batch.writes = append(batch.writes, write)
		}
		if err != nil || fields.Close("", "") != nil || len(batches) > 0 && batch.number <= batches[len(batches)-1].number {
			break
		}
		batches, data = append(batches, batch), data[end:]
	}
	return batches
}
