package badgerstore

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/halfway/halfway/store"
)

const (
	witnessFile = "last-commit"
	// condemned stands in the file once a loss has been seen. Opening repairs
	// Badger's log, so a second look would find nothing wrong.
	condemned = math.MaxUint64
)

// witness keeps the number of the latest commit outside Badger, because one bad
// bit in Badger's log silently drops every commit after it. It is written after
// each commit and synced each second, so it is never ahead of the truth.
type witness struct {
	file     *os.File
	fresh    bool // it stays empty until the first write, which may be the one that renews the epochs
	found    uint64
	unsynced atomic.Bool
}

func openWitness(dir string) (*witness, error) {
	file, err := os.OpenFile(filepath.Join(dir, witnessFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	w := &witness{file: file}
	sealed, err := io.ReadAll(io.LimitReader(file, 64))
	if w.fresh = len(sealed) == 0; !w.fresh && err == nil {
		var number []byte
		if number, err = store.Unseal(witnessFile, sealed); err != nil || len(number) != 8 {
			err = w.refusal("the file " + witnessFile + " is unreadable")
		} else {
			w.found = binary.BigEndian.Uint64(number)
		}
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return w, nil
}

func (w *witness) refusal(cause string) error {
	return fmt.Errorf("%w: %s; restore a backup, or delete %s to go on without what may be lost, in a new epoch", store.ErrCorrupt, cause, w.file.Name())
}

// judge compares what Badger holds with what it once acknowledged.
func (w *witness) judge(newest uint64, whole bool) error {
	switch {
	case w.found == condemned || !whole && !w.fresh:
		return cmp.Or(w.note(condemned), w.refusal("commits are missing from the write-ahead log"))
	case newest < w.found:
		return w.refusal(fmt.Sprintf("the store has rolled back to commit %d, and %d were acknowledged", newest, w.found))
	}
	return nil
}

func (w *witness) note(commit uint64) error {
	_, err := w.file.WriteAt(store.AppendSealed(nil, witnessFile, binary.BigEndian.AppendUint64(nil, commit)), 0)
	if w.unsynced.Store(true); w.fresh {
		w.fresh, err = false, cmp.Or(err, w.sync())
	}
	return err
}

func (w *witness) sync() error {
	if w.unsynced.Swap(false) {
		return w.file.Sync()
	}
	return nil
}

func (w *witness) close() error { return cmp.Or(w.sync(), w.file.Close()) }
