package broker_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing/synctest"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/queue"
)

// redGroup is the one group that has tags or a filter.
const redGroup = "red"

// tagChoices are tags as users write them, and what they mean.
var tagChoices = []struct{ sent, meant []string }{
	{[]string{"red"}, []string{"red"}},
	{[]string{"blue"}, []string{"blue"}},
	{[]string{"red || blue"}, []string{"red", "blue"}},
	{[]string{"*"}, nil},
}

// member is a socket, or with no stop channel a pull.
type member struct {
	address queue.Address
	window  int
	stop    chan struct{}
	group   *group
}

func (w *world) anyAddress() queue.Address {
	return queue.Address{Topic: pick(w, topicNames[0], topicNames[0], topicNames[1]), Group: pick(w, "billing", "billing", "stock", redGroup)}
}

func onGroup(do func(*world, queue.Address)) func(*world) {
	return func(w *world) { do(w, w.anyAddress()) }
}

// change launches a request on a group, which may not exist by the time it runs.
func (w *world) change(name string, address queue.Address, send func() error, apply func(*group) string) *request {
	r := &request{name: fmt.Sprint(name, " ", address), send: send, apply: func() string {
		g, code := w.findGroup(address)
		if g == nil {
			return code
		}
		return apply(g)
	}}
	w.launch(r)
	return r
}

func (w *world) putTopic(name string, retention time.Duration, maxBytes int64) {
	var settings api.TopicSettings
	if retention != 0 {
		settings.Retention = new(retention.String())
	}
	if maxBytes != 0 {
		settings.MaxBytes = &maxBytes
	}
	w.launch(&request{
		name: fmt.Sprint("put topic ", name, " ", retention, " ", maxBytes),
		send: func() error { return errorOf(w.broker.PutTopic(name, settings)) },
		apply: func() string {
			t := w.ensureTopic(name)
			t.retention, t.maxBytes = retention, maxBytes
			return ""
		},
	})
}

// unread is the first offset that the red group has not read. That is the
// broker's choice, and can be asked only at rest. With no tags it does not matter.
func (w *world) unread(address queue.Address) int64 {
	if address.Group != redGroup {
		return 0
	}
	w.flush()
	described, _ := w.broker.Group(address)
	return described.Next
}

func (w *world) putGroup(address queue.Address, paused bool) {
	s := groupSettings{
		ackTimeout: pick(w, time.Second, 4*time.Second, 20*time.Second), maxAttempts: pick(w, 1, 3, 6), paused: paused,
		retryDelays: []time.Duration{pick(w, time.Millisecond, time.Second), 3 * time.Second},
	}
	sent := api.GroupSettings{
		From: new(pick(w, "earliest", "latest")), AckTimeout: new(s.ackTimeout.String()), MaxAttempts: &s.maxAttempts,
		RetryDelays: []string{s.retryDelays[0].String(), s.retryDelays[1].String()}, Paused: paused,
	}
	var tags []string
	unread := w.unread(address)
	if address.Group == redGroup {
		choice := pick(w, tagChoices...)
		sent.Tags, tags = choice.sent, choice.meant
		s.filter = pick(w, filterChoices...)
		sent.Filter = s.filter
	}
	w.launch(&request{
		name: fmt.Sprint("put group ", address, " from ", *sent.From, s, sent.Tags),
		send: func() error { return errorOf(w.broker.PutGroup(address, sent)) },
		apply: func() string {
			g := w.ensureGroup(address, tags, *sent.From == "latest")
			changed := !slices.Equal(g.tags, tags) || g.filter != s.filter
			if g.groupSettings = s; changed {
				w.seen["change of tags"]++
				g.retag(tags, cmp.Or(unread, g.startedAt))
			}
			return ""
		},
	})
}

// newMember returns nil where joining could create the red group with no filter.
func (w *world) newMember(address queue.Address) *member {
	g, _ := w.findGroup(address)
	if address.Group == redGroup && (g == nil || slices.ContainsFunc(w.flying, func(r *request) bool { return r.deletes })) {
		return nil
	}
	return &member{address: address, window: pick(w, 1, 2, 8)}
}

func (w *world) join(m *member) string {
	m.group, w.members = w.ensureGroup(m.address, nil, false), append(w.members, m)
	return ""
}

