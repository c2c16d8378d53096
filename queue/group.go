package queue

import (
	"container/list"
	"math"
	"slices"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/filter"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// These bound a group's memory. At either it is blocked, and reads no further.
const (
	// maxActive counts the messages whose turn it is, which are held in memory.
	maxActive = 100_000
	// maxUnsettled also counts those that wait behind their ordering key, which take a bit each.
	maxUnsettled = 10_000_000
)

// group is a cursor plus its unsettled messages. Whatever lies before the cursor is
// settled, unless it is in the unsettled set.
type group struct {
	GroupSettings
	progress
	name        string
	id          uint64
	topic       *topic
	index       int // in Queue.groups
	progressKey string

	// These are stored with the settings, since they seldom change.
	startedAt   int64
	passFrom    int64 // where the open pass began; zero if that was before passes were stored
	lastDiscard int64 // no later message has a discard in the history

	unsettled
	judging
	rejections rejections
	lastTaken  int64         // the cursor when it last stopped at a message that it takes
	readTurn   *list.Element // its place in reader.waiting
	joined     map[*Member]struct{}
	hasCredit  list.List // of the members with room, the longest unfed first
	pusher     *pusher   // in place of the members, if it has a push
	timer      writer.Timer
}

// progress is the record that changes as the group works.
type progress struct {
	cursor         int64
	generation     uint64 // new at each seek; keys the unsettled messages, and binds receipts
	deadList       uint64 // keys the dead letters
	dead           int64
	unsettledCount int // tells a lost page of the set from an empty one
	// skipped is what the group had passed over before passes were stored. It no longer changes.
	skipped []stretch
}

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
	p.unsettledCount = fields.Count(math.MaxInt32)
	for fields.More() {
		p.skipped = append(p.skipped, stretch{fields.Int(), fields.Int()})
	}
	return p, fields.Close("a group's progress", key)
}

func (g *group) advanced(b *writer.Batch) {
	b.PutLatest(g.progressKey, &g.progress)
	g.topic.wakeSweeper(b) // it may have waited for this group
}

func (g *group) saveSettings(b *writer.Batch) {
	value := g.appendTo(record.NewValue(128).Uint(g.topic.id).Text(g.name))
	b.Put(record.Key(record.Group, g.id), value.Int(g.startedAt).Int(g.passFrom).Int(g.lastDiscard).Text(g.Filter.String()))
}

func (t *topic) addGroup(id uint64, name string, settings GroupSettings) *group {
	g := &group{
		GroupSettings: settings, name: strings.Clone(name), id: id, topic: t,
		progressKey: record.Key(record.Progress, id),
	}
	g.timer.Fire = g.work
	t.groups.Set(g.name, g)
	g.index, t.queue.groups = len(t.queue.groups), append(t.queue.groups, g)
	return g
}

func (q *Queue) loadGroup(b *writer.Batch, pair store.Pair) error {
	fields := record.Read(pair.Value)
	t, name, settings := q.byID[fields.Uint()], fields.Text(), readGroupSettings(&fields)
	var startedAt, passFrom, lastDiscard int64
	if fields.More() {
		startedAt, passFrom, lastDiscard = fields.Int(), fields.Int(), fields.Int()
	}
	if fields.More() {
		settings.Filter = filter.Restore(fields.Text())
	}
	if err := fields.Close("a group", pair.Key); err != nil {
		return err
	}
	if t == nil {
		return record.Damaged("the topic of group %q is missing", name)
	}
	g := t.addGroup(record.LastNumber(pair.Key), name, settings)
	g.startedAt, g.passFrom, g.lastDiscard = startedAt, passFrom, lastDiscard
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
	if g.startedAt == 0 {
		g.upgrade()
	}
	b.Soon(&g.timer)
	return g.loadUnsettled(b)
}

// upgrade completes a group whose record has only its settings. Tags such as "*"
// were taken literally then, so the pass that used them has to end. That waits
// for the group's timer, since a load may not fill its batch.
func (g *group) upgrade() {
	if g.startedAt = 1; len(g.skipped) > 0 && g.skipped[0].first == 1 {
		g.startedAt = g.skipped[0].end
	}
	g.timer.Fire = func(b *writer.Batch) {
		if tags, err := parseTags(g.Tags); err == nil {
			g.setTags(b, tags)
		}
		g.timer.Fire = g.work
		g.work(b)
	}
}

// newGroupStart finds the offset at which a new group would start, if there is room for it.
func (q *Queue) newGroupStart(b *writer.Batch, address Address, from Position) (int64, error) {
	log := &Log{First: 1, Next: 1}
	if t := q.topics[address.Topic]; t != nil {
		log = &t.Log
	}
	if err := q.checkRoomForGroup(address); err != nil {
		return 0, err
	}
	return locateStart(b, log, from)
}

