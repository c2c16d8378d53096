package badgerstore

import (
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/halfway/halfway/store/engine"
)

const (
	// A bundle goes to Badger when it has bundleBytes, or is bundleAge old. Badger then syncs it.
	// A larger one would hold up the journal's syncs, which share the disk.
	bundleBytes = 1 << 20
	bundleAge   = time.Second
	// Writers wait once Badger is this far behind the journal.
	mostWaitingBytes   = 8 << 20
	mostWaitingBundles = 16
	spareBundles       = 4
)

// feeder copies batches from the journal's buffers to Badger, in the background. Badger
// writes through mapped files, where one page fault can take as long as a hundred syncs
// of the journal, so no caller waits for it. Until then the blocks are read from memory.
type feeder struct {
	volume *volume
	jobs   *jobQueue
	room   *semaphore.Weighted

	mutex     sync.Mutex // guards gathering
	gathering *bundle
	// spare is not a sync.Pool, which would drop them. Clearing a new one took a virtual machine up to 30 ms.
	spare chan *bundle

	blocksMutex sync.RWMutex
	blocks      map[engine.Address][]byte // those that Badger does not have yet

	writing *segment // nil until the open segment has data; only the jobs touch it
}

// bundle is some consecutive batches of one segment.
type bundle struct {
	entries []byte         // as the journal wrote them
	batches []engine.Batch // those with data, which lies in entries
	timer   *time.Timer
}

func newBundle() *bundle { return &bundle{entries: make([]byte, 0, 2*bundleBytes)} }

func newFeeder(v *volume) *feeder {
	f := &feeder{
		volume: v, jobs: startJobs(v.alive, v.fail, mostWaitingBundles),
		room: semaphore.NewWeighted(mostWaitingBytes), spare: make(chan *bundle, spareBundles), blocks: map[engine.Address][]byte{},
	}
	for range spareBundles {
		f.spare <- newBundle()
	}
	return f
}

// append makes a batch durable in the journal, and readable.
func (f *feeder) append(to *journal, batch engine.Batch) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.gathering == nil {
		select {
		case f.gathering = <-f.spare:
		default:
			f.gathering = newBundle()
		}
		f.gathering.timer = time.AfterFunc(bundleAge, f.flush)
	}
	b := f.gathering
	var err error
	if b.entries, batch.Data, err = to.append(b.entries, batch); err != nil {
		return err
	}
	if batch.Changes = nil; len(batch.Data) > 0 {
		b.batches = append(b.batches, batch)
		f.blocksMutex.Lock()
		f.blocks[batch.Address] = batch.Data
		f.blocksMutex.Unlock()
	}
	if len(b.entries) >= bundleBytes {
		f.flushLocked()
	}
	return nil
}

// flush queues what has gathered.
func (f *feeder) flush() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.flushLocked()
}

func (f *feeder) flushLocked() {
	b := f.gathering
	if f.gathering = nil; b == nil {
		return
	}
	b.timer.Stop()
	weight := int64(min(len(b.entries), mostWaitingBytes))
	if f.room.Acquire(f.volume.alive, weight) == nil {
		f.jobs.add(func() error {
			defer f.room.Release(weight)
			return f.put(b)
		})
	}
}

func (f *feeder) put(b *bundle) (err error) {
	if len(b.batches) > 0 {
		if f.writing == nil {
			if f.writing, err = f.volume.segments.create(b.batches[0].Segment); err != nil {
				return err
			}
		}
		if err := f.writing.put(b.batches); err != nil {
			return err
		}
		// If the whole segment were synced only when it is sealed, that would hold up the journal for a tenth of a second.
		if db, jobs := f.writing.db, f.volume.jobs; jobs.idle() {
			jobs.add(func() error { return badgerError(db.Sync()) })
		}
	}
	f.blocksMutex.Lock()
	for _, batch := range b.batches {
		delete(f.blocks, batch.Address)
	}
	f.blocksMutex.Unlock()
	if cap(b.entries) <= 3*max(len(b.entries), bundleBytes) { // a grown buffer is kept only while large batches fill it
		clear(b.batches)
		b.entries, b.batches = b.entries[:0], b.batches[:0]
		select {
		case f.spare <- b:
		default:
		}
	}
	return nil
}

// takeSegment ends the open segment. It is for a job, and returns nil if the segment got no data.
func (f *feeder) takeSegment() *segment {
	written := f.writing
	f.writing = nil
	return written
}

// visit shows an extent, if its block is still waiting.
func (f *feeder) visit(extent engine.Extent, piece func([]byte)) (found bool) {
	f.blocksMutex.RLock()
	defer f.blocksMutex.RUnlock()
	block := f.blocks[extent.Address]
	if found = block != nil && int(extent.Offset)+int(extent.Length) <= len(block); found {
		piece(block[extent.Offset:][:extent.Length])
	}
	return found
}
