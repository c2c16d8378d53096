package queue

import (
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

const (
	sweepEvery = time.Second
	// sweepAgain spreads a busy topic's removals out, so that requests do not wait behind a second's worth.
	sweepAgain = 20 * time.Millisecond
	sweepStep  = 512
	// retryAfterFault keeps a damaged record from flooding the log.
	retryAfterFault = 30 * time.Second
	recentFor       = 2 * time.Second
)

// sweeper removes the old end of a topic's log. A dead letter does not hold the
// log back: its entry stays behind, pinned, until no group wants it.
type sweeper struct {
	writer.Timer
	oldestAt   int64 // when the entry at First joined, or zero if not known
	reviewFrom int64 // the next pinned entry to look at, or zero
	reviewOwed bool  // a pinned entry may have been let go since this review began
}

// nextSweep is aligned, so that all topics share one wake-up.
func nextSweep(b *writer.Batch) int64 {
	return b.Now() - b.Now()%int64(sweepEvery) + int64(sweepEvery)
}

func (t *topic) reviewPinnedEntries() { t.sweeper.reviewOwed = true }

func (t *topic) sweep(b *writer.Batch) {
	t.forgetRecent(b)
	for _, g := range t.groups {
		if len(g.joined) == 0 && len(g.Tags) > 0 && g.cursor < t.Next {
			b.Soon(&g.timer) // to pass over what its filter rejects
		}
	}
	first := t.First
	more, err := t.trim(b)
	if err == nil && more {
		b.KeepUp(&t.sweeper.Timer)
		return
	}
	if err == nil {
		more, err = t.removePinnedEntries(b)
	}
	switch {
	case err != nil:
		t.queue.config.Log.Error("retention is held up", "topic", t.Name, "error", err)
		b.Set(&t.sweeper.Timer, b.Now()+int64(retryAfterFault))
	case more:
		b.Later(&t.sweeper.Timer)
	case t.Deleted:
		b.Delete(t.recordKey)
		delete(t.queue.byID, t.id)
	case t.First != first:
		b.Set(&t.sweeper.Timer, b.Now()+int64(sweepAgain))
	default:
		b.Set(&t.sweeper.Timer, nextSweep(b))
	}
}

// forgetRecent keeps the memory of all topics together in step with the rate of commits.
func (t *topic) forgetRecent(b *writer.Batch) {
	cutoff := b.Ago(recentFor)
	old := sort.Search(len(t.recent), func(i int) bool { return t.recent[i].JoinedAt > cutoff })
	if t.recent = t.recent[old:]; len(t.recent) == 0 && t.recent != nil {
		t.recent = nil
		b.Soon(&t.announcer) // the feed holds them too
	}
}

func (t *topic) expired(b *writer.Batch, joinedAt int64) bool {
	retention := t.Retention
	if retention == 0 && len(t.groups) > 0 {
		retention = t.queue.config.Retention
	}
	return t.Deleted ||
		t.MaxBytes != 0 && t.bytesAdded-t.bytesRemoved > t.MaxBytes ||
		retention != 0 && joinedAt <= b.Ago(retention)
}

// firstOwed is the lowest offset in the log that some group has not settled.
func (t *topic) firstOwed() int64 {
	first := t.Next
	for _, g := range t.groups {
		first = min(first, g.firstOwed())
	}
	return first
}

func (t *topic) trim(b *writer.Batch) (more bool, err error) {
	if t.First == t.Next || !t.expired(b, t.sweeper.oldestAt) {
		return false, nil
	}
	settled := t.firstOwed() - t.First
	if settled == 0 {
		return false, nil
	}
	entries, err := t.Read(b, t.First, int(min(settled, sweepStep)))
	if errors.Is(err, store.ErrCorrupt) {
		// Every group is done with it, and it must not keep the disk from being freed.
		t.queue.config.Log.Error("retention passed over a damaged entry", "topic", t.Name, "error", err)
		if err := t.replaceDamaged(b, t.First); err != nil {
			return false, err
		}
		t.First++
		t.changed(b)
		return true, nil
	}
	if err != nil {
		return false, err
	}
	if young := slices.IndexFunc(entries, func(e Entry) bool { return !t.expired(b, e.JoinedAt) }); young >= 0 {
		t.sweeper.oldestAt, entries = entries[young].JoinedAt, entries[:young]
	} else {
		more = true
	}
	t.fetchOwners(b, entries)
	dead, err := t.deadAmong(b, t.First, t.First+int64(len(entries)))
	if err != nil {
		return false, err
	}
	for _, entry := range entries {
		if b.Full() || !t.expired(b, entry.JoinedAt) {
			t.sweeper.oldestAt = entry.JoinedAt
			return true, nil
		}
		if dead[entry.Offset] {
			b.Put(t.pinnedEntryKey(entry.Offset), record.Number(1))
		} else if err := t.remove(b, entry); err != nil {
			t.sweeper.oldestAt = 0
			return false, err
		}
		t.First++
		t.bytesRemoved = entry.bytesBefore + int64(entry.Size)
		t.changed(b)
	}
	return more, nil
}

// replaceDamaged deletes an unreadable entry, unless a dead letter needs it and has a copy.
func (t *topic) replaceDamaged(b *writer.Batch, offset int64) error {
	b.Delete(t.key(offset))
	for _, g := range t.groups {
		letter, err := g.findDead(b, offset)
		if letter != nil {
			b.Put(t.key(offset), letter.appendTo(nil))
			b.Put(t.pinnedEntryKey(offset), record.Number(1))
		} else if err != nil && !errors.Is(err, store.ErrCorrupt) {
			return err
		}
	}
	return nil
}

// fetchOwners reads together what removing the entries will read.
func (t *topic) fetchOwners(b *writer.Batch, entries []Entry) {
	for _, entry := range entries {
		t.queue.config.Owner.WantRelease(b, entry.Ref)
	}
	b.Fetch()
}

// deadAmong finds the dead letters from first up to end, where there are at most sweepStep.
func (t *topic) deadAmong(b *writer.Batch, first, end int64) (map[int64]bool, error) {
	dead := map[int64]bool{}
	for _, g := range t.groups {
		if g.dead == 0 {
			continue
		}
		letters, err := b.Scan(g.deadKey(first), g.deadKey(end), sweepStep)
		if err != nil {
			return nil, err
		}
		for _, offset := range offsetsOf(letters) {
			dead[int64(offset)] = true
		}
	}
	return dead, nil
}

func (t *topic) remove(b *writer.Batch, entry Entry) error {
	if err := t.queue.config.Owner.Release(b, entry.Ref); errors.Is(err, store.ErrCorrupt) {
		t.queue.config.Log.Error("retention passed over a damaged transaction", "topic", t.Name, "error", err)
	} else if err != nil {
		return err
	}
	b.Delete(t.key(entry.Offset))
	return nil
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
	dead, err := t.deadAmong(b, s.reviewFrom, end)
	if err != nil {
		return false, err
	}
	entries, err := t.entriesAt(b, slices.DeleteFunc(offsetsOf(pinned), func(offset uint64) bool {
		return dead[int64(offset)] || t.redriven(int64(offset))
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
	}
	if s.reviewFrom = end; len(pinned) == sweepStep {
		return true, nil
	}
	s.reviewFrom = 0
	return s.reviewOwed && t.Deleted, nil
}

func (t *topic) redriven(offset int64) bool {
	for _, g := range t.groups {
		if g.items[offset] != nil {
			return true
		}
	}
	return false
}

func offsetsOf(pairs []store.Pair) []uint64 {
	offsets := make([]uint64, len(pairs))
	for i, pair := range pairs {
		offsets[i] = record.LastNumber(pair.Key)
	}
	return offsets
}

// entriesAt reads entries that need not be neighbours.
func (t *topic) entriesAt(from store.Reader, offsets []uint64) ([]Entry, error) {
	keys := make([]string, len(offsets))
	for i, offset := range offsets {
		keys[i] = t.key(int64(offset))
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