// ensureGroup uses the settings only if it has to create the group.
func (q *Queue) ensureGroup(b *writer.Batch, address Address, settings GroupSettings) (*group, error) {
	if t := q.topics[address.Topic]; t != nil {
		if g, found := t.groups.Get(address.Group); found {
			return g, nil
		}
	}
	start, err := q.newGroupStart(b, address, settings.From)
	if err != nil {
		return nil, err
	}
	g := q.ensureTopic(b, address.Topic).addGroup(q.newID(b), address.Group, settings)
	g.deadList, g.startedAt = q.newID(b), start
	g.startAt(b, start)
	g.topic.save(b) // with its unclaimed messages, which an older record lacks
	return g, nil
}

func (g *group) unsettledPrefix() string { return record.Key(record.Unsettled, g.generation) }
func (g *group) attemptsPrefix() string  { return record.Key(record.Attempts, g.generation) }

// discardGeneration deletes what a generation stored beside its unsettled set.
func (g *group) discardGeneration(b *writer.Batch) {
	if len(g.items) > 0 {
		g.topic.queue.garbage.add(b, g.attemptsPrefix())
		g.topic.reviewPinnedEntries(b)
	}
	if len(g.overflows) > 0 {
		g.topic.queue.garbage.add(b, g.overflowPrefix())
	}
}

// setTags applies to the messages that the group has not read yet.
func (g *group) setTags(b *writer.Batch, tags Tags) {
	if !slices.Equal(tags, g.Tags) {
		g.endPass(b, false)
		g.Tags = tags
		g.forgetVerdicts()
		g.saveSettings(b)
	}
}

// PutGroup creates a group, or replaces all its settings but From.
func (q *Queue) PutGroup(b *writer.Batch, address Address, settings GroupSettings) (api.Group, error) {
	push, err := q.completePush(address, settings.Push)
	if err != nil {
		return api.Group{}, err
	}
	settings.Push = nil // for setPush to start
	g, err := q.ensureGroup(b, address, settings)
	if err != nil {
		return api.Group{}, err
	}
	g.setTags(b, settings.Tags)
	if settings.Filter.String() != g.Filter.String() {
		g.forgetVerdicts()
	}
	g.setPush(b, push)
	settings.From, settings.Push = g.From, g.Push
	g.GroupSettings = settings
	g.saveSettings(b)
	b.Soon(&g.timer)
	described, err := g.describe(b)
	if push != nil {
		described.Push.Secret = push.Secret
	}
	return described, err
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
	gone := api.Problemf(api.CodeGroupNotFound, "group %q of topic %q was deleted", g.name, g.topic.Name)
	g.dismissMembers(b, gone)
	g.endPush(b, gone)
	if g.unsettledCount > 0 {
		g.topic.queue.garbage.add(b, g.unsettledPrefix())
	}
	g.discardGeneration(b)
	if g.dead > 0 {
		g.topic.queue.garbage.add(b, g.deadPrefix())
		g.topic.reviewPinnedEntries(b)
	}
	g.unsettled = unsettled{}
	g.forgetVerdicts()
	b.Delete(record.Key(record.Group, g.id))
	b.Delete(g.progressKey)
	b.Set(&g.timer, writer.Never)
	g.topic.groups.Delete(g.name)
	g.topic.wakeSweeper(b)
	delete(g.topic.hasCredit, g)
	g.topic.queue.reader.dequeue(g)
	g.topic.queue.removeGroup(g)
}

// removeGroup moves the last group into its place.
func (q *Queue) removeGroup(g *group) {
	last := len(q.groups) - 1
	q.groups[g.index], q.groups[last].index = q.groups[last], g.index
	q.groups = slices.Delete(q.groups, last, last+1)
}

// firstOwed leaves out redriven messages that the log has already passed.
func (g *group) firstOwed() int64 {
	if least, found := g.offsets.Least(uint64(g.topic.First)); found {
		return int64(least)
	}
	return g.cursor
}

func (g *group) deleted() bool {
	current, _ := g.topic.groups.Get(g.name)
	return current != g
}

func (g *group) lag() int64 { return g.topic.Next - g.cursor + int64(g.unsettledCount) }

func (g *group) blocked() bool {
	active := g.ready.Len() + g.suspects.Len() + g.leased.Len() + g.retrying.Len() + g.turnedAway.Len() + g.refills.Len()
	return active >= maxActive || g.unsettledCount >= maxUnsettled
}
