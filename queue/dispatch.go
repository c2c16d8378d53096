package queue

import (
	"fmt"

	"github.com/halfway/halfway/store/writer"
)

const (
	readPage = 1024
	// dispatchStep bounds the entries that a group reads in one batch, so that a
	// long run of filtered messages does not hold up the writer.
	dispatchStep = 16 * readPage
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
	d := dispatch{group: g, batch: b, budget: dispatchStep}
	if !g.Paused {
		d.feedMembers()
	}
	d.passFiltered()
	d.finish()
}

// dispatch is one round of offers.
type dispatch struct {
	*group
	batch  *writer.Batch
	budget int
	fed    []*Member
	err    error
}

// feedMembers deals the messages out in turn.
func (d *dispatch) feedMembers() {
	for turn := d.hasCredit.Front(); turn != nil && !d.batch.Full(); {
		member, next := turn.Value.(*Member), turn.Next()
		it := d.nextFor(member)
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
		if d.blocked() || !d.readAhead() {
			return nil
		}
		if entry := d.ahead[0]; d.takes(entry.Tag) {
			d.admit(d.batch, entry)
		}
		d.step()
	}
	return d.ready.First()
}

// passFiltered moves the cursor over what the group's tags reject, even with no
// member, so that those messages are not kept for it.
func (d *dispatch) passFiltered() {
	for len(d.Tags) > 0 && d.readAhead() && !d.takes(d.ahead[0].Tag) {
		d.step()
	}
}

// readAhead reports whether there is an entry at the cursor to look at.
func (d *dispatch) readAhead() bool {
	if d.budget == 0 || d.err != nil || d.cursor == d.topic.Next {
		return false
	}
	if len(d.ahead) == 0 {
		d.ahead, d.err = d.topic.Read(d.batch, d.cursor, readPage)
	}
	return d.err == nil
}

func (d *dispatch) step() {
	if d.ahead = d.ahead[1:]; len(d.ahead) == 0 {
		d.ahead = nil
	}
	d.cursor++
	d.budget--
}

func (d *dispatch) offer(member *Member, it *item) {
	q := d.topic.queue
	q.leases++
	q.Deliveries++
	it.move(&d.leased, d.batch.Now()+int64(d.AckTimeout))
	it.lease, it.holder = q.leases, member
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
		Timeout: d.AckTimeout,
		Receipt: Receipt{generation: d.generation ^ q.salt, offset: it.Offset, lease: it.lease},
	})
}

func (d *dispatch) finish() {
	b := d.batch
	if d.budget < dispatchStep {
		d.advanced(b)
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
	switch {
	case d.err != nil:
		d.topic.queue.config.Log.Error("a group cannot read its log", "topic", d.topic.Name, "group", d.name, "error", d.err)
		d.dismissMembers(b, fmt.Errorf("%w; to go on without that message, seek the group to %d once it has settled those before", d.err, d.cursor+1))
	case d.budget == 0 || b.Full():
		b.Later(&d.timer)
	case d.hasCredit.Len() > 0 && !d.Paused:
		d.topic.hasCredit[d.group] = struct{}{}
	}
}
