package queue

import (
	"container/list"
	"slices"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

const (
	// maxUnsettled bounds a group's memory: at this many it reads no further.
	maxUnsettled = 100_000
	// maxSkips is how many of the stretches that seeks passed over are remembered.
	maxSkips = 16
)

// group is a cursor plus its unsettled messages. Whatever lies before the cursor is
// settled, unless it is in items.
type group struct {
	GroupSettings
	progress
	name        string
	id          uint64
	topic       *topic
	progressKey string

	unsettled
	ahead     []Entry // read from the log, starting at the cursor
	joined    map[*Member]struct{}
	hasCredit list.List // of the members with room, the longest unfed first
	timer     writer.Timer
}

// progress is the record that changes as the group works.
type progress struct {
	cursor         int64
	generation     uint64 // new at each seek; keys the unsettled messages, and binds receipts
	deadList       uint64 // keys the dead letters
	dead           int64
	unsettledCount int // tells a lost page of the set from an empty one
	skipped        []stretch
}

// stretch is the offsets from first up to, but not including, end.
type stretch struct{ first, end int64 }

func (p *progress) Encode() []byte {
	value := record.NewValue(32).Int(p.cursor).Uint(p.generation).Uint(p.deadList).Int(p.dead).Count(p.unsettledCount)
	for _, skip := range p.skipped {
		value = value.Int(skip.first).Int(skip.end)
	}
	return value
}

func decodeProgress(key string, value []byte) (progress, error) {
	fields := record.Read(value)
	p := progress{cursor: fields.Int(), generation: fields.Uint(), deadList: fields.Uint(), dead: fields.Int()}
	p.unsettledCount = fields.Count(maxUnsettled)
	for fields.More() {
		p.skipped = append(p.skipped, stretch{fields.Int(), fields.Int()})
	}
	return p, fields.Close("a group's progress", key)
}

func (g *group) advanced(b *writer.Batch) { b.PutLatest(g.progressKey, &g.progress) }

func (g *group) saveSettings(b *writer.Batch) {
	b.Put(record.Key(record.Group, g.id), g.appendTo(record.NewValue(128).Uint(g.topic.id).Text(g.name)))
}

func (t *topic) addGroup(id uint64, name string, settings GroupSettings) *group {
	g := &group{
		GroupSettings: settings, name: strings.Clone(name), id: id, topic: t,
		progressKey: record.Key(record.Progress, id), joined: map[*Member]struct{}{},
	}
	g.timer.Fire = g.work
	t.groups[g.name] = g
	return g
}

func (q *Queue) loadGroup(b *writer.Batch, pair store.Pair) error {
	fields := record.Read(pair.Value)
	t, name, settings := q.byID[fields.Uint()], fields.Text(), readGroupSettings(&fields)
	if err := fields.Close("a group", pair.Key); err != nil {
		return err
	}
	if t == nil {
		return record.Damaged("the topic of group %q is missing", name)
	}
	g := t.addGroup(record.LastNumber(pair.Key), name, settings)
	value, err := record.Get(b, g.progressKey)
	if err != nil {
		return err
	}
	if g.progress, err = decodeProgress(g.progressKey, value); err != nil {
		return err
	}
	if len(g.RetryDelays) == 0 || g.cursor < t.First || g.cursor > t.Next || max(g.id, g.generation, g.deadList) > q.lastID {
		return record.Damaged("group %q does not match its topic, or the count of ids", name)
	}
	b.Soon(&g.timer)
	return g.loadUnsettled(b)
}

// ensureGroup uses the settings only if it has to create the group.
func (q *Queue) ensureGroup(b *writer.Batch, address Address, settings GroupSettings) (*group, error) {
	log := &Log{First: 1, Next: 1}
	if t := q.topics[address.Topic]; t != nil {
		if g := t.groups[address.Group]; g != nil {
			return g, nil
		}
		log = &t.Log
	}
	start, err := locateStart(b, log, settings.From)
	if err != nil {
		return nil, err
	}
	g := q.ensureTopic(b, address.Topic).addGroup(q.newID(b), address.Group, settings)
	g.deadList = q.newID(b)
	g.startAt(b, 1, start)
	g.saveSettings(b)
	return g, nil
}

func locateStart(b *writer.Batch, log *Log, from Position) (int64, error) {
	if from.Offset > log.Next {
		return 0, api.Invalidf("from", `is %d, past the end of the log: give at most %d, or "latest"`, from.Offset, log.Next)
	}
	return log.Locate(b, from)
}

// startAt begins a generation that owes everything from start, where the last
// one owed from owed.
func (g *group) startAt(b *writer.Batch, owed, start int64) {
	g.skipped = slices.DeleteFunc(g.skipped, func(skip stretch) bool { return skip.first >= start })
	for i := range g.skipped {
		g.skipped[i].end = min(g.skipped[i].end, start)
	}
	if owed < start {
		g.skipped = append(g.skipped[max(0, len(g.skipped)+1-maxSkips):], stretch{owed, start})
	}
	g.cursor, g.generation, g.unsettledCount, g.ahead = start, g.topic.queue.newID(b), 0, nil
	g.unsettled = newUnsettled(bitmap.New(g.unsettledPrefix()))
	g.advanced(b)
}

func (g *group) unsettledPrefix() string { return record.Key(record.Unsettled, g.generation) }
func (g *group) attemptsPrefix() string  { return record.Key(record.Attempts, g.generation) }

func (g *group) discardUnsettled(b *writer.Batch) {
	if len(g.items) > 0 {
		g.topic.queue.garbage.add(b, g.unsettledPrefix())
		g.topic.queue.garbage.add(b, g.attemptsPrefix())
		g.topic.reviewPinnedEntries()
	}
}

// PutGroup creates a group, or replaces all its settings but From.
func (q *Queue) PutGroup(b *writer.Batch, address Address, settings GroupSettings) (api.Group, error) {
	g, err := q.ensureGroup(b, address, settings)
	if err != nil {
		return api.Group{}, err
	}
	settings.From = g.From
	g.GroupSettings = settings
	g.saveSettings(b)
	b.Soon(&g.timer)
	return g.describe(b)
}

// Seek makes a group owe everything from a position, and nothing before it.
func (q *Queue) Seek(b *writer.Batch, address Address, to Position) (api.Group, error) {
	g, err := q.findGroup(address)
	if err != nil {
		return api.Group{}, err
	}
	start, err := locateStart(b, &g.topic.Log, to)
	if err != nil {
		return api.Group{}, err
	}
	g.discardUnsettled(b)
	g.startAt(b, g.firstOwed(), start)
	for member := range g.joined {
		clear(member.held)
		member.suspect = nil
		member.offerRoom()
	}
	b.Soon(&g.timer)
	return g.describe(b)
}

// DeleteGroup removes a group with its dead letters, and dismisses its members.
func (q *Queue) DeleteGroup(b *writer.Batch, address Address) error {
	g, err := q.findGroup(address)
	if err == nil {
		g.delete(b)
	}
	return err
}

func (g *group) delete(b *writer.Batch) {
	g.dismissMembers(b, api.Problemf(api.CodeGroupNotFound, "group %q of topic %q was deleted", g.name, g.topic.Name))
	g.discardUnsettled(b)
	g.discardDead(b)
	g.unsettled = newUnsettled(nil)
	b.Delete(record.Key(record.Group, g.id))
	b.Delete(g.progressKey)
	b.Set(&g.timer, writer.Never)
	delete(g.topic.groups, g.name)
	delete(g.topic.hasCredit, g)
}

// firstOwed leaves out redriven messages that the log has already passed.
func (g *group) firstOwed() int64 {
	if least, found := g.offsets.Least(uint64(g.topic.First)); found {
		return int64(least)
	}
	return g.cursor
}

func (g *group) deleted() bool { return g.topic.groups[g.name] != g }
func (g *group) lag() int64    { return g.topic.Next - g.cursor + int64(len(g.items)) }
func (g *group) blocked() bool { return len(g.items) >= maxUnsettled }
