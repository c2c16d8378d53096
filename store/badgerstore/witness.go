package badgerstore

import (
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"sync/atomic"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

// witness is the file that keeps the number of the latest batch outside the journal.
// Without it, a journal that has lost its end would look like one whose last write never finished.
// It is written only after a batch is durable, and synced each second. So it may be
// behind the journal, but if it is ahead, acknowledged writes are lost.
type witness struct {
	file    *os.File
	number  uint64 // as found
	missing bool   // it was not there, or was empty
	written bool
	dirty   atomic.Bool
}

func openWitness(path string) (*witness, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	w := &witness{file: file}
	sealed, err := io.ReadAll(io.LimitReader(file, 64))
	if w.missing = len(sealed) == 0; w.missing || err != nil {
		return w, err
	}
	value, err := store.Unseal(WitnessFile, sealed)
	if err != nil || len(value) != 8 {
		return w, w.refusal("the file " + WitnessFile + " is unreadable")
	}
	w.number = binary.BigEndian.Uint64(value)
	return w, nil
}

func (w *witness) refusal(cause string) error {
	return record.Damaged("%s; restore a backup, or delete %s to go on without what may be lost, in a new epoch", cause, w.file.Name())
}

func (w *witness) note(number uint64) error {
	_, err := w.file.WriteAt(store.Seal(binary.BigEndian.AppendUint64(make([]byte, 0, 16), number), 0, WitnessFile), 0)
	w.dirty.Store(true)
	if first := w.missing && !w.written; first && err == nil {
		// An operator deletes this file to accept a damaged journal, and an empty file counts as
		// deleted. The first write is synced at once, so that a power loss cannot leave it empty.
		w.written, err = true, w.sync()
	}
	return err
}

func (w *witness) sync() error {
	if w.dirty.Swap(false) {
		return w.file.Sync()
	}
	return nil
}

func (w *witness) close() error { return cmp.Or(w.sync(), w.file.Close()) }
