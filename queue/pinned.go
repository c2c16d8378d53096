package queue

import (
	"maps"
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// A dead letter does not hold its log back. When retention passes it, its entry
// stays behind, pinned, until no group has it as a dead letter or has redriven it.

// reviewPinnedEntries is called when a group may have let go of one.
func (t *topic) reviewPinnedEntries(b *writer.Batch) {
	t.sweeper.reviewOwed = t.First > 1
	t.wakeSweeper(b)
}

// anyPinned reports whether a stretch has a pinned entry. For one offset it needs
// only a key, which the batch may have fetched.
func (t *topic) anyPinned(from store.Reader, s stretch) (bool, error) {
	if s.end-s.first == 1 {
		value, err := record.Get(from, t.pinnedEntryKey(s.first))
		return value != nil, err
	}
	pinned, err := from.Scan(t.pinnedEntryKey(s.first), t.pinnedEntryKey(s.end), 1)
	return len(pinned) > 0, err
}

// deadAmong finds the dead letters from first up to reached. That is end, unless
// some group has more than sweepStep of them there.
func (t *topic) deadAmong(b *writer.Batch, first, end int64) (dead map[int64]bool, reached int64, err error) {
	dead = map[int64]bool{}
	for _, g := range t.groups.Scan {
		if g.dead == 0 || first == end {
			continue
		}
		letters, err := b.Scan(g.deadKey(first), g.deadKey(end), sweepStep)
		if err != nil {
			return nil, 0, err
		}
		for i, offset := range offsetsOf(letters) {
			if dead[offset] = true; i == sweepStep-1 {
				end = offset + 1
			}
		}
	}
	maps.DeleteFunc(dead, func(offset int64, _ bool) bool { return offset >= end })
	return dead, end, nil
}

func (t *topic) pinnedEntryKey(offset int64) string {
	return record.Key(record.PinnedEntry, t.id, uint64(offset))
}

func (t *topic) removePinnedEntries(b *writer.Batch) (more bool, err error) {
	s := &t.sweeper
	if s.reviewFrom == 0 {
		if !s.reviewOwed {
			return false, nil
		}
		s.reviewFrom, s.reviewOwed = 1, false
	}
	pinned, err := b.Scan(t.pinnedEntryKey(s.reviewFrom), t.pinnedEntryKey(t.First), sweepStep)
	if err != nil {
		return false, err
	}
	end := t.First
	if len(pinned) == sweepStep {
		end = int64(record.LastNumber(pinned[sweepStep-1].Key)) + 1
	}
	dead, end, err := t.deadAmong(b, s.reviewFrom, end)
	if err != nil {
		return false, err
	}
	entries, err := t.entriesAt(b, slices.DeleteFunc(offsetsOf(pinned), func(offset int64) bool {
		return offset >= end || dead[offset] || t.redriven(offset)
	}))
	if err != nil {
		return false, err
	}
	t.fetchOwners(b, entries)
	for _, entry := range entries {
		if b.Full() {
			return true, nil
		}
		if err := t.remove(b, entry); err != nil {
			return false, err
		}
		b.Delete(t.pinnedEntryKey(entry.Offset))
		for _, h := range t.histories.all() {
			h.reviewFrom(entry.Offset + 1)
		}
	}
	if s.reviewFrom = end; end < t.First {
		return true, nil
	}
	s.reviewFrom = 0
	return s.reviewOwed && t.Deleted, nil
}

func (t *topic) redriven(offset int64) bool {
	for _, g := range t.groups.Scan {
		if g.items[offset] != nil {
			return true
		}
	}
	return false
}

func offsetsOf(pairs []store.Pair) []int64 {
	offsets := make([]int64, len(pairs))
	for i, pair := range pairs {
		offsets[i] = int64(record.LastNumber(pair.Key))
	}
	return offsets
}

// entriesAt reads entries that need not be neighbours.
func (t *topic) entriesAt(from store.Reader, offsets []int64) ([]Entry, error) {
	keys := make([]string, len(offsets))
	for i, offset := range offsets {
		keys[i] = t.key(offset)
	}
	values, err := from.Get(keys...)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(keys))
	for i, key := range keys {
		if entries[i], err = decodeEntry(key, values[i]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
