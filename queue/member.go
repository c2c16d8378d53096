package queue

import (
	"container/list"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/store/writer"
)

// Lease is a message on offer to one member.
type Lease struct {
	Entry
	Attempt int
	Receipt Receipt
	Timeout time.Duration
	Push    *Push // in a push group

	unsent *atomic.Uint32 // the item's
}

// Unsent reports whether the message is still to be sent under this lease. It is safe on any goroutine.
func (l *Lease) Unsent() bool { return l.unsent.Load() == l.Receipt.lease }

// MarkSent records that the message is leaving, from when on a lapse spends an
// attempt. It returns false if the group has taken the lease back, and then the
// message must not be sent. It is safe on any goroutine.
func (l *Lease) MarkSent() bool { return l.unsent.CompareAndSwap(l.Receipt.lease, 0) }

// Sink receives what a group has for a member, once it is durable. Its methods must not block.
type Sink interface {
	Deliver(leases []Lease)
	// Dismiss says why the group has dropped the member.
	Dismiss(reason error)
}

// Member is a consumer in a group. Its fields are set before Join.
type Member struct {
	Sink   Sink
	Window int
	// PullBytes, if set, makes this a pull: it takes one delivery, of about this
	// size at most, and then leaves. Its leases run on without it.
	PullBytes int

	group   *group
	pusher  *pusher       // if this is one
	turn    *list.Element // its place in group.hasCredit
	held    map[int64]*item
	suspect *item
	offered []Lease // in this batch
	bytes   int
	left    bool // it is offered nothing more
	closed  bool // and it will answer nothing more
}

// Joined is what a new member is told of its group.
type Joined struct {
	Epoch      string
	Next       int64
	AckTimeout time.Duration
	// UnjudgedBefore is the end of the log, if the group has a filter.
	UnjudgedBefore int64
}

// Join adds a member, creating the topic and the group if need be.
func (q *Queue) Join(b *writer.Batch, address Address, member *Member) (Joined, error) {
	g, err := q.ensureGroup(b, address, defaultSettings)
	if err != nil {
		return Joined{}, err
	}
	if g.Push != nil {
		return Joined{}, g.errPushed()
	}
	member.group, member.held = g, map[int64]*item{}
	put(&g.joined, member, struct{}{})
	// A pull gets one delivery, so it first waits for the verdicts that may fill it.
	if member.PullBytes == 0 || !g.lacksVerdicts() {
		member.offerRoom()
	}
	b.Soon(&g.timer)
	joined := Joined{Epoch: g.topic.Epoch, Next: g.firstOwed(), AckTimeout: g.AckTimeout}
	if g.Filter != nil {
		joined.UnjudgedBefore = g.topic.Next
	}
	return joined, nil
}

// GiveBack ends the leases that never reached a member, with no attempt spent.
func (q *Queue) GiveBack(b *writer.Batch, member *Member, undelivered []Lease) {
	g := member.group
	if g.deleted() {
		return
	}
	for _, lease := range undelivered {
		if it := g.leasedBy(lease.Receipt); it != nil {
			g.activate(b, it)
		}
	}
	b.Soon(&g.timer)
}

// Leave makes the leases of a member that has withdrawn lapse now.
func (q *Queue) Leave(b *writer.Batch, member *Member) {
	g := member.group
	if g.deleted() {
		return
	}
	b.Soon(&g.timer)
	member.closed = true
	for _, it := range member.held {
		switch {
		case g.items[it.Offset] != it: // a seek came after the member withdrew
		case q.draining:
			g.activate(b, it)
		default:
			g.leased.Set(it, b.Now())
		}
	}
}

// Withdraw stops the offers to a member, which keeps what it holds.
func (q *Queue) Withdraw(member *Member) { member.detach() }

func (g *group) dismissMembers(b *writer.Batch, reason error) {
	for member := range g.joined {
		member.detach()
		b.AfterDurable(func() { member.Sink.Dismiss(reason) })
	}
}

func (m *Member) detach() {
	m.left = true
	m.withdrawRoom()
	delete(m.group.joined, m)
}

func (m *Member) hasRoom() bool {
	return !m.left && len(m.held) < m.Window && (m.PullBytes == 0 || m.bytes < m.PullBytes) && (m.pusher == nil || m.pusher.mayCall())
}

func (m *Member) offerRoom() {
	if m.turn == nil && m.hasRoom() {
		m.turn = m.group.hasCredit.PushBack(m)
	}
}

func (m *Member) withdrawRoom() {
	if m.turn != nil {
		m.group.hasCredit.Remove(m.turn)
		m.turn = nil
	}
}

func (m *Member) release(it *item) {
	it.holder = nil
	delete(m.held, it.Offset)
	if m.suspect == it {
		m.suspect = nil
	}
	m.offerRoom()
}
