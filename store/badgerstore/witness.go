package badgerstore

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/halfway/halfway/store"
)

const (
	witnessFile = "last-commit"
	// condemned stands in the file once a loss has been seen. Opening repairs
	// Badger's log, so a second look would find nothing wrong.
	condemned = math.MaxUint64
)

// witness keeps the numbers of Badger's latest commit and of the latest batch
// outside the logs, because one bad bit in a log hides all that follows it. It is
// written after each of them and synced each second, so it is never ahead of the truth.
type witness struct {
	file          *os.File
	commit, batch uint64 // as found

	mutex    sync.Mutex
	fresh    bool // it stays empty until the first write, which may be the one that renews the epochs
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
		var numbers [16]byte
		if value, damage := store.Unseal(witnessFile, sealed); damage != nil || copy(numbers[:], value) < 8 {
			err = w.refusal("the file " + witnessFile + " is unreadable")
		}
		w.commit, w.batch = binary.BigEndian.Uint64(numbers[:]), binary.BigEndian.Uint64(numbers[8:])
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

// judge compares what the logs hold with what was once acknowledged.
func (w *witness) judge(commit, batch uint64, whole bool) error {
	const gap = "commits are missing from the write-ahead log"
	switch {
	case w.commit == condemned:
		return w.refusal(gap)
	case commit < w.commit:
		return w.refusal(fmt.Sprintf("the store has rolled back to commit %d, and %d were acknowledged", commit, w.commit))
	case batch < w.batch:
		return w.refusal(fmt.Sprintf("the journal has rolled back to batch %d, and %d were acknowledged", batch, w.batch))
	case !whole && !w.fresh:
		return cmp.Or(w.note(func() (_, _ uint64) { return condemned, 0 }), w.refusal(gap))
	}
	return nil
}

// note asks for the numbers itself, so that of two callers the later writes the newer.
func (w *witness) note(latest func() (commit, batch uint64)) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	commit, batch := latest()
	numbers := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 32), commit), batch)
	_, err := w.file.WriteAt(store.Seal(numbers, 0, witnessFile), 0)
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
