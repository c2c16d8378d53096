package queue

import (
	"math"
	"slices"

	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

const (
	// maxStretches bounds a topic's record, however often it loses its last group.
	maxStretches = 256
	// compactStep bounds how many settled offsets one ack takes off the front.
	compactStep = 2 * bitmap.PageSize
)

// stretch is the offsets from first up to, but not including, end.
type stretch struct{ first, end int64 }

func (s stretch) has(offset int64) bool { return s.first <= offset && offset < s.end }

func anyHas(stretches []stretch, offset int64) bool {
	return slices.ContainsFunc(stretches, func(s stretch) bool { return s.has(offset) })
}

// unclaimed is the messages that joined a log while it had no group, and that no
// group has settled since. The default retention keeps them: a first group that
// starts at the end, or takes other tags, is not the consumer they wait for.
type unclaimed struct {
	stretches []stretch   // in order
	settled   *bitmap.Set // the offsets within them that a group has settled; nil until there is one
}

func (u *unclaimed) settledCount() int {
	if u.settled == nil {
		return 0
	}
	return u.settled.Len()
}

func (u *unclaimed) isSettled(offset int64) bool {
	return u.settled != nil && u.settled.Has(uint64(offset))
}

func (u *unclaimed) has(offset int64) bool {
	return anyHas(u.stretches, offset) && !u.isSettled(offset)
}

func (u *unclaimed) count() (count int64) {
	for _, s := range u.stretches {
		count += s.end - s.first
	}
	return count - int64(u.settledCount())
}

// firstFrom is the lowest unclaimed offset that is at least floor.
func (u *unclaimed) firstFrom(floor int64) int64 {
	for _, s := range u.stretches {
		for offset := max(s.first, floor); offset < s.end; offset++ {
			if !u.isSettled(offset) {
				return offset
			}
		}
	}
	return math.MaxInt64
}

// add takes in the log's newest message. With no room for another stretch the
// last one grows to reach it, which keeps too much and never too little.
func (u *unclaimed) add(offset int64) {
	if n := len(u.stretches); n > 0 && (u.stretches[n-1].end == offset || n == maxStretches) {
		u.stretches[n-1].end = offset + 1
	} else {
		u.stretches = append(u.stretches, stretch{offset, offset + 1})
	}
}

// dropFirst forgets an offset if it is the lowest, and reports whether it was.
func (u *unclaimed) dropFirst(b *writer.Batch, offset int64) bool {
	if len(u.stretches) == 0 || u.stretches[0].first != offset {
		return false
	}
	if u.settled != nil {
		u.settled.Remove(b, uint64(offset))
	}
	if u.stretches[0].first++; u.stretches[0].first == u.stretches[0].end {
		u.stretches = u.stretches[1:]
	}
	return true
}

func (t *topic) claimedPrefix() string { return record.Key(record.Claimed, t.id) }

// claim notes that a group has settled a message. Claims in log order only move
// the start of a stretch, so they take no space.
func (t *topic) claim(b *writer.Batch, offset int64) {
	u := &t.unclaimed
	if !u.has(offset) {
		return
	}
	if !u.dropFirst(b, offset) {
		if u.settled == nil {
			u.settled = bitmap.New(t.claimedPrefix())
		}
		u.settled.Add(b, uint64(offset))
	}
	for i := 0; i < compactStep && len(u.stretches) > 0 && u.isSettled(u.stretches[0].first); i++ {
		u.dropFirst(b, u.stretches[0].first)
	}
	t.save(b)
}

func (u *unclaimed) appendTo(value record.Value) record.Value {
	value = value.Bool(u.settledCount() > 0).Count(len(u.stretches))
	for _, s := range u.stretches {
		value = value.Int(s.first).Int(s.end)
	}
	return value
}

func (t *topic) loadUnclaimed(b *writer.Batch, fields *record.Fields) (err error) {
	if fields.Bool() {
		t.unclaimed.settled, _, err = bitmap.Load(b, t.claimedPrefix())
	}
	for range fields.Count(maxStretches) {
		t.unclaimed.stretches = append(t.unclaimed.stretches, stretch{fields.Int(), fields.Int()})
	}
	return err
}
