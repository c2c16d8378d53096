package badgerstore

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/durable"
	"github.com/halfway/halfway/store/engine"
)

// mostWaitingJobs bounds the segments that wait to be sealed. Past it, writers wait for the disk.
const mostWaitingJobs = 2

// volume is an engine.Volume. A batch is synced to the journal, and then fed to the
// open segment's Badger database. The journal is kept until that database has been closed,
// synced and read back. So Badger never has to recover from a crash: its unfinished databases are built again.
type volume struct {
	dir      string
	log      *slog.Logger
	segments *segments
	journals *journals
	witness  *witness

	recovered []engine.Batch
	journal   *journal // of the open segment, or nil
	feeder    *feeder

	jobs      *jobQueue    // they sync, seal and remove
	usedBytes atomic.Int64 // by the sealed segments

	alive   context.Context // its cause is the first failure
	end     context.CancelCauseFunc
	closing sync.Once
}

func openVolume(dir string, log *slog.Logger) (*volume, error) {
	v := &volume{dir: dir, log: log, journals: &journals{dir: filepath.Join(dir, JournalDir)}}
	v.alive, v.end = context.WithCancelCause(context.Background())
	v.segments = newSegments(v.alive, filepath.Join(dir, SegmentsDir), v.fail)
	err := v.checkRoom(0)
	if err == nil {
		err = checkFormat(dir)
	}
	if err == nil {
		err = v.recover()
	}
	var sealed []uint32
	if err == nil {
		sealed, err = numbersIn(v.segments.dir)
	}
	if err != nil {
		v.end(err)
		return v, err
	}
	v.jobs = startJobs(v.alive, v.fail, mostWaitingJobs)
	v.jobs.add(func() error {
		v.countSealed(sealed)
		return nil
	})
	v.feeder = newFeeder(v)
	go v.syncWitness()
	return v, nil
}

// fail is for background work, which has no caller to tell.
func (v *volume) fail(err error) {
	if v.alive.Err() == nil {
		v.log.Error("the store has failed, and takes no more writes", "error", err)
		v.end(err)
	}
}

// Log implements engine.Volume.
func (v *volume) Log() ([]engine.Batch, error) {
	defer func() { v.recovered = nil }()
	return v.recovered, nil
}

// Append implements engine.Volume.
func (v *volume) Append(batch engine.Batch) error {
	err := v.append(batch)
	if err != nil {
		v.end(err)
	}
	return err
}

func (v *volume) append(batch engine.Batch) (err error) {
	if err := cmp.Or(context.Cause(v.alive), v.checkRoom(2*int64(len(batch.Changes)+len(batch.Data)))); err != nil {
		return err
	}
	if v.journal == nil || v.journal.segment != batch.Segment {
		if err := v.finishSegment(); err != nil {
			return err
		}
		if v.journal, err = v.journals.create(batch.Segment); err != nil {
			return err
		}
	}
	if err := v.feeder.append(v.journal, batch); err != nil {
		return err
	}
	return v.witness.note(batch.Number)
}

func (v *volume) syncWitness() {
	for seconds := time.Tick(time.Second); ; v.jobs.add(v.witness.sync) {
		select {
		case <-seconds:
		case <-v.alive.Done():
			return
		}
	}
}

// later runs a job once Badger has the bundles that are queued, and after the jobs before it.
func (v *volume) later(job func() error) {
	v.feeder.jobs.add(func() error {
		v.jobs.add(job)
		return nil
	})
}

// finishSegment has the open segment sealed.
func (v *volume) finishSegment() error {
	journal := v.journal
	if v.journal = nil; journal == nil {
		return nil
	}
	if err := journal.file.Close(); err != nil {
		return err
	}
	v.feeder.flush()
	v.feeder.jobs.add(func() error {
		written := v.feeder.takeSegment()
		v.jobs.add(func() error {
			if err := v.seal(written); err != nil {
				return err
			}
			v.journals.finished = append(v.journals.finished, journal.span)
			return nil
		})
		return nil
	})
	return nil
}

func (v *volume) seal(writing *segment) error {
	if writing == nil {
		return nil
	}
	if err := v.segments.seal(writing); err != nil {
		return err
	}
	v.usedBytes.Add(sizeOf(writing.dir))
	return nil
}

// Read implements engine.Volume.
func (v *volume) Read(extents []engine.Extent) ([][]byte, error) {
	read := make([][]byte, len(extents))
	for i, extent := range extents {
		read[i] = make([]byte, 0, extent.Length)
		keep := func(piece []byte) { read[i] = append(read[i], piece...) }
		if v.feeder.visit(extent, keep) {
			continue
		}
		if err := v.segments.visit(extent, keep); err != nil {
			return nil, err
		}
	}
	return read, nil
}

// Release implements engine.Volume. The journals go first, since the next start
// would build a removed segment again from its journal.
func (v *volume) Release(logBefore uint64, segments []uint32) error {
	v.later(func() error { return v.journals.release(logBefore) })
	if len(segments) > 0 {
		// The engine forgets the segments once this returns. If a crash then left them on
		// the disk, nothing would ever remove them, so this waits until they are gone.
		removed := make(chan struct{})
		v.later(func() error {
			err := v.remove(segments)
			if err == nil {
				close(removed)
			}
			return err
		})
		select {
		case <-removed:
		case <-v.alive.Done():
		}
	}
	return context.Cause(v.alive)
}

func (v *volume) remove(segments []uint32) error {
	for _, number := range segments {
		v.usedBytes.Add(-sizeOf(v.segments.path(number)))
		if err := v.segments.remove(number); err != nil {
			return err
		}
	}
	return durable.SyncDirectory(v.segments.dir)
}

func (v *volume) close() (err error) {
	v.closing.Do(func() {
		if v.jobs != nil && v.alive.Err() == nil {
			last := v.journal
			if last != nil {
				err = last.file.Truncate(last.end)
			}
			err = cmp.Or(err, v.finishSegment())
			v.later(v.journals.removeSpare)
			v.feeder.jobs.finish()
			v.jobs.finish()
			err = cmp.Or(err, context.Cause(v.alive))
		}
		// After a failure the files stay as a crash would leave them.
		v.end(store.ErrClosed)
		if v.jobs != nil {
			<-v.feeder.jobs.ended
			<-v.jobs.ended
		}
		if v.journal != nil {
			_ = v.journal.file.Close()
		}
		v.segments.close()
		if v.witness != nil {
			err = cmp.Or(err, v.witness.close())
		}
	})
	return err
}
