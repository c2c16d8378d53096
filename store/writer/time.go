package writer

import (
	"math"
	"time"
)

// Never is the time of a timer that is off.
const Never = math.MaxInt64

// Timer is work that the writer does by itself, just before it seals a batch.
// Like a command, Fire does a bounded step; it sets the timer again for more.
type Timer struct {
	Slot
	Fire func(*Batch)
	// Chore means that no caller waits for it. It then fires just after a batch is
	// sealed, so that its work overlaps that batch's sync and does not delay it, or when
	// nothing waits for a sync. It must not change while the timer is on.
	Chore bool
}

// schedule is the timers that are on.
type schedule struct{ urgent, chores Heap[*Timer] }

func (s *schedule) heapOf(timer *Timer) *Heap[*Timer] {
	if timer.Chore {
		return &s.chores
	}
	return &s.urgent
}

func (s *schedule) next() int64 { return min(s.urgent.Next(), s.chores.Next()) }

// clock gives two times, in Unix nanoseconds. Deadlines use the steady one,
// which a jump of the wall clock does not move. What users see uses the wall.
type clock struct {
	started time.Time
	now     int64
	wall    int64
	stamp   int64
}

func (c *clock) tick() {
	now := time.Now()
	c.now = c.started.UnixNano() + int64(now.Sub(c.started))
	if now.UnixNano() < c.wall {
		c.stamp = 0
	}
	c.wall = now.UnixNano()
}

// Now is the steady time, for deadlines.
func (b *Batch) Now() int64 { return b.clock.now }

// Stamp is the wall time, made unique so that stamps keep the order of events.
func (b *Batch) Stamp() int64 {
	b.clock.stamp = max(b.clock.stamp+1, b.clock.wall)
	return b.clock.stamp
}

// Skew is what to add to a steady time to make it a wall time.
func (b *Batch) Skew() int64 { return b.clock.wall - b.clock.now }

// Ago is the latest stamp that is at least age old by both clocks.
func (b *Batch) Ago(age time.Duration) int64 { return min(b.clock.now, b.clock.wall) - int64(age) }

// Set makes the timer fire at a steady time, or turns it off with Never.
func (b *Batch) Set(timer *Timer, at int64) {
	if at == Never {
		b.timers.heapOf(timer).Remove(timer)
	} else if !timer.Queued() || timer.At != at {
		b.timers.heapOf(timer).Set(timer, at)
	}
}

// SetBy makes the timer fire no later than at.
func (b *Batch) SetBy(timer *Timer, at int64) {
	if at != Never && (!timer.Queued() || at < timer.At) {
		b.Set(timer, at)
	}
}

// Soon makes the timer fire before this batch is sealed, if it has room. A chore may wait for the next batch.
func (b *Batch) Soon(timer *Timer) { b.Set(timer, 0) }

// Later makes the timer fire once commands have had a turn.
func (b *Batch) Later(timer *Timer) { b.SetBy(timer, b.Now()+1) }

// KeepUp is Later for work that commands create, which would pile up if it got only one
// step in each batch. The timer fires again at once, until the timers have made
// several times as many writes as the latest commands.
func (b *Batch) KeepUp(timer *Timer) {
	if len(b.writes.list) < b.keepUpTo {
		b.SetBy(timer, b.Now())
	} else {
		b.Later(timer)
	}
}

// Time turns a stamp into what the API shows. Zero stays the zero time.
func Time(stamp int64) time.Time {
	if stamp == 0 {
		return time.Time{}
	}
	return time.UnixMilli(stamp / int64(time.Millisecond)).UTC()
}

// StopTimers turns every timer off.
func (b *Batch) StopTimers() {
	for _, heap := range []*Heap[*Timer]{&b.timers.urgent, &b.timers.chores} {
		for heap.Len() > 0 {
			heap.Pop()
		}
	}
}
