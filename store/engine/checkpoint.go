package engine

import (
	"slices"

	"github.com/halfway/halfway/store/record"
)

// checkpointBlockBytes bounds how long a checkpoint keeps writers from the volume.
const checkpointBlockBytes = 256 << 10

// checkpoint merges the changes in memory into the tree, and moves what still
// lives in the victims, which are segments, to the newest one. Writers go on meanwhile.
func (e *Engine) checkpoint(victims []uint32) error {
	merging, replayFrom, open := e.freeze()
	buffers := &e.buffers
	defer buffers.forget()
	buffers.changes = slices.Grow(buffers.changes[:0], merging.Len())
	merging.Scan(func(key string, v value) bool {
		buffers.changes = append(buffers.changes, entry{key: key, value: v})
		return true
	})
	out := &checkpointWriter{engine: e, block: block{data: buffers.block[:0]}}
	m := merge{engine: e, out: out, victims: victims, mergeBuffers: buffers}
	root, err := m.tree(e.version.root, buffers.changes)
	if err != nil {
		return err
	}
	if err := out.flush(encodeCheckpoint(len(out.data), root, replayFrom, e.segments)); err != nil {
		return err
	}
	buffers.block = out.data
	e.mutex.Lock()
	e.publish(&version{root: root})
	e.mutex.Unlock()
	for number, segment := range e.segments {
		if segment.live == 0 && segment.unusedFrom == 0 && number < open {
			segment.unusedFrom = e.version.number
		}
	}
	e.logNeededFrom, e.mergedBelow = replayFrom, open
	return e.release()
}

// checkpointDue is how many bytes of changes start a checkpoint. Changes that are spread over many
// topics touch a page each, so after such a checkpoint the next one gathers more. It needs appending held.
func (e *Engine) checkpointDue() int {
	return min(max(e.CheckpointBytes, 4*e.head.checkpointWrote), (mostCheckpointsBehind-1)*e.CheckpointBytes)
}

// freeze hands the active changes to a checkpoint. Later writes start with the
// batch replayFrom, and go to the segment open or a later one.
func (e *Engine) freeze() (merging *changes, replayFrom uint64, open uint32) {
	e.appending.Lock()
	defer e.appending.Unlock()
	e.countWritten()
	e.head.activeBytes, e.head.checkpointWrote = 0, 0
	e.hasRoom.Broadcast()

	e.mutex.Lock()
	defer e.mutex.Unlock()
	merging, e.active = e.active, new(changes)
	e.publish(&version{root: e.version.root, merging: merging})
	return merging, e.head.number + 1, e.head.next.Segment
}

// publish needs mutex held.
func (e *Engine) publish(next *version) {
	next.number = e.version.number + 1
	e.retired, e.version = append(e.retired, e.version), next
}

// finalCheckpoint ends with a checkpoint that is alone in its segment, so that all of the log before it can go.
func (e *Engine) finalCheckpoint() error {
	if changed, _ := e.status(); changed {
		if err := e.checkpoint(nil); err != nil {
			return err
		}
	}
	if !e.endSegment() {
		return nil
	}
	return e.checkpoint(nil)
}

// endSegment reports whether anything had been appended to the current segment.
func (e *Engine) endSegment() (wasUsed bool) {
	e.appending.Lock()
	defer e.appending.Unlock()
	wasUsed = e.head.next.Block > 0
	e.head.newSegment()
	return wasUsed
}

// checkpointWriter appends a checkpoint's pages and moved values, a block at a time.
// A block gets its address before it is filled, so that a page can point at another in the same block.
type checkpointWriter struct {
	block
	engine *Engine
}

func (w *checkpointWriter) write(data []byte, sum uint32) (pointer, error) {
	if len(w.data) >= min(checkpointBlockBytes, w.engine.SegmentBytes/4) {
		if err := w.flush(newLogEntry(logPages, len(w.data), 0)); err != nil {
			return pointer{}, err
		}
	}
	w.reserve()
	return w.add(data, sum), nil
}

func (w *checkpointWriter) reserve() {
	if e := w.engine; w.Segment == 0 {
		e.appending.Lock()
		defer e.appending.Unlock()
		w.Address = e.takeAddress()
		e.head.reserved = true
	}
}

func (w *checkpointWriter) flush(log record.Value) error {
	w.reserve()
	e := w.engine
	e.appending.Lock()
	defer e.appending.Unlock()
	e.head.reserved = false
	e.head.checkpointWrote += len(w.data)
	full := w.block
	w.block = block{data: full.data[:0]}
	return e.append(full, log)
}
