package queue

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// maxRecent bounds the end of a log that stays in memory.
const maxRecent = 16384

// TopicSettings limit what a topic keeps. Zero means not set.
type TopicSettings struct {
	Retention time.Duration
	MaxBytes  int64
}

// ParseTopicSettings validates what a user sent.
func ParseTopicSettings(sent api.TopicSettings) (settings TopicSettings, err error) {
	if sent.MaxBytes != nil {
		if settings.MaxBytes = *sent.MaxBytes; settings.MaxBytes < 1 {
			return settings, api.Invalidf("maxBytes", "is %d: give a positive size, or leave it out", settings.MaxBytes)
		}
	}
	settings.Retention, err = api.OptionalDuration("retention", sent.Retention)
	return settings, err
}

type topic struct {
	Log
	TopicSettings
	queue        *Queue
	recordKey    string
	bytesAdded   int64
	bytesRemoved int64
	unclaimed    unclaimed
	histories    *histories // nil until it has any
	// tracksUnclaimed is false for a loaded record that has no list of them.
	tracksUnclaimed bool

	groups btree.Map[string, *group]
	// hasCredit holds the groups that wait at the end of the log with a member to
	// feed. A commit touches no other group.
	hasCredit map[*group]struct{}
	feed      *Feed // nil until a tail follows it

	announcer writer.Timer
	announced int64 // the end of the log when its readers were last told
	sweeper   sweeper
}

func (q *Queue) addTopic(b *writer.Batch, t *topic) {
	t.queue, t.recordKey = q, record.Key(record.Topic, t.id)
	// A topic made anew counts from 1 again, so it is another history.
	t.Epoch = q.config.Epoch + "-" + strconv.FormatUint(t.id, 10)
	t.announced = t.Next
	t.announcer.Fire, t.sweeper.Timer = t.announce, writer.Timer{Fire: t.sweep, Chore: true}
	q.byID[t.id] = t
	if !t.Deleted {
		q.topics[t.Name] = t
		q.names.Insert(t.Name)
	}
	b.Set(&t.sweeper.Timer, nextSweep(b))
}

func (q *Queue) ensureTopic(b *writer.Batch, name string) *topic {
	t := q.topics[name]
	if t == nil {
		t = &topic{Log: Log{Name: strings.Clone(name), id: q.newID(b), First: 1, Next: 1}}
		delete(q.reserved, name)
		q.addTopic(b, t)
		t.save(b)
	}
	return t
}

func (t *topic) Encode() []byte {
	value := record.NewValue(64).Text(t.Name).Int(t.First).Int(t.Next).Int(t.bytesAdded).Int(t.bytesRemoved).
		Int(int64(t.Retention)).Int(t.MaxBytes).Bool(t.Deleted)
	return t.unclaimed.appendTo(value.Int(t.removedUpTo).Bool(t.histories != nil))
}

func (q *Queue) loadTopic(b *writer.Batch, pair store.Pair) error {
	t, fields := &topic{}, record.Read(pair.Value)
	t.id, t.Name, t.First, t.Next = record.LastNumber(pair.Key), fields.Text(), fields.Int(), fields.Int()
	t.bytesAdded, t.bytesRemoved = fields.Int(), fields.Int()
	t.Retention, t.MaxBytes, t.Deleted = time.Duration(fields.Int()), fields.Int(), fields.Bool()
	if t.tracksUnclaimed = fields.More(); t.tracksUnclaimed {
		if t.removedUpTo = fields.Int(); fields.Bool() {
			t.histories = newHistories(t.id)
		}
		if err := t.loadUnclaimed(b, &fields); err != nil {
			return err
		}
	}
	if err := fields.Close("a topic", pair.Key); err != nil {
		return err
	}
	if t.id > q.lastID || t.First < 1 || t.First > t.Next {
		return record.Damaged("topic %q does not match its log, or the count of ids", t.Name)
	}
	q.addTopic(b, t)
	t.reviewPinnedEntries(b)
	return nil
}

func (t *topic) save(b *writer.Batch) {
	b.PutLatest(t.recordKey, t)
	t.wakeSweeper(b)
}

// Place is where a message joined a log.
type Place struct {
	Topic  uint64
	Offset int64
}

