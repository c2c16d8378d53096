package queue

import (
	"cmp"
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

const (
	sweepEvery = time.Second
	// A busy topic is swept once about sweepWorth entries have expired, and at most every
	// sweepAgain, so that requests do not wait behind a second's worth.
	sweepAgain = 4 * time.Millisecond
	sweepWorth = 32
	sweepStep  = 512
	// retryAfterFault keeps a damaged record from flooding the log.
	retryAfterFault = 30 * time.Second
	recentFor       = 2 * time.Second
)

// sweeper removes the old end of a topic's log, and what goes with it.
type sweeper struct {
	writer.Timer
	asleep     bool  // it is not due at the next sweep, so a change must wake it
	oldestAt   int64 // the entry at First joined no earlier than this
	nextRead   int64 // about twice what the last trim removed, so that the next reads little in vain
	reviewFrom int64 // the next pinned entry to look at, or zero
	reviewOwed bool  // a pinned entry may have been let go since this review began
}

// nextSweep is aligned, so that all topics share one wake-up.
func nextSweep(b *writer.Batch) int64 {
	return b.Now() - b.Now()%int64(sweepEvery) + int64(sweepEvery)
}

func (t *topic) wakeSweeper(b *writer.Batch) {
	if t.sweeper.asleep {
		t.sweeper.asleep = false
		b.SetBy(&t.sweeper.Timer, nextSweep(b))
	}
}

func (t *topic) sweep(b *writer.Batch) {
	t.sweeper.asleep = false
	t.forgetRecent(b)
	due := int64(writer.Never)
	for _, g := range t.groups.Scan {
		if g.readTurn == nil && g.mayPass() {
			due = nextSweep(b)
			b.Soon(&g.timer) // to pass over what its tags or filter reject, even if it is paused or has no member
		}
	}
	first, removedUpTo := t.First, t.removedUpTo
	more, err := t.trim(b)
	if err == nil && more {
		b.KeepUp(&t.sweeper.Timer)
		return
	}
	if err == nil {
		more, err = t.removePinnedEntries(b)
	}
	for _, h := range t.histories.all() {
		if err == nil && !more {
			var again int64
			again, err = t.cleanHistory(b, h)
			due, more = min(due, again), again <= b.Now()
		}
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
		b.Set(&t.sweeper.Timer, b.Now()+t.sweepGap((t.removedUpTo-removedUpTo)/(t.First-first)))
	case t.recent != nil || t.sweeper.reviewOwed:
		b.Set(&t.sweeper.Timer, nextSweep(b))
	default:
		t.sleep(b, due)
	}
}

// sweepGap is the time to the next sweep, if entries expire this far apart. The longest gap
// differs between topics, so that those that have much to remove do not all do it at once.
func (t *topic) sweepGap(between int64) int64 {
	longest := int64(sweepEvery - time.Duration(t.id%64)*sweepAgain)
	// A clock that was set back makes between negative, and by years would overflow the product.
	return max(min(between, longest/sweepWorth), int64(sweepAgain)/sweepWorth) * sweepWorth
}

// sleep puts the next sweep off until the oldest entry expires, so that idle
// topics cost the writer nothing. If it has expired and a group still owes it,
// the group wakes the sweeper.
func (t *topic) sleep(b *writer.Batch, until int64) {
	if left := t.firstLifeLeft(b, t.sweeper.oldestAt); t.First < t.Next && left > 0 {
		until = min(until, b.Now()+left)
	}
	if t.sweeper.asleep = true; until != writer.Never {
		b.Set(&t.sweeper.Timer, max(nextSweep(b), until-until%int64(sweepEvery)))
	}
}

// forgetRecent keeps the memory of all topics together in step with the rate of commits.
func (t *topic) forgetRecent(b *writer.Batch) {
	cutoff := b.Ago(recentFor)
	old := sort.Search(len(t.recent), func(i int) bool { return t.recent[i].JoinedAt > cutoff })
	if t.recent = t.recent[old:]; len(t.recent) == 0 && t.recent != nil {
		t.recent = nil
		t.refreshFeed(b) // it holds them too
	}
}

// oversized reports that the log is over its size limit, if it starts after so many bytes.
func (t *topic) oversized(bytesBefore int64) bool {
	return t.MaxBytes != 0 && t.bytesAdded-bytesBefore > t.MaxBytes
}

// lifeLeft is how much longer an entry's age alone keeps it.
func (t *topic) lifeLeft(b *writer.Batch, joinedAt int64) int64 {
	if t.Retention == 0 && t.groups.Len() == 0 {
		return int64(api.Forever)
	}
	return joinedAt - b.Ago(cmp.Or(t.Retention, t.queue.config.Retention))
}

// firstLifeLeft is how much longer the entry at First is kept, even if no group owes it.
func (t *topic) firstLifeLeft(b *writer.Batch, joinedAt int64) int64 {
	switch {
	case t.Deleted || t.oversized(t.bytesRemoved):
		return 0
	case t.Retention == 0 && t.unclaimed.has(t.First):
		return int64(api.Forever)
	}
	return t.lifeLeft(b, joinedAt)
}

func (t *topic) expired(b *writer.Batch, joinedAt int64) bool {
	return t.firstLifeLeft(b, joinedAt) <= 0
}

// dropFirst moves the start of the log past one entry.
func (t *topic) dropFirst(b *writer.Batch) {
	t.unclaimed.dropFirst(b, t.First)
	t.First++
	t.save(b)
	t.refreshFeed(b)
}

// firstOwed is the lowest offset in the log that some group has not settled.
func (t *topic) firstOwed() int64 {
	first := t.Next
	for _, g := range t.groups.Scan {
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
	entries, err := t.Read(b, t.First, int(min(settled, sweepStep, t.sweeper.nextRead+sweepWorth)))
	if errors.Is(err, store.ErrCorrupt) {
		// Every group is done with it, and it must not keep the disk from being freed.
		t.queue.config.Log.Error("retention passed over a damaged entry", "topic", t.Name, "error", err)
		if err := t.replaceDamaged(b, t.First); err != nil {
			return false, err
		}
		t.dropFirst(b)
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
	t.sweeper.nextRead = 2 * int64(len(entries))
	t.fetchOwners(b, entries)
	dead, _, err := t.deadAmong(b, t.First, t.First+int64(len(entries)))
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
		t.bytesRemoved, t.removedUpTo = entry.bytesBefore+int64(entry.Size), entry.JoinedAt
		t.dropFirst(b)
	}
	return more, nil
}

// replaceDamaged deletes an unreadable entry, unless a dead letter needs it and has a copy.
func (t *topic) replaceDamaged(b *writer.Batch, offset int64) error {
	b.Delete(t.key(offset))
	for _, g := range t.groups.Scan {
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

func (t *topic) remove(b *writer.Batch, entry Entry) error {
	if err := t.queue.config.Owner.Release(b, entry.Ref); errors.Is(err, store.ErrCorrupt) {
		t.queue.config.Log.Error("retention passed over a damaged transaction", "topic", t.Name, "error", err)
	} else if err != nil {
		return err
	}
	b.Delete(t.key(entry.Offset))
	return nil
}
