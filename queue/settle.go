package queue

import (
	"cmp"
	"fmt"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/writer"
)

const (
	reasonNacked  = "the consumer sent a nack with no reason"
	reasonSnoozed = "the consumer snoozed it"
)

// Settlement is an ack, a nack or an extend, and what is left of it to do.
type Settlement struct {
	// Unconfirmed means that the consumer is not told when it is durable.
	Unconfirmed bool

	address  Address
	kind     string
	receipts []Receipt
	delay    *time.Duration
	reason   string
	dead     bool
	snooze   bool
}

// ParseSettlement validates a frame, or a request with the same fields. One bad
// receipt refuses them all.
func ParseSettlement(address Address, frame api.ConsumerFrame) (*Settlement, error) {
	s := &Settlement{address: address, kind: frame.Type, reason: cmp.Or(api.Shorten(frame.Reason, api.MaxReasonBytes), reasonNacked), dead: frame.Dead}
	switch frame.Type {
	case api.FrameNack:
		switch s.snooze = frame.Snooze; {
		case s.snooze && frame.Dead:
			return nil, api.Invalidf("snooze", "is given beside dead: keep one")
		case s.snooze && frame.Delay == nil:
			return nil, api.Invalidf("delay", `is missing: a snooze needs one, such as "30s"`)
		case s.snooze && frame.Reason == "":
			s.reason = reasonSnoozed
		}
	case api.FrameAck, api.FrameExtend:
		if frame.Delay != nil || frame.Reason != "" || frame.Dead || frame.Snooze {
			return nil, api.Invalidf("type", "is %q, but delay, reason, dead and snooze are for a nack", frame.Type)
		}
	default:
		return nil, api.Invalidf("type", `is %.40q: give "ack", "nack", "extend" or "drain"`, frame.Type)
	}
	if len(frame.Receipts) == 0 || len(frame.Receipts) > api.MaxWindow {
		return nil, api.Invalidf("receipts", "has %d receipts: give an array of 1 to %d", len(frame.Receipts), api.MaxWindow)
	}
	if frame.Delay != nil {
		delay, err := api.ParseWait("delay", *frame.Delay)
		if err != nil {
			return nil, err
		}
		s.delay = &delay
	}
	codec := ReceiptsOf(address)
	s.receipts = make([]Receipt, len(frame.Receipts))
	for i, text := range frame.Receipts {
		var ok bool
		if s.receipts[i], ok = codec.Parse(text); !ok {
			return nil, api.FieldProblemf(api.CodeBadReceipt, fmt.Sprintf("receipts[%d]", i),
				"is not a receipt of group %q on topic %q: send the message's receipt field unchanged", address.Group, address.Topic)
		}
	}
	return s, nil
}

// Settle applies a settlement. If the batch fills first, it must be called again.
func (q *Queue) Settle(b *writer.Batch, s *Settlement) (done bool, err error) {
	g, err := q.findGroup(s.address)
	if err != nil {
		return true, err
	}
	defer func() {
		if !g.caughtUp() {
			b.Soon(&g.timer)
		}
	}()
	g.fetchDead(b, s)
	for ; len(s.receipts) > 0; s.receipts = s.receipts[1:] {
		if b.Full() {
			return false, nil
		}
		if s.kind == api.FrameAck {
			if err := g.ack(b, s.receipts[0]); err != nil {
				return true, err
			}
		} else if it := g.leasedBy(s.receipts[0]); it != nil && s.kind == api.FrameNack {
			g.nack(b, it, s)
		} else if it != nil {
			// The member renews by the timeout that came with the message, which may since have been lowered.
			g.leased.Set(it, b.Now()+int64(max(it.timeout, g.AckTimeout)))
		}
	}
	return true, nil
}

// fetchDead reads together the dead letters that a settlement may remove or replace.
func (g *group) fetchDead(b *writer.Batch, s *Settlement) {
	if g.dead == 0 && s.kind != api.FrameNack || s.kind == api.FrameExtend {
		return
	}
	for _, receipt := range s.receipts {
		it := g.items[receipt.offset]
		if s.kind == api.FrameAck && it == nil || s.kind == api.FrameNack && it != nil && (s.dead || it.spent+1 >= g.MaxAttempts) {
			b.Want(g.deadKey(receipt.offset))
		}
	}
	b.Fetch()
}

// Holds reports whether the lease is still in force.
func (q *Queue) Holds(address Address, receipt Receipt) bool {
	g, err := q.findGroup(address)
	return err == nil && g.leasedBy(receipt) != nil
}

func (g *group) issued(receipt Receipt) bool {
	return receipt.generation == g.generation^g.topic.queue.salt
}

func (g *group) leasedBy(receipt Receipt) *item {
	if it := g.items[receipt.offset]; it != nil && g.issued(receipt) && it.in == &g.leased && it.lease == receipt.lease {
		return it
	}
	return nil
}

// ack takes a receipt of any attempt: the work is done, whoever holds the message now.
func (g *group) ack(b *writer.Batch, receipt Receipt) error {
	if !g.issued(receipt) {
		return nil
	}
	if it := g.items[receipt.offset]; it != nil {
		g.forget(b, it)
		if it.mayHaveDiscard {
			b.Delete(g.discardKey(it.Offset))
		}
		g.topic.queue.Acks++
		return nil
	}
	letter, err := g.findDead(b, receipt.offset)
	if letter != nil {
		g.removeDead(b, receipt.offset)
		if receipt.offset <= g.lastDiscard {
			b.Delete(g.discardKey(receipt.offset))
		}
	}
	return err
}

func (g *group) nack(b *writer.Batch, it *item, s *Settlement) {
	if s.snooze {
		g.snooze(b, it, s.reason, *s.delay)
		return
	}
	delay := g.retryDelay(it.spent + 1)
	if s.delay != nil {
		delay = *s.delay
	}
	g.fail(b, it, s.reason, delay, s.dead)
}

// snooze puts a message off, and spends no attempt.
func (g *group) snooze(b *writer.Batch, it *item, reason string, delay time.Duration) {
	it.snoozed, it.reason, it.retryAt = true, reason, b.Now()+int64(delay)
	g.saveAttempts(b, it)
	g.activate(b, it)
}

// sendGrace is the least time that a message has to leave the gateway, however short its lease.
const sendGrace = time.Second

func (g *group) lapse(b *writer.Batch, it *item) {
	if it.timeout < sendGrace && it.unsent.Load() != 0 {
		it.timeout = sendGrace
		g.leased.Set(it, b.Now()+int64(sendGrace))
		return
	}
	if it.unsent.Swap(0) != 0 { // it never left, so it spends no attempt
		g.activate(b, it)
		return
	}
	reason := reasonLapsed
	if it.holder.closed {
		reason = reasonDisconnected
	}
	var delay time.Duration
	if it.lapses++; it.lapses > 1 {
		delay = g.retryDelay(it.spent + 1)
	}
	g.fail(b, it, reason, delay, false)
}

// fail spends an attempt.
func (g *group) fail(b *writer.Batch, it *item, reason string, delay time.Duration, dead bool) {
	it.spent++
	it.reason, it.retryAt = reason, b.Now()+int64(delay)
	if dead || it.spent >= g.MaxAttempts {
		g.bury(b, it)
		return
	}
	g.saveAttempts(b, it)
	g.activate(b, it)
}
