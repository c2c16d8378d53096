package queue

import (
	"maps"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/writer"
)

// Preview is a dry run of PutTopic, in progress.
type Preview struct {
	Topic    string
	Settings TopicSettings
	Result   api.Topic

	unchecked stretch // of what would be trimmed, the part not yet searched for dead letters
}

// Preview says what a topic's settings would remove now, and changes nothing. It
// does one step, and must be called again until it is done.
func (q *Queue) Preview(b *writer.Batch, p *Preview) (done bool, err error) {
	t := q.topics[p.Topic]
	if t == nil {
		t = &topic{queue: q, Log: Log{Name: p.Topic, First: 1, Next: 1}}
	}
	if p.Result.WouldRemove == nil || p.Result.Epoch != t.Epoch {
		current := t.TopicSettings
		t.TopicSettings = p.Settings
		p.Result = t.describe()
		p.unchecked, p.Result.WouldRemove, err = t.trimmable(b)
		if t.TopicSettings = current; err != nil {
			return true, err
		}
	}
	// A dead letter leaves the log and stays stored, so it does not count.
	dead, end, err := t.deadAmong(b, p.unchecked.first, p.unchecked.end)
	if err != nil {
		return true, err
	}
	kept, err := t.entriesAt(b, slices.Collect(maps.Keys(dead)))
	for _, entry := range kept {
		p.Result.WouldRemove.Messages--
		p.Result.WouldRemove.Bytes -= int64(entry.Size)
	}
	p.unchecked.first = end
	if err == nil && end == p.unchecked.end {
		return true, q.CheckRoom(p.Topic)
	}
	return err != nil, err
}

// trimmable finds by search what trim would take off the log one entry at a time.
func (t *topic) trimmable(b *writer.Batch) (stretch, *api.Removal, error) {
	bySize, err := t.search(b, func(e *Entry) bool { return !t.oversized(e.bytesBefore) })
	if err != nil {
		return stretch{}, nil, err
	}
	byAge, err := t.search(b, func(e *Entry) bool { return t.lifeLeft(b, e.JoinedAt) > 0 })
	if err != nil {
		return stretch{}, nil, err
	}
	if t.Retention == 0 {
		byAge = min(byAge, t.unclaimed.firstFrom(bySize))
	}
	end, bytesBefore := min(max(bySize, byAge), t.firstOwed()), t.bytesAdded
	if end < t.Next {
		var entry Entry
		entry, err = t.entryAt(b, end)
		bytesBefore = entry.bytesBefore
	}
	return stretch{t.First, end}, &api.Removal{Messages: end - t.First, Bytes: bytesBefore - t.bytesRemoved}, err
}
