package queue

import (
	"errors"
	"fmt"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/writer"
)

const (
	reasonLapsed       = "the lease lapsed with no ack"
	reasonDisconnected = "the consumer disconnected with no ack"
)

// work is a group's timer: it ends overdue leases, wakes retries and feeds the members.
func (g *group) work(b *writer.Batch) {
	if g.dead > 0 && g.leased.Due(b.Now()) {
		for _, it := range g.leased.All() {
			if it.At <= b.Now() && it.spent+1 >= g.MaxAttempts {
				b.Want(g.deadKey(it.Offset))
			}
		}
		b.Fetch()
	}
	for g.leased.Due(b.Now()) && !b.Full() {
		g.lapse(b, g.leased.First())
	}
	for g.retrying.Due(b.Now()) {
		g.activate(b, g.retrying.First())
	}
	g.refillLines(b)
	g.pusher.endGap(b)
	d := dispatch{group: g, batch: b, reader: &g.topic.queue.reader, began: g.cursor}
	d.reader.beginTurn(b)
	if !g.Paused {
		d.feedMembers()
	}
	if g.mayPass() { // even with no member, so that rejected messages are not kept for it
		d.findTaken()
	}
	d.finish()
}

// dispatch is one round of offers.
type dispatch struct {
	*group
	batch     *writer.Batch
	reader    *reader
	began     int64   // the cursor at the start
	ahead     []Entry // read from the log, starting at the cursor
	passed    int
	outOfTurn bool // it has more to read, and must wait for another go
	fed       []*Member
	err       error
	// rejectedUpTo is past the last message that the filter rejected in this round.
	rejectedUpTo int64
}

// feedMembers deals the messages out in turn.
func (d *dispatch) feedMembers() {
	for turn := d.hasCredit.Front(); turn != nil && !d.batch.Full(); {
		member, next := turn.Value.(*Member), turn.Next()
		it := d.nextFor(member)
		if it == nil && member.pusher != nil {
			it = d.nextTurnedAway()
		}
		if it == nil {
			if d.suspects.Len() == 0 {
				return
			}
			turn = next // a member with no suspect may take one
			continue
		}
		d.offer(member, it)
		if member.hasRoom() {
			d.hasCredit.MoveToBack(turn)
		} else {
			member.withdrawRoom()
			turn = nil
		}
		if next != nil {
			turn = next
		}
	}
}

func (d *dispatch) nextFor(member *Member) *item {
	if d.suspects.Len() > 0 && member.suspect == nil {
		return d.suspects.First()
	}
	for d.ready.Len() == 0 {
		if d.blocked() || d.batch.Full() || !d.findTaken() {
			return nil
		}
		if entry := d.ahead[0]; d.overflowing(entry.Ordering) {
			d.overflow(d.batch, entry)
			d.passed++
			d.outOfTurn = d.passed >= passesPerGo
		} else {
			d.admit(d.batch, entry)
		}
		d.ahead = d.ahead[1:]
		d.cursor++
	}
	return d.ready.First()
}

// mayPass reports that the group's tags or filter may reject the message at its cursor.
func (g *group) mayPass() bool {
	return (len(g.Tags) > 0 || g.Filter != nil) && g.cursor < g.topic.Next && g.cursor != g.lastTaken
}

// findTaken moves the cursor over what the group's tags reject, and reports
// whether it stands at an entry that they take, which is then d.ahead[0].
func (d *dispatch) findTaken() bool {
	if d.Filter != nil {
		return d.findMatch()
	}
	for d.readAhead() {
		if d.Tags.Takes(d.ahead[0].Tag) {
			d.lastTaken = d.cursor
			return true
		}
		if d.outOfTurn = d.passed >= passesPerGo || !d.reader.canCompare(); d.outOfTurn {
			break
		}
		rejected := 1
		for rejected < len(d.ahead) && !d.Tags.Takes(d.ahead[rejected].Tag) {
			rejected++
		}
		d.ahead = d.ahead[rejected:]
		d.cursor += int64(rejected)
		d.passed += rejected
		d.reader.comparisons += rejected * len(d.Tags)
	}
	return false
}

// readAhead reports whether there is an entry at the cursor to look at.
func (d *dispatch) readAhead() bool {
	if d.outOfTurn || d.err != nil || d.cursor == d.topic.Next {
		return false
	}
	if len(d.ahead) == 0 {
		d.ahead, d.err = d.reader.read(d.batch, &d.topic.Log, d.cursor)
		d.outOfTurn = len(d.ahead) == 0
	}
	return !d.outOfTurn
}

func (d *dispatch) offer(member *Member, it *item) {
	q := d.topic.queue
	q.leases = max(q.leases+1, 1) // zero is no lease
	q.Deliveries++
	var push *Push
	timeout := d.AckTimeout
	if p := member.pusher; p != nil {
		push, timeout = p.current, pushLease
		p.calls++
	}
	it.move(&d.leased, d.batch.Now()+int64(timeout))
	it.lease, it.holder, it.timeout = q.leases, member, timeout
	it.unsent.Store(it.lease)
	member.held[it.Offset] = it
	member.bytes += it.Size
	if it.suspect() {
		member.suspect = it
	}
	if member.offered == nil {
		d.fed = append(d.fed, member)
		member.offered = make([]Lease, 0, min(member.Window-len(member.held)+1, 1+len(d.ahead)/d.hasCredit.Len()))
	}
	member.offered = append(member.offered, Lease{
		Entry:   it.Entry,
		Attempt: it.spent + 1,
		Timeout: timeout,
		Push:    push,
		unsent:  &it.unsent,
		Receipt: Receipt{generation: d.generation ^ q.salt, offset: it.Offset, lease: it.lease},
	})
}

func (d *dispatch) finish() {
	b := d.batch
	if d.cursor != d.began {
		d.advanced(b)
	}
	d.saveRejections(b)
	if d.err == nil {
		d.requestVerdicts(b)
	}
	for _, member := range d.fed {
		leases := member.offered
		member.offered = nil
		if member.PullBytes != 0 {
			member.detach()
		}
		b.AfterDurable(func() { member.Sink.Deliver(leases) })
	}
	b.Set(&d.timer, min(d.leased.Next(), d.retrying.Next()))
	b.SetBy(&d.timer, max(d.refills.Next(), b.Now()+1))
	b.SetBy(&d.timer, d.pusher.wakeAt(b, d.err))
	switch {
	case d.err != nil:
		if errors.Is(d.err, store.ErrCorrupt) {
			d.topic.claim(b, d.cursor) // no group can ever settle it, so it must not hold the log for one
		}
		d.topic.queue.config.Log.Error("a group cannot read its log", "topic", d.topic.Name, "group", d.name, "error", d.err)
		d.dismissMembers(b, fmt.Errorf("%w; to go on without that message, seek the group to %d once it has settled those before", d.err, d.cursor+1))
	case b.Full():
		b.Later(&d.timer)
	case d.outOfTurn:
		d.reader.enqueue(b, d.group)
	case d.hasCredit.Len() > 0 && !d.Paused:
		put(&d.topic.hasCredit, d.group, struct{}{})
	}
}
