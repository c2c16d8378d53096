package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

const (
	// entryOverhead is about what a change takes in memory, beyond its own bytes.
	entryOverhead = 96
	// Writers wait once the changes in memory are this many checkpoints' worth.
	mostCheckpointsBehind = 3
	// groupBytes bounds the writes that share a sync, unless one writer alone brings more.
	groupBytes = 8 << 20
	// aheadBytes is the log from which a batch is worth a copy of the changes. See rememberAhead.
	aheadBytes = 16 << 10
	// keptBufferBytes is the largest buffer that stays allocated between batches.
	keptBufferBytes = 4 << 20
)

var errReadOnly = errors.New("the store was opened for reading only")

// head is where the next batch goes.
type head struct {
	number uint64 // of the latest batch
	next   Address
	bytes  int // appended to the current segment
	// reserved means that a checkpoint holds an address in this segment, which must stay open for it.
	reserved bool

	written         map[uint32]int64 // the bytes of data in each segment that its usage does not count yet
	activeBytes     int              // what the active changes take
	checkpointWrote int              // what the latest checkpoint appended
	buffer          []byte
}

// newSegment ends the current segment, unless nothing is in it.
func (h *head) newSegment() {
	if h.next.Block > 0 {
		h.next, h.bytes = Address{Segment: h.next.Segment + 1}, 0
	}
}

// takeAddress needs appending held.
func (e *Engine) takeAddress() Address {
	h := &e.head
	if h.bytes >= e.SegmentBytes && !h.reserved {
		h.newSegment()
		e.wake() // a checkpoint lets the volume drop the last segment's log
	}
	h.next.Block++
	return Address{Segment: h.next.Segment, Block: h.next.Block}
}

// request is one call of Apply.
type request struct {
	writes              []store.Write
	logBytes, dataBytes int
	done                bool
	err                 error
}

func newRequest(writes []store.Write) *request {
	r := &request{writes: writes}
	for _, write := range writes {
		line := entry{key: write.Key, value: value{inline: write.Value}}
		if len(write.Value) > inlineBytes {
			line.value = value{at: pointer{Extent: Extent{Address: Address{Segment: 1}}}}
			r.dataBytes += len(write.Value)
		}
		r.logBytes += line.size()
	}
	return r
}

// Apply implements store.Store. Whichever caller gets to append takes the writes
// of all who are waiting, so namespaces share a sync.
func (e *Engine) Apply(writes []store.Write) error {
	if err := store.CheckWrites(writes, MaxWrites); err != nil {
		return e.fail(err)
	}
	own := newRequest(writes)
	e.queue.Lock()
	e.waiting = append(e.waiting, own)
	e.queue.Unlock()

	e.appending.Lock()
	defer e.appending.Unlock()
	for !own.done {
		if e.head.activeBytes >= mostCheckpointsBehind*e.CheckpointBytes && e.failure() == nil {
			e.wake()
			e.hasRoom.Wait()
			continue
		}
		group := e.takeWaiting()
		err := e.commit(group)
		for _, r := range group {
			r.done, r.err = true, err
		}
	}
	return own.err
}

func (e *Engine) takeWaiting() []*request {
	e.queue.Lock()
	defer e.queue.Unlock()
	count := 0
	for size := 0; count < len(e.waiting) && size < groupBytes; count++ {
		size += e.waiting[count].logBytes + e.waiting[count].dataBytes
	}
	group := slices.Clone(e.waiting[:count])
	e.waiting = slices.Delete(e.waiting, 0, count)
	return group
}

func (e *Engine) commit(group []*request) error {
	if e.closed.Load() {
		return store.ErrClosed
	}
	logBytes, dataBytes := 0, 0
	for _, r := range group {
		logBytes, dataBytes = logBytes+r.logBytes, dataBytes+r.dataBytes
	}
	long := block{Address: e.takeAddress(), data: slices.Grow(e.head.buffer[:0], dataBytes)}
	if cap(long.data) <= keptBufferBytes {
		e.head.buffer = long.data
	}
	log := newLogEntry(logWrites, dataBytes, logBytes)
	start := len(log)
	for _, r := range group {
		for _, write := range r.writes {
			line := entry{key: write.Key, value: value{inline: write.Value}}
			if len(write.Value) > inlineBytes {
				line.value = value{at: long.add(write.Value, checksum(write.Value))}
			}
			log = line.appendTo(log)
		}
	}
	writes := record.ReadShared(log[start:])
	remember := func() error { return e.remember(writes) }
	if len(log) >= aheadBytes {
		remember = e.rememberAhead(writes)
	}
	if err := e.append(long, log); err != nil {
		return err
	}
	err := remember()
	if e.head.activeBytes >= e.checkpointDue() {
		e.wake()
	}
	return e.failLocked(err)
}

// append needs appending held.
func (e *Engine) append(data block, log record.Value) error {
	h := &e.head
	batch := Batch{Number: h.number + 1, Address: data.Address, Data: data.data}
	batch.Changes = store.Seal(log, 0, logKey(batch))
	if err := e.failure(); err != nil {
		return err
	}
	if err := e.volume.Append(batch); err != nil {
		return cmp.Or(e.failure(), e.failLocked(err))
	}
	h.number, h.bytes = batch.Number, h.bytes+len(batch.Changes)+len(batch.Data)
	h.written[data.Segment] += int64(len(batch.Data))
	return nil
}

// remember lets readers see the writes of a batch that is durable, all at once.
func (e *Engine) remember(writes record.Fields) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	bytes, err := addChanges(e.active, writes)
	e.head.activeBytes += bytes
	return err
}

// rememberAhead starts on a copy of the changes, so that the work overlaps the batch's sync
// and keeps no reader waiting. Readers see the copy once show is called. Appending must be held until then.
func (e *Engine) rememberAhead(writes record.Fields) (show func() error) {
	e.mutex.Lock()
	next := e.active.Copy()
	e.mutex.Unlock()
	var bytes int
	added := make(chan error, 1)
	go func() {
		var err error
		bytes, err = addChanges(next, writes)
		added <- err
	}()
	return func() error {
		err := <-added
		e.mutex.Lock()
		defer e.mutex.Unlock()
		e.active = next
		e.head.activeBytes += bytes
		return err
	}
}

// addChanges returns how much more memory the changes take.
func addChanges(to *changes, writes record.Fields) (bytes int, err error) {
	for writes.More() {
		line := readEntry(&writes)
		if _, replaced := to.Set(line.key, line.value); !replaced {
			bytes += entryOverhead
		}
		bytes += line.size()
	}
	return bytes, writes.Close("a batch of the log", "")
}
