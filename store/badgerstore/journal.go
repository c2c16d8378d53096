package badgerstore

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

const (
	journalName = "journal"
	lengthBytes = 4
)

// journal makes a batch durable in one write, where a commit of Badger's takes
// two syncs and a search for each key. It holds only the batches that Badger has
// not yet committed: one file for each layer, in turn. A file is written over
// from its start, so that a sync has no blocks to allocate.
//
// An entry is a length, then the batch's number and writes, with a checksum.
type journal struct {
	files  [2]*os.File // the first is being written
	end    int64
	buffer []byte
}

type numbered struct {
	number uint64
	writes []store.Write
}

func openJournal(dir string) (_ *journal, err error) {
	j := &journal{}
	for i := range j.files {
		path := filepath.Join(dir, fmt.Sprintf("%d.%s", i, journalName))
		if j.files[i], err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|journalSync(), 0o600); err != nil {
			_ = j.close()
			return nil, err
		}
	}
	return j, nil
}

func journalSync() int {
	if syncWrites {
		return syncEachWrite
	}
	return 0
}

func (j *journal) append(batch numbered) error {
	entry := append(record.Value(j.buffer[:0]), make([]byte, lengthBytes)...).Uint(batch.number)
	for _, write := range batch.writes {
		entry = append(entry.Text(write.Key).Count(len(write.Value)), write.Value...)
	}
	entry = store.Seal(entry, lengthBytes, journalName)
	binary.BigEndian.PutUint32(entry, uint32(len(entry)-lengthBytes))
	// A length of zero follows, so that what the file held before is never read as an entry.
	j.buffer = binary.BigEndian.AppendUint32(entry, 0)
	_, err := j.files[0].WriteAt(j.buffer, j.end)
	j.end += int64(len(entry))
	return err
}

// turn gives up the batches in the other file, and starts on it.
func (j *journal) turn() { j.files[0], j.files[1], j.end = j.files[1], j.files[0], 0 }

// read returns each file's run of batches, oldest first, unless it ends before the
// last batch that Badger holds. That one is read again: Badger keeps a commit whose
// values it failed to sync.
func (j *journal) read(held uint64) (runs [][]numbered, err error) {
	for _, file := range j.files {
		data, err := io.ReadAll(file)
		if err != nil {
			return nil, err
		}
		var run []numbered
		for batch, rest, sound := nextBatch(data); sound; batch, rest, sound = nextBatch(rest) {
			if run != nil && batch.number <= run[len(run)-1].number {
				break
			}
			run = append(run, batch)
		}
		if run != nil && run[len(run)-1].number >= held {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b []numbered) int { return cmp.Compare(a[0].number, b[0].number) })
	return runs, nil
}

// nextBatch cannot tell a torn write from damage. The witness can.
func nextBatch(data []byte) (batch numbered, rest []byte, sound bool) {
	if len(data) < lengthBytes || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-lengthBytes) {
		return batch, nil, false
	}
	end := lengthBytes + int(binary.BigEndian.Uint32(data))
	entry, err := store.Unseal(journalName, data[lengthBytes:end])
	fields := record.Read(entry)
	for batch.number = fields.Uint(); fields.More(); {
		write := store.Write{Key: fields.Text()}
		if value := fields.Bytes(); len(value) > 0 {
			write.Value = value
		}
		batch.writes = append(batch.writes, write)
	}
	return batch, data[end:], err == nil && fields.Close("", "") == nil
}

func (j *journal) empty() error {
	j.end = 0
	return cmp.Or(j.files[0].Truncate(0), j.files[0].Sync(), j.files[1].Truncate(0), j.files[1].Sync())
}

func (j *journal) close() error { return cmp.Or(j.files[0].Close(), j.files[1].Close()) }
