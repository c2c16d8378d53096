package broker_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

// The model is the promises at their plainest: whole logs, and a debt for each
// message in each group. It holds only what is durable.

type txState int

const (
	absent txState = iota
	undecided
	committed
	rolledBack
)

type tx struct {
	id, producer string
	messages     []*message

	state              txState
	decidedAt          time.Time
	conflict, repaired bool
	cancelledAt        time.Time
	checks             int
	retired            bool // it may expire at any moment, so no request names it
}

type message struct {
	api.Message
	id        string
	tx        *tx
	delay     time.Duration
	deliverAt time.Time // zero too if it had passed when the half was accepted
	withdrawn bool      // by a cancel
	dropped   bool      // while it was held, by a cancel or with its topic
	turn      int       // counts the places taken in all lines

	unclaimed bool   // it joined a log with no group, and no group has settled it
	topic     *topic // set at its commit
	offset    int64
	joinedAt  time.Time // while it is delayed, when it is due
}

type topic struct {
	log       []*message
	first     int64
	groups    map[string]*group
	retention time.Duration
	maxBytes  int64
	deleted   bool
}

type group struct {
	groupSettings
	address    queue.Address
	topic      *topic
	tags       []string
	cursor     int64 // known only while it has a filter
	startedAt  int64
	generation int
	owed       map[int64]*debt
	dead       map[int64]bool
	unjudged   map[int64]bool              // of the dead letters, those that its filter made
	outcomes   map[int64]api.StandingState // the latest, of each message that was acked or discarded
	deleted    bool
}

type groupSettings struct {
	ackTimeout  time.Duration
	retryDelays []time.Duration
	maxAttempts int
	paused      bool
	filter      string
}

var defaultGroup = groupSettings{ackTimeout: time.Minute, maxAttempts: 17, retryDelays: []time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute,
	5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour,
}}

type debt struct {
	*message
	spent, lapses int
	snoozed       bool
	notBefore     time.Time
	unjudgeable   bool // so it becomes a dead letter when the group reads it
	redriven      bool // so it may follow a later message of its key
	lease         *lease
}

type lease struct {
	receipt    string
	member     *member
	generation int
	offset     int64
	givenAt    time.Time
	deadline   time.Time
	timeout    time.Duration
}

func sortedValues[K int64 | string, V any](m map[K]V) (values []V) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

func (w *world) groups() (groups []*group) {
	for _, t := range sortedValues(w.topics) {
		groups = append(groups, sortedValues(t.groups)...)
	}
	return groups
}

func (w *world) decide(t *tx, decision api.Decision) (code string) {
	outcome := map[api.Decision]txState{api.DecisionCommit: committed, api.DecisionRollback: rolledBack}[decision]
	switch {
	case t.state == absent:
		return api.CodeTxNotFound
	case decision == api.DecisionUnknown || t.state == outcome:
	case t.state == undecided:
		w.conclude(t, outcome)
	default:
		w.seen["conflict"]++
		t.conflict = true
		return api.CodeAlreadyDecided
	}
	return ""
}

func (w *world) conclude(t *tx, outcome txState) {
	t.state, t.decidedAt = outcome, time.Now()
	for _, m := range t.messages {
		if outcome == rolledBack || m.withdrawn {
			continue
		}
		if m.topic = w.ensureTopic(m.Topic); m.delayed() {
			m.joinedAt = time.Now().Add(max(1, cmp.Or(m.delay, time.Until(m.deliverAt))))
			w.delayed = append(w.delayed, m)
		} else {
			w.enter(m)
		}
	}
	w.leaveLines(t)
}

// expired reports that only its messages can still be keeping the transaction.
func (w *world) expired(t *tx) bool {
	return t.state >= committed && !t.conflict && time.Since(t.decidedAt) >= w.retention &&
		(t.state == rolledBack || time.Since(t.cancelledAt) >= w.retention)
}

func (w *world) ensureTopic(name string) *topic {
	if w.topics[name] == nil {
		w.topics[name] = &topic{first: 1, groups: map[string]*group{}}
	}
	return w.topics[name]
}

func (t *topic) next() int64 { return int64(len(t.log)) + 1 }

func (w *world) append(m *message) {
	t := m.topic
	m.offset, m.joinedAt, m.unclaimed = t.next(), time.Now(), len(t.groups) == 0
	t.log = append(t.log, m)
	for _, g := range t.groups {
		g.owe(m)
	}
}