// Expect returns the place of a committed message that will join a log later,
// creating the topic if need be. It has no offset yet.
func (q *Queue) Expect(b *writer.Batch, topicName string) Place {
	return Place{Topic: q.ensureTopic(b, topicName).id}
}

// Deleted reports that the topic of a place has been deleted. One made anew under its name is another.
func (q *Queue) Deleted(place Place) bool {
	t := q.byID[place.Topic]
	return place.Topic != 0 && (t == nil || t.Deleted)
}

// Append gives a committed message the next offset of a topic. No limit refuses it.
func (q *Queue) Append(b *writer.Batch, topicName string, entry Entry) Place {
	t := q.ensureTopic(b, topicName)
	entry.Offset, entry.bytesBefore = t.Next, t.bytesAdded
	if t.groups.Len() == 0 {
		t.unclaimed.add(entry.Offset)
	}
	t.Next++
	t.bytesAdded += int64(entry.Size)
	if len(t.recent) >= maxRecent {
		t.recent = t.recent[maxRecent/2:]
	}
	t.recent = append(t.recent, entry)
	b.Put(t.key(entry.Offset), entry.appendTo(record.NewValue(48+len(entry.Key)+len(entry.Tag))))
	t.save(b)
	t.scheduleAnnouncement(b)
	return Place{Topic: t.id, Offset: entry.Offset}
}

// Log returns a topic's log as it will be once this batch is durable.
func (q *Queue) Log(name string) (Log, error) {
	t, err := q.findTopic(name)
	if err != nil {
		return Log{}, err
	}
	return t.Log, nil
}

// Follow returns a topic's log and its feed, creating the topic if need be.
func (q *Queue) Follow(b *writer.Batch, name string) (Log, *Feed, error) {
	if err := q.CheckRoom(name); err != nil {
		return Log{}, nil, err
	}
	t := q.ensureTopic(b, name)
	if t.feed == nil {
		t.feed = new(Feed)
		t.feed.publish(t.Log)
	}
	return t.Log, t.feed, nil
}

// PutTopic creates a topic or replaces its settings.
func (q *Queue) PutTopic(b *writer.Batch, name string, settings TopicSettings) (api.Topic, error) {
	if err := q.CheckRoom(name); err != nil {
		return api.Topic{}, err
	}
	t := q.ensureTopic(b, name)
	t.TopicSettings = settings
	t.save(b)
	return t.describe(), nil
}

// DeleteTopic removes a topic's groups, then the topic. Its log goes in the
// background. If the batch fills first, it must be called again.
func (q *Queue) DeleteTopic(b *writer.Batch, name string) (done bool, err error) {
	t, err := q.findTopic(name)
	if err != nil {
		return true, err
	}
	for t.groups.Len() > 0 {
		if b.Full() {
			return false, nil
		}
		_, g, _ := t.groups.Min()
		g.delete(b)
	}
	delete(q.topics, name)
	q.names.Delete(name)
	t.Deleted = true
	t.save(b)
	b.Soon(&t.announcer)
	t.reviewPinnedEntries(b)
	b.Soon(&t.sweeper.Timer)
	return true, nil
}

// Topic describes one topic.
func (q *Queue) Topic(name string) (api.Topic, error) {
	t, err := q.findTopic(name)
	if err != nil {
		return api.Topic{}, err
	}
	return t.describe(), nil
}

// TopicNames yields the topics in order, starting at a name.
func (q *Queue) TopicNames(from string) iter.Seq[string] {
	return func(yield func(string) bool) { q.names.Ascend(from, yield) }
}

func (t *topic) describe() api.Topic {
	described := api.Topic{
		Name: t.Name, Epoch: t.Epoch, First: t.First, Next: t.Next,
		Messages: t.Next - t.First, Bytes: t.bytesAdded - t.bytesRemoved, Groups: t.groups.Len(),
		Unclaimed: t.unclaimed.count(),
	}
	if t.Retention != 0 {
		described.Retention = new(api.FormatDuration(t.Retention))
	}
	if t.MaxBytes != 0 {
		described.MaxBytes = new(t.MaxBytes)
	}
	for _, g := range t.groups.Scan {
		described.Lag = max(described.Lag, g.lag())
	}
	return described
}
