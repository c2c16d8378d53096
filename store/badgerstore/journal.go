package badgerstore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/durable"
	"github.com/halfway/halfway/store/engine"
)

const (
	// An entry is the batch's number (8 bytes), its block, the lengths of its changes
	// and of its data (4 each), those two, and a checksum that covers the segment's number too.
	entryHeaderBytes = 20
	// A sync that has to allocate blocks takes twice as long. So a journal grows
	// by growthBytes of zeros at once, and a finished one is kept to be written over.
	growthBytes = 512 << 10
	spareName   = "spare"
)

// numberedName is the name of a segment's journal, and of its directory.
func numberedName(segment uint32) string { return fmt.Sprintf("%010d", segment) }

// span says which batches a journal holds: those of one segment, up to last.
type span struct {
	segment uint32
	last    uint64
}

// journal makes a batch durable in one synced write.
type journal struct {
	span
	name      string
	file      *os.File
	end, size int64
}

// append builds the entry at the end of buffer, and returns that with the entry's copy of the data.
func (j *journal) append(buffer []byte, batch engine.Batch) (grown, data []byte, err error) {
	start, size := len(buffer), entryHeaderBytes+len(batch.Changes)+len(batch.Data)+store.SealBytes
	buffer = binary.BigEndian.AppendUint64(slices.Grow(buffer, size), batch.Number)
	for _, number := range [...]int{int(batch.Block), len(batch.Changes), len(batch.Data)} {
		buffer = binary.BigEndian.AppendUint32(buffer, uint32(number))
	}
	buffer = append(append(buffer, batch.Changes...), batch.Data...)
	data = buffer[len(buffer)-len(batch.Data):]
	buffer = store.Seal(buffer, start, j.name)
	entry, at := buffer[start:], j.end
	if j.end += int64(size); j.end > j.size {
		if size < growthBytes/4 {
			entry = append(entry, make([]byte, growthBytes)...)
		}
		j.size = at + int64(len(entry))
	}
	j.last = batch.Number
	_, err = j.file.WriteAt(entry, at)
	return buffer, data, err
}

// parseEntry reads the entry that starts data, if a sound one does. It shares data's memory.
func parseEntry(segment uint32, data []byte) (batch engine.Batch, size int, sound bool) {
	if len(data) < entryHeaderBytes {
		return batch, 0, false
	}
	changes, whole := int64(binary.BigEndian.Uint32(data[12:])), int64(binary.BigEndian.Uint32(data[16:]))
	if whole += entryHeaderBytes + changes + store.SealBytes; whole > int64(len(data)) {
		return batch, 0, false
	}
	entry, err := store.Unseal(numberedName(segment), data[:whole])
	if err != nil {
		return batch, 0, false
	}
	batch.Number, batch.Segment, batch.Block = binary.BigEndian.Uint64(entry), segment, binary.BigEndian.Uint32(entry[8:])
	batch.Changes, batch.Data = entry[entryHeaderBytes:][:changes], entry[entryHeaderBytes+changes:]
	return batch, int(whole), true
}

// parseJournal returns the batches up to the first entry that is not sound, and where they end.
func parseJournal(segment uint32, data []byte) (batches []engine.Batch, end int) {
	for {
		batch, size, sound := parseEntry(segment, data[end:])
		if !sound {
			return batches, end
		}
		batches, end = append(batches, batch), end+size
	}
}

// holdsBatch looks for a batch anywhere in data. One that follows a bad entry
// shows that the entry had been synced, so it is damaged and not just torn.
func holdsBatch(segment uint32, data []byte, number uint64) bool {
	start := binary.BigEndian.AppendUint64(nil, number)
	for at := bytes.Index(data, start); at >= 0; at = bytes.Index(data, start) {
		if _, _, sound := parseEntry(segment, data[at:]); sound {
			return true
		}
		data = data[at+1:]
	}
	return false
}

// journals is the directory of journals: one for each segment whose log is still needed.
type journals struct {
	dir      string
	finished []span // whose segments are sealed, oldest first; only the background jobs touch it
	spare    sync.Mutex
}

func (js *journals) path(segment uint32) string { return filepath.Join(js.dir, numberedName(segment)) }

func (js *journals) create(segment uint32) (*journal, error) {
	js.spare.Lock()
	err := os.Rename(filepath.Join(js.dir, spareName), js.path(segment))
	js.spare.Unlock()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	flags := os.O_WRONLY | os.O_CREATE
	if syncWrites {
		flags |= syncEachWrite
	}
	file, err := os.OpenFile(js.path(segment), flags, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err = cmp.Or(err, durable.SyncDirectory(js.dir)); err != nil {
		return nil, cmp.Or(err, file.Close())
	}
	return &journal{span: span{segment: segment}, name: numberedName(segment), file: file, size: info.Size()}, nil
}

// release lets go of the finished journals that end before a batch, oldest first.
func (js *journals) release(before uint64) error {
	for ; len(js.finished) > 0 && js.finished[0].last < before; js.finished = js.finished[1:] {
		js.spare.Lock()
		err := os.Rename(js.path(js.finished[0].segment), filepath.Join(js.dir, spareName))
		js.spare.Unlock()
		if err = cmp.Or(err, durable.SyncDirectory(js.dir)); err != nil {
			return err
		}
	}
	return nil
}

func (js *journals) removeSpare() error { return os.RemoveAll(filepath.Join(js.dir, spareName)) }