func (w *world) forget(m *member) {
	w.members = slices.DeleteFunc(w.members, func(other *member) bool { return other == m })
}

func (w *world) subscribe(address queue.Address) {
	m := w.newMember(address)
	if m == nil {
		return
	}
	m.stop = make(chan struct{})
	b, events := w.broker, w.events
	w.launch(&request{
		name: fmt.Sprint("subscribe ", address, " window ", m.window), apply: func() string { return w.join(m) },
		send: func() error {
			stream, err := b.Subscribe(address, m.window)
			if err == nil {
				go w.listen(b, m, stream, events)
			}
			return err
		},
	})
}

func (w *world) listen(b *broker.Broker, m *member, stream broker.Stream, events chan func()) {
	defer stream.Close()
	for {
		select {
		case <-m.stop:
			return
		case <-b.Stopped():
			return
		case <-stream.Wake():
		}
		frame, err := decode[api.GatewayFrame](stream.Next(context.Background()))
		events <- func() {
			w.expect(frame.Type != api.FrameError, "a member of %v got %s", m.address, frame.Detail)
			w.receive(m, frame.Messages, err)
		}
		if err != nil {
			return
		}
	}
}

func (w *world) pull(address queue.Address) {
	m := w.newMember(address)
	if m == nil {
		return
	}
	// Nothing else happens on a half millisecond, so the wait never ends in the middle of a batch.
	b, events, wait := w.broker, w.events, pick(w, 0, 3*time.Second)+time.Millisecond/2
	go func() {
		pulled, err := decode[api.Pulled](b.Pull(context.Background(), address, m.window, wait))
		events <- func() {
			if m.group == nil { // its batch wrote nothing, and the next one is already held
				w.land(func(*request) bool { return m.group == nil })
			}
			w.receive(m, pulled.Messages, err)
			w.forget(m)
		}
	}()
	w.launch(&request{name: fmt.Sprint("pull ", address, " max ", m.window), apply: func() string { return w.join(m) }})
}

func (w *world) receive(m *member, deliveries []api.Delivery, err error) {
	g := m.group
	if err != nil {
		w.expect(g.deleted && codeOf(err) == api.CodeGroupNotFound, "a member of %v was dropped: %v", m.address, err)
		w.forget(m)
	}
	for _, got := range deliveries {
		w.log("  %v gets %s at %d, attempt %d", m.address, got.ID, got.Offset, got.Attempt)
		d := g.owed[got.Offset]
		if d == nil || g.deleted {
			w.t.Fatalf("%v got %s, which it does not owe", m.address, got.ID)
			return
		}
		w.expectMessage(d.message, got)
		obstacle := g.obstacle(d, m)
		w.expect(obstacle == "", "%v got %s, though %s", m.address, got.ID, obstacle)
		w.expect(got.Attempt == d.spent+1, "%v got %s as attempt %d, not %d", m.address, got.ID, got.Attempt, d.spent+1)
		d.lease = &lease{
			receipt: got.Receipt, member: m, generation: g.generation, offset: got.Offset,
			givenAt: time.Now(), deadline: time.Now().Add(g.ackTimeout), timeout: g.ackTimeout,
		}
		w.leases = append(w.leases, d.lease)
		w.seen["delivery"]++
		w.seen["redelivery"] += min(d.spent, 1)
		w.seen["suspect"] += min(d.lapses/2, 1)
	}
}

func (w *world) expectMessage(m *message, got api.Delivery) {
	w.expect(got.ID == m.id && got.TxID == m.tx.id && got.Topic == m.Topic && got.Offset == m.offset &&
		got.Key == m.Key && got.OrderingKey == m.OrderingKey && got.Tag == m.Tag && string(got.Body) == string(m.Body),
		"%s came at offset %d, where %s was due as it was sent", got.ID, got.Offset, m.id)
}

// dropMember starts at rest: closing takes two commands, and a held batch could split them either way.
func (w *world) dropMember() {
	if w.flush(); len(w.members) == 0 {
		return
	}
	m := pick(w, w.members...)
	if m.stop == nil {
		return
	}
	close(m.stop)
	w.forget(m)
	w.launch(&request{name: fmt.Sprint("drop a member of ", m.address), apply: func() string {
		for _, l := range m.group.leased() {
			if l.member == m {
				l.deadline = time.Now()
			}
		}
		return ""
	}})
}