// kept reports that a committed message must still be stored.
func (m *message) kept() bool {
	if m.withdrawn && m.tx.state == committed {
		return false
	}
	return m.topic == nil || !m.topic.deleted && (m.offset == 0 || m.offset >= m.topic.first ||
		slices.ContainsFunc(sortedValues(m.topic.groups), func(g *group) bool { return g.dead[m.offset] || g.owed[m.offset] != nil }))
}

func (w *world) findGroup(address queue.Address) (g *group, code string) {
	switch t := w.topics[address.Topic]; {
	case t == nil:
		return nil, api.CodeTopicNotFound
	case t.groups[address.Group] == nil:
		return nil, api.CodeGroupNotFound
	default:
		return t.groups[address.Group], ""
	}
}

func (w *world) ensureGroup(address queue.Address, tags []string, latest bool) *group {
	t := w.ensureTopic(address.Topic)
	if t.groups[address.Group] == nil {
		g := &group{groupSettings: defaultGroup, address: address, topic: t, tags: tags, startedAt: t.first, unjudged: map[int64]bool{}}
		if g.dead, g.outcomes = map[int64]bool{}, map[int64]api.StandingState{}; latest {
			g.startedAt = t.next()
		}
		g.seek(g.startedAt)
		t.groups[address.Group] = g
	}
	return t.groups[address.Group]
}

func (g *group) takes(m *message) bool { return len(g.tags) == 0 || slices.Contains(g.tags, m.Tag) }

func (g *group) owe(m *message) {
	if verdict := judge(g.filter, m); g.takes(m) && verdict != doesNotMatch {
		g.owed[m.offset] = &debt{message: m, unjudgeable: verdict == cannotBeJudged}
	}
}

func (g *group) seek(offset int64) {
	g.generation++
	g.owed = map[int64]*debt{}
	for _, m := range g.topic.log[offset-1:] {
		g.owe(m)
	}
}

// retag applies new tags, and the filter, to the messages that the group has not read.
func (g *group) retag(tags []string, unread int64) {
	g.tags = tags
	for _, m := range g.topic.log[unread-1:] {
		delete(g.owed, m.offset)
		g.owe(m)
	}
}

func (g *group) discard(offset int64) {
	delete(g.dead, offset)
	g.outcomes[offset] = api.StandingStateDiscarded
}

// standing is where a message stands in the group.
func (g *group) standing(m *message) []api.StandingState {
	switch d := g.owed[m.offset]; {
	case d != nil && d.lease != nil:
		return []api.StandingState{api.StandingStateInFlight}
	case d != nil && (d.spent > 0 || d.snoozed):
		return []api.StandingState{api.StandingStateRetrying}
	case d != nil && g.dead[m.offset]: // after a seek back it is both, and shows as dead until it is read
		return []api.StandingState{api.StandingStateDead, api.StandingStateWaiting}
	case d != nil:
		return []api.StandingState{api.StandingStateWaiting}
	case g.dead[m.offset]:
		return []api.StandingState{api.StandingStateDead}
	case g.filter != "" && m.offset >= g.cursor && g.takes(m): // the verdict comes when it is read
		return []api.StandingState{api.StandingStateWaiting}
	}
	return []api.StandingState{cmp.Or(g.outcomes[m.offset], api.StandingStateSkipped)}
}

func (g *group) delete() {
	g.deleted = true
	delete(g.topic.groups, g.address.Group)
}

func (g *group) leased() (leases []*lease) {
	for _, d := range sortedValues(g.owed) {
		if d.lease != nil {
			leases = append(leases, d.lease)
		}
	}
	return leases
}

func (g *group) retryDelay(d *debt) time.Duration {
	return g.retryDelays[min(d.spent, len(g.retryDelays)-1)]
}

func (w *world) spendAttempt(g *group, d *debt, delay time.Duration, dead bool) {
	d.spent++
	d.lease, d.notBefore = nil, time.Now().Add(delay)
	if dead || d.spent >= g.maxAttempts {
		w.seen["dead letter"]++
		delete(g.owed, d.offset)
		g.dead[d.offset], g.unjudged[d.offset], d.unclaimed = true, false, false
	}
}

