package queue

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/writer"
)

const (
	recentPushes = 10
	// A push's lease never lapses, because every call reports back through Pushed.
	pushLease = api.Forever
)

// Push comes with each lease of a push group. A group makes a new one whenever its
// settings change or its endpoint goes down or up, which tells the calls made since from older ones.
type Push struct {
	*PushSettings
	pusher *pusher
}

// PushOutcome is what came of a lease. The zero value says that no call was made.
type PushOutcome struct {
	Result api.PushResult
	// Connected is false if the message never reached the endpoint.
	Connected, TimedOut bool
	// Dead and Snooze are what the endpoint asked for, as in a nack.
	Dead, Snooze bool

	MessageID  string
	Status     int
	Error      string
	RetryAfter time.Duration
	Took       time.Duration
}

// pusher is the one member of a push group, for as long as the URL stays the same.
type pusher struct {
	Member
	outage
	current *Push
	calls   int // leases that its sink has not reported on, even if a seek has ended them
	recent  []api.PushCall
}

func (g *group) errPushed() error {
	return api.Problemf(api.CodePushGroup, "group %q of topic %q is pushed to a URL, so it takes no sockets or pulls: "+
		"use another group, or remove push from its settings", g.name, g.topic.Name)
}

func (g *group) startPusher() {
	p := &pusher{Member: Member{group: g, held: map[int64]*item{}}}
	g.pusher, p.pusher = p, p
	if newSink := g.topic.queue.config.PushSink; newSink != nil {
		p.Sink = newSink(Address{Topic: g.topic.Name, Group: g.name})
	}
	p.renew()
}

// setPush applies a group's new settings, or with nil ends its push. Calls that are
// out may finish, since a 2xx still means that the work is done. None starts with the old settings.
func (g *group) setPush(b *writer.Batch, settings *PushSettings) {
	old := g.Push
	if g.pusher != nil {
		g.pusher.recall(b) // the group may have been paused
	}
	if reflect.DeepEqual(old, settings) {
		return
	}
	g.Push = settings
	g.savePush(b)
	if old != nil && settings != nil && old.URL == settings.URL {
		g.pusher.tryAt = 0 // the change may be what the endpoint needed
		g.pusher.renew()
		return
	}
	if g.pusher != nil {
		g.pusher.retire(b)
	}
	if settings != nil {
		for member := range g.joined {
			for _, it := range member.held { // they are sent away, which is no fault of these messages
				it.unsent.Store(0)
				g.activate(b, it)
			}
		}
		g.dismissMembers(b, g.errPushed())
		g.startPusher()
	}
}

// endPush is for a group that is being deleted. It also cuts short the calls that are out.
func (g *group) endPush(b *writer.Batch, reason error) {
	if p := g.pusher; p != nil {
		g.setPush(b, nil)
		p.dismiss(b, reason)
	}
}

func (p *pusher) retire(b *writer.Batch) {
	p.detach()
	p.group.pusher = nil
	p.group.releaseTurnedAway(b)
	if p.calls == 0 {
		p.dismiss(b, nil)
	}
}

func (p *pusher) dismiss(b *writer.Batch, reason error) {
	if p.Sink != nil {
		b.AfterDurable(func() { p.Sink.Dismiss(reason) })
	}
}

func (p *pusher) renew() {
	p.current, p.Window = &Push{PushSettings: p.group.Push, pusher: p}, p.group.Push.Concurrency
	p.reviewRoom()
}

func (p *pusher) reviewRoom() {
	if p.hasRoom() {
		p.offerRoom()
	} else {
		p.withdrawRoom()
	}
}

func (p *pusher) mayCall() bool {
	switch {
	case p.Sink == nil || p.group.topic.queue.draining:
		return false
	case p.down():
		return p.calls == 0 && p.tryAt == 0
	}
	return p.calls < p.current.Concurrency
}

// recall takes back the leases whose calls have not started.
func (p *pusher) recall(b *writer.Batch) {
	for _, it := range p.held {
		if it.unsent.Swap(0) != 0 {
			p.group.activate(b, it)
		}
	}
}

// forgetLeases is for a seek, after which the group owes its messages anew.
func (p *pusher) forgetLeases(b *writer.Batch) {
	p.recall(b)
	clear(p.held)
	p.suspect = nil
}

// Pushed acts on what came of a lease of a push group. Each must be reported once.
func (q *Queue) Pushed(b *writer.Batch, lease *Lease, outcome PushOutcome) error {
	p := lease.Push.pusher
	g := p.group
	if p.calls--; p.left && p.calls == 0 {
		p.dismiss(b, nil)
	}
	if g.deleted() {
		return nil
	}
	b.Soon(&g.timer)
	defer p.reviewRoom()
	if p.down() && outcome.TimedOut && outcome.Status == 0 {
		outcome.Result = api.PushResultUnavailable // an outage lasts until the endpoint answers
	}
	if outcome.Result != "" {
		p.record(b, lease, outcome)
	}
	it := g.leasedBy(lease.Receipt)
	// A failure under other settings, such as a wrong credential, says nothing about the message or the endpoint.
	outdated := lease.Push.PushSettings != g.Push
	if !outdated {
		p.followEndpoint(b, lease.Push, it, outcome)
	}
	switch {
	case outcome.Result == api.PushResultAcked:
		return g.ack(b, lease.Receipt)
	case it == nil:
	case outcome.Result == "" || outdated:
		g.activate(b, it)
	case outcome.Result == api.PushResultUnavailable:
		p.postpone(b, it, outcome.RetryAfter)
	case outcome.Snooze:
		g.snooze(b, it, reasonSnoozed, cmp.Or(outcome.RetryAfter, g.retryDelay(it.spent+1)))
	default:
		g.fail(b, it, outcome.Error, cmp.Or(outcome.RetryAfter, g.retryDelay(it.spent+1)), outcome.Dead)
	}
	return nil
}

func (p *pusher) record(b *writer.Batch, lease *Lease, outcome PushOutcome) {
	p.recent = slices.Insert(p.recent[:min(len(p.recent), recentPushes-1)], 0, api.PushCall{
		ID: outcome.MessageID, Offset: lease.Offset, Attempt: lease.Attempt, At: writer.Time(b.Stamp()),
		Result: outcome.Result, Status: outcome.Status, Error: outcome.Error, DurationMs: outcome.Took.Milliseconds(),
	})
}

func (p *pusher) describe(b *writer.Batch) *api.PushStatus {
	if p == nil {
		return nil
	}
	status := &api.PushStatus{Down: p.down(), DownSince: writer.Time(p.downSince), RecentCalls: append([]api.PushCall{}, p.recent...)}
	if p.tryAt != 0 {
		status.NextTryAt = writer.Time(p.tryAt + b.Skew())
	}
	return status
}
