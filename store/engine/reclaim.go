package engine

import (
	"cmp"
	"slices"
)

// Retention removes the oldest messages first, so most segments simply run
// empty, and are removed at no cost. One that a few records keep alive (a dead
// letter, a topic with a long retention) is emptied by copying those forward.
const (
	// Copying starts when the garbage is more than 1/garbageShare of the live data.
	garbageShare = 5
	// A segment with less than 1/almostEmpty of its data alive is always worth copying.
	almostEmpty = 32
	// Each segment counts as 1/segmentOverhead of a full one more than it holds, so that tiny ones get removed too.
	segmentOverhead = 512
	// A victim is a segment that a checkpoint empties. Each pointer is compared with every victim, so they must be few.
	mostVictims = 32
)

// usage is what a segment holds, in bytes of data, as of the latest checkpoint.
type usage struct {
	total, live int64

	liveBefore int64  // when victims were last chosen
	stuckAt    int64  // what copying could not move, because it is damaged
	unusedFrom uint64 // the first version that needs none of it, or zero
}

func (e *Engine) usageOf(segment uint32) *usage {
	if e.segments[segment] == nil {
		e.segments[segment] = new(usage)
	}
	return e.segments[segment]
}

// countWritten needs appending held.
func (e *Engine) countWritten() {
	for number, bytes := range e.head.written {
		if bytes > 0 {
			e.usageOf(number).total += bytes
		}
	}
	clear(e.head.written)
}

// status reports whether there are changes in memory, and which segment is being filled.
func (e *Engine) status() (changed bool, open uint32) {
	e.appending.Lock()
	defer e.appending.Unlock()
	if e.countWritten(); e.head.activeBytes == 0 {
		e.head.buffer = nil // of a thousand namespaces, most are idle
	}
	return e.head.activeBytes > 0, e.head.next.Segment
}

// maintain is one round of the engine's own work.
func (e *Engine) maintain() error {
	changed, open := e.status()
	if !changed {
		e.mergedBelow = open
		// An idle store would never fill the open segment, and so never get its garbage back.
		if u := e.segments[open]; u != nil && u.total-u.live > max(u.live, int64(e.SegmentBytes/8)) {
			e.endSegment()
			e.wake()
		}
	}
	victims := e.chooseVictims(changed)
	if !changed && len(victims) == 0 {
		e.buffers = mergeBuffers{}
		return e.release()
	}
	if err := e.checkpoint(victims); err != nil {
		return err
	}
	for _, number := range victims {
		if segment := e.segments[number]; segment != nil {
			segment.stuckAt = segment.live
		}
	}
	if len(victims) > 0 {
		e.wake() // there may be more
	}
	return nil
}

// chooseVictims picks the segments that free the most for the least copying, up to one segment's worth of it.
func (e *Engine) chooseVictims(busy bool) (victims []uint32) {
	type candidate struct {
		number        uint32
		live, garbage int64
		liveShare     float64
	}
	var candidates []candidate
	var live, garbage int64
	for number, u := range e.segments {
		// A segment that retention is working through will soon be empty by itself.
		draining := u.live > 0 && u.liveBefore-u.live > u.live/16
		stuck := u.live > 0 && u.live == u.stuckAt
		if number < e.mergedBelow && u.unusedFrom == 0 && !draining && !stuck {
			size := u.total + int64(e.SegmentBytes/segmentOverhead)
			candidates = append(candidates, candidate{number, u.live, size - u.live, float64(u.live) / float64(size)})
			garbage += size - u.live
		}
		u.liveBefore, live = u.live, live+u.live
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.liveShare, b.liveShare) })
	allowed, copying := live/garbageShare+int64(e.SegmentBytes/8), int64(0)
	if busy { // a small store that is busy would otherwise keep copying what is about to expire
		allowed = max(allowed, int64(e.SegmentBytes))
	}
	for _, c := range candidates[:min(len(candidates), mostVictims)] {
		worthIt := garbage > allowed || c.liveShare*almostEmpty < 1
		if copying += c.live; !worthIt || len(victims) > 0 && copying > int64(e.SegmentBytes) {
			break
		}
		victims, garbage = append(victims, c.number), garbage-c.garbage
	}
	return victims
}

// release gives the volume back the log and the segments that no reader can need any more.
func (e *Engine) release() error {
	e.retired = slices.DeleteFunc(e.retired, func(v *version) bool { return v.readers.Load() == 0 })
	oldest := e.version.number
	if len(e.retired) > 0 {
		oldest = e.retired[0].number
	}
	var unused []uint32
	for number, u := range e.segments {
		if u.unusedFrom != 0 && u.unusedFrom <= oldest {
			unused = append(unused, number)
			delete(e.segments, number)
		}
	}
	if len(unused) == 0 && e.logNeededFrom == e.logReleasedTo {
		return nil
	}
	e.logReleasedTo = e.logNeededFrom
	return e.volume.Release(e.logNeededFrom, unused)
}