func (w *world) redrive(g *group, offset, unread int64) {
	m := g.topic.log[offset-1]
	if offset >= unread && (!g.takes(m) || g.filter != "") {
		return
	}
	if g.dead[offset] && g.unjudged[offset] && g.filter != "" {
		w.seen["judged again"]++
		if verdict := judge(g.filter, m); verdict == doesNotMatch {
			g.discard(offset)
			return
		} else if verdict == cannotBeJudged {
			return
		}
	}
	w.seen["redrive"]++
	g.discard(offset) // unless it is acked after all
	if g.owed[offset] == nil {
		g.owed[offset] = &debt{message: g.topic.log[offset-1], redriven: true}
	}
}

// passTimers does what the broker does by itself at the end of a batch.
func (w *world) passTimers() {
	now := time.Now()
	w.releaseHeld()
	slices.SortStableFunc(w.delayed, func(a, b *message) int { return a.joinedAt.Compare(b.joinedAt) })
	for ; len(w.delayed) > 0 && !w.delayed[0].joinedAt.After(now); w.delayed = w.delayed[1:] {
		w.seen["delayed message"]++
		w.enter(w.delayed[0])
	}
	for _, g := range w.groups() {
		for _, d := range g.owed {
			if d.lease != nil && !d.lease.deadline.After(now) {
				w.seen["lapse"]++
				d.lapses++
				w.spendAttempt(g, d, g.retryDelay(d)*time.Duration(min(d.lapses-1, 1)), false)
			}
		}
	}
	w.followCursors()
	w.followRetention()
}

// followRetention judges what was removed. When that happens is the broker's
// choice, and asking it would queue behind the next batch, so this reads the disk.
func (w *world) followRetention() {
	stored := 0
	err := record.Each(w.disk, record.Topic, func(pair store.Pair) error {
		fields := record.Read(pair.Value)
		name, first, next := fields.Text(), fields.Int(), fields.Int()
		_, _, _, _ = fields.Int(), fields.Int(), fields.Int(), fields.Int()
		if deleted := fields.Bool(); deleted {
			return nil
		}
		stored++
		t := w.topics[name]
		w.expect(t != nil && t.next() == next, "topic %s ends at %d, where the committed messages do not", name, next)
		for ; t.first < first; t.first++ {
			w.judgeRemoval(t, t.log[t.first-1])
		}
		return nil
	})
	w.expect(err == nil && stored == len(w.topics), "%d topics are stored, not %d: %v", stored, len(w.topics), err)
}

func (w *world) judgeRemoval(t *topic, m *message) {
	w.seen["removal"]++
	retention := t.retention
	for _, g := range t.groups {
		w.expect(g.owed[m.offset] == nil, "%s was removed while %v owes it", m.id, g.address)
		if retention == 0 && !m.unclaimed {
			retention = w.retention
		}
	}
	w.expect(t.maxBytes != 0 || retention != 0 && time.Since(m.joinedAt) >= retention, "%s was removed before its time", m.id)
}

// obstacle says why a message may not be offered to a member now, if it may not.
func (g *group) obstacle(d *debt, to *member) string {
	switch {
	case g.paused:
		return "the group is paused"
	case d.unjudgeable:
		return "the filter cannot judge it"
	case d.lease != nil:
		return "it is leased"
	case time.Now().Before(d.notBefore):
		return "its retry is not due"
	}
	holds := 0
	for _, other := range g.owed {
		sameKey := d.OrderingKey != "" && other.OrderingKey == d.OrderingKey
		if sameKey && (other.lease != nil || other.offset < d.offset && !other.redriven && !other.unjudgeable) {
			return "another message of its ordering key goes first"
		}
		if other.lease != nil && other.lease.member == to {
			if holds++; d.lapses > 1 && other.lapses > 1 {
				return "the member already holds a message that keeps lapsing"
			}
		}
	}
	if holds >= to.window {
		return "the member's window is full"
	}
	return ""
}

// expectNothingWithheld is progress: at rest, no member has room for a message that is ready.
func (w *world) expectNothingWithheld() {
	for _, m := range w.members {
		w.expect(!m.group.deleted, "a member of the deleted %v was not dismissed", m.address)
		debts := sortedValues(m.group.owed)
		for _, d := range debts {
			orderIsOpen := d.OrderingKey != "" && slices.ContainsFunc(debts, func(other *debt) bool {
				return other.redriven && other.OrderingKey == d.OrderingKey
			})
			w.expect(orderIsOpen || m.group.obstacle(d, m) != "", "%v withholds %s from a member with room", m.address, d.id)
		}
	}
}