func (w *world) stopMembers() {
	for _, m := range w.members {
		if m.stop != nil {
			close(m.stop)
		}
	}
	w.members = nil
	synctest.Wait()
}

func (w *world) settleAny() {
	if len(w.leases) == 0 {
		return
	}
	// Members report in any order, which must not change what a seed does.
	slices.SortStableFunc(w.leases, func(a, b *lease) int {
		x, y := a.member.address, b.member.address
		return cmp.Or(a.givenAt.Compare(b.givenAt), cmp.Compare(x.Topic, y.Topic), cmp.Compare(x.Group, y.Group), cmp.Compare(a.offset, b.offset))
	})
	leases := []*lease{recent(w, w.leases)}
	for _, l := range leases[0].member.group.leased() {
		if w.oneIn(3) {
			leases = append(leases, l)
		}
	}
	frame := api.ConsumerFrame{Type: pick(w, api.FrameAck, api.FrameAck, api.FrameAck, api.FrameNack, api.FrameNack, api.FrameExtend)}
	if frame.Type == api.FrameNack {
		frame.Dead, frame.Delay = w.oneIn(4), pick(w, nil, nil, new("0s"), new("2s"))
		frame.Snooze = !frame.Dead && frame.Delay != nil && w.oneIn(2)
	}
	w.settle(frame, leases)
}

func (w *world) settle(frame api.ConsumerFrame, leases []*lease) {
	address, name := leases[0].member.address, frame.Type
	for _, l := range leases {
		frame.Receipts, name = append(frame.Receipts, l.receipt), fmt.Sprint(name, " ", l.offset)
	}
	w.change(name, address, func() error { return settle(w.broker, address, frame) }, func(g *group) string {
		for _, l := range leases {
			if l.member.group == g && l.generation == g.generation {
				w.applySettlement(g, l, frame)
			}
		}
		return ""
	})
}

func (w *world) applySettlement(g *group, l *lease, frame api.ConsumerFrame) {
	switch d := g.owed[l.offset]; {
	case frame.Type == api.FrameAck && d == nil:
		if g.dead[l.offset] {
			delete(g.dead, l.offset)
			g.outcomes[l.offset] = api.StandingStateAcked
		}
	case frame.Type == api.FrameAck:
		g.outcomes[l.offset], d.unclaimed = api.StandingStateAcked, false
		if delete(g.owed, l.offset); d.lease != l {
			w.seen["late ack"]++
		}
	case d == nil || d.lease != l:
	case frame.Type == api.FrameExtend:
		l.deadline = time.Now().Add(max(l.timeout, g.ackTimeout))
	case frame.Snooze:
		w.seen["snooze"]++
		delay, _ := time.ParseDuration(*frame.Delay)
		d.lease, d.notBefore, d.snoozed = nil, time.Now().Add(delay), true
	case frame.Delay == nil:
		w.spendAttempt(g, d, g.retryDelay(d), frame.Dead)
	default:
		delay, _ := time.ParseDuration(*frame.Delay)
		w.spendAttempt(g, d, delay, frame.Dead)
	}
}

func (w *world) seek(address queue.Address) {
	offset, at := 1+w.random.Int64N(30), time.Now().Add(-4*time.Second-time.Millisecond/2)
	future := time.Now().Add(time.Hour).Format(time.RFC3339)
	from := pick(w, "earliest", "earliest", "latest", strconv.FormatInt(offset, 10), at.Format(time.RFC3339Nano), future)
	w.change("seek to "+from, address, func() error { return errorOf(w.broker.Seek(address, from)) }, func(g *group) string {
		switch t := g.topic; from {
		case future:
			return api.CodeInvalidRequest
		case "earliest":
			offset = 1
		case "latest":
			offset = t.next()
		case at.Format(time.RFC3339Nano):
			for offset = 1; offset < t.next() && t.log[offset-1].joinedAt.Before(at); {
				offset++
			}
		}
		if offset > g.topic.next() {
			return api.CodeInvalidRequest
		}
		before := g.owed
		g.seek(max(offset, g.topic.first))
		for _, d := range before {
			if offset <= d.offset && d.offset < g.topic.first {
				w.seen["redriven message older than the log, and a seek"]++
				g.unjudged[d.offset] = false
				w.redrive(g, d.offset, g.topic.first)
			}
		}
		return ""
	})
}

func (w *world) redriveAll(address queue.Address) {
	unread := w.unread(address)
	w.change("redrive", address, func() error { return errorOf(w.broker.Redrive(context.Background(), address, nil)) }, func(g *group) string {
		for offset := range g.dead {
			w.redrive(g, offset, unread)
		}
		return ""
	})
}

// treatDeadLetter redrives or deletes one by its id. That can take two commands, so it starts at rest.
func (w *world) treatDeadLetter(address queue.Address) {
	w.flush()
	g, _ := w.findGroup(address)
	if g == nil || len(g.dead) == 0 {
		return
	}
	m := g.topic.log[pick(w, slices.Sorted(maps.Keys(g.dead))...)-1]
	if unread := w.unread(address); w.oneIn(2) {
		w.change("redrive "+m.id, address, func() error { return errorOf(w.broker.Redrive(context.Background(), address, []string{m.id})) },
			func(g *group) string { w.redrive(g, m.offset, unread); return "" })
	} else {
		w.change("delete dead "+m.id, address, func() error { return w.broker.DeleteDeadLetters(address, &m.id) },
			func(g *group) string { g.discard(m.offset); return "" })
	}
}

func (w *world) deleteSomething(address queue.Address) {
	switch pick(w, "dead letters", "group", "topic") {
	case "dead letters":
		w.change("delete the dead letters of", address, func() error { return w.broker.DeleteDeadLetters(address, nil) },
			func(g *group) string {
				for offset := range g.dead {
					g.discard(offset)
				}
				return ""
			})
	case "group":
		w.change("delete", address, func() error { return w.broker.DeleteGroup(address) },
			func(g *group) string { g.delete(); return "" }).deletes = true
	case "topic":
		w.launch(&request{
			name: "delete " + address.Topic, deletes: true,
			send: func() error { return w.broker.DeleteTopic(address.Topic) },
			apply: func() string {
				t := w.topics[address.Topic]
				if t == nil {
					return api.CodeTopicNotFound
				}
				for _, g := range t.groups {
					g.delete()
				}
				t.deleted = true
				w.withdraw("of a deleted topic", func(m *message) bool { return m.topic == t })
				delete(w.topics, address.Topic)
				return ""
			},
		})
	}
}

func (w *world) auditTopic(name string, t *topic) {
	var unclaimed int64
	for _, m := range t.log[t.first-1:] {
		if m.unclaimed {
			unclaimed++
			if len(t.groups) > 0 && time.Since(m.joinedAt) > w.retention+2*time.Second {
				w.seen["unclaimed message kept"]++
			}
		}
	}
	got, err := w.broker.Topic(name)
	w.expect(err == nil && got.Unclaimed == unclaimed, "topic %s has %d unclaimed messages, not %d: %v", name, got.Unclaimed, unclaimed, err)
}

func (w *world) auditGroup(g *group) {
	got, err := w.broker.Group(g.address)
	w.expect(err == nil, "%v cannot be described: %v", g.address, err)
	w.expect(got.StartedAt == g.startedAt, "%v began at %d, not %d", g.address, got.StartedAt, g.startedAt)
	// A filtered group's lag also counts what it has yet to pass over.
	w.expect(got.InFlight == len(g.leased()) && got.Dead == int64(len(g.dead)) && got.Paused == g.paused &&
		(got.Lag == int64(len(g.owed)) || (len(g.tags) > 0 || g.filter != "") && got.Lag > int64(len(g.owed))),
		"%v has lag %d, %d in flight and %d dead, not %d, %d and %d", g.address, got.Lag, got.InFlight, got.Dead, len(g.owed), len(g.leased()), len(g.dead))
	letters, err := decode[api.DeadLetterList](w.broker.DeadLetters(context.Background(), g.address, broker.Page{Limit: api.MaxPageItems}))
	w.expect(err == nil && len(letters.Items) == len(g.dead), "%v lists %d dead letters, not %d: %v", g.address, len(letters.Items), len(g.dead), err)
	for _, letter := range letters.Items {
		w.expect(g.dead[letter.Offset] && letter.ID == g.topic.log[letter.Offset-1].id, "%s is no dead letter of %v", letter.ID, g.address)
	}
}
