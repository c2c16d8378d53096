package broker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
)

// Stream is a source of deliveries: a group's member, or a tail. One goroutine uses it.
type Stream interface {
	// Hello is the ready frame.
	Hello() api.GatewayFrame
	// Heartbeat is the frame to send after a silence.
	Heartbeat() api.GatewayFrame
	// Wake returns a channel that can be received from when Next may have a delivery.
	Wake() <-chan struct{}
	// Next returns a delivery, or nil if there is none now. An error ends the stream.
	Next(ctx context.Context) (*Delivery, error)
	// Drain stops a member's messages for good, and leaves it those it has. It
	// returns once Next has no more.
	Drain() error
	Close()
}

// consumer is a member of a group, over a socket or for one pull.
type consumer struct {
	broker   *Broker
	address  queue.Address
	receipts queue.Receipts
	member   queue.Member
	joined   queue.Joined

	wake      chan struct{}
	mutex     sync.Mutex
	mailbox   []queue.Lease // holding no bodies; see peek
	dismissed error
}

// Subscribe joins a group, creating the topic and the group if need be.
func (b *Broker) Subscribe(address queue.Address, window int) (Stream, error) {
	return b.join(address, queue.Member{Window: window})
}

func (b *Broker) join(address queue.Address, member queue.Member) (c *consumer, err error) {
	c = &consumer{broker: b, address: address, receipts: queue.ReceiptsOf(address), member: member, wake: make(chan struct{}, 1)}
	c.member.Sink = c
	c.joined, err = query(b, address.Check(), func(batch *writer.Batch) (queue.Joined, error) {
		return b.ledger.Queue.Join(batch, address, &c.member)
	})
	return c, err
}

func (c *consumer) Deliver(leases []queue.Lease) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.prune(); c.mailbox == nil {
		c.mailbox = leases
	} else {
		c.mailbox = append(c.mailbox, leases...)
	}
	c.signal()
}

func (c *consumer) Dismiss(reason error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.dismissed = reason
	c.signal()
}

func (c *consumer) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// prune drops the leases at the front that have been sent, or that the group took
// back because they lapsed here. The mutex must be held.
func (c *consumer) prune() {
	for len(c.mailbox) > 0 && !c.mailbox[0].Unsent() {
		c.mailbox = c.mailbox[1:]
	}
	if len(c.mailbox) == 0 {
		c.mailbox = nil
	}
}

// peek returns the mailbox, from its first lease that is still to be sent.
func (c *consumer) peek() ([]queue.Lease, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.prune()
	return c.mailbox, c.dismissed
}

func (c *consumer) signalIfMore() {
	if leases, dismissed := c.peek(); leases != nil || dismissed != nil {
		c.signal()
	}
}

func (c *consumer) Hello() api.GatewayFrame {
	return api.GatewayFrame{
		Type: api.FrameReady, Topic: c.address.Topic, Group: c.address.Group,
		Epoch: c.joined.Epoch, Next: c.joined.Next, AckTimeout: api.FormatDuration(c.joined.AckTimeout),
	}
}

func (c *consumer) Heartbeat() api.GatewayFrame { return api.GatewayFrame{Type: api.FrameHeartbeat} }

func (c *consumer) Wake() <-chan struct{} { return c.wake }

func (c *consumer) Next(ctx context.Context) (*Delivery, error) {
	leases, dismissed := c.peek()
	if len(leases) == 0 {
		return nil, dismissed
	}
	delivery, err := c.take(ctx, leases, frameBytes)
	if err != nil && ctx.Err() == nil {
		// One unreadable message must not stop the rest. Its lease lapses.
		problem := c.broker.Problem(err)
		return &Delivery{Notice: &api.GatewayFrame{Type: api.FrameError, Code: problem.Code, Detail: problem.Detail}}, nil
	}
	return delivery, err
}

// take loads the first of the leases, and as many more as fit. It returns no
// delivery if they lapsed, or were settled and removed, while they waited.
func (c *consumer) take(ctx context.Context, leases []queue.Lease, limit int) (*Delivery, error) {
	defer c.signalIfMore()
	b := c.broker
	// A delivery states one ackTimeout, so it ends where the group's setting changed.
	if changed := slices.IndexFunc(leases, func(l queue.Lease) bool { return l.Timeout != leases[0].Timeout }); changed > 0 {
		leases = leases[:changed]
	}
	delivery, err := b.loadMessages(ctx, loadRequest{count: len(leases), limit: limit, leased: true, message: func(i int) queue.Message {
		return queue.Message{Entry: &leases[i].Entry, Lease: &leases[i]}
	}})
	if err == nil {
		delivery.Receipts, delivery.AckTimeout = c.receipts, leases[0].Timeout
		delivery.Messages = slices.DeleteFunc(delivery.Messages, func(m queue.Message) bool { return !m.Lease.MarkSent() })
		if len(delivery.Messages) == 0 {
			delivery.Release()
			return nil, nil
		}
		return delivery, nil
	}
	if ctx.Err() != nil {
		return nil, err
	}
	leases[0].MarkSent() // so that a damaged message spends its attempts, and becomes a dead letter
	return nil, b.do(func(*writer.Batch) error {
		if b.ledger.Queue.Holds(c.address, leases[0].Receipt) {
			return err
		}
		return nil
	})
}

// withdraw returns once nothing more can reach the mailbox.
func (c *consumer) withdraw() error {
	return c.broker.do(func(*writer.Batch) error {
		c.broker.ledger.Queue.Withdraw(&c.member)
		return nil
	})
}

// giveBack empties the mailbox of a member that has withdrawn.
func (c *consumer) giveBack() error {
	c.mutex.Lock()
	c.prune()
	undelivered := c.mailbox
	c.mailbox = nil
	c.mutex.Unlock()
	if undelivered == nil {
		return nil
	}
	return c.broker.do(func(batch *writer.Batch) error {
		c.broker.ledger.Queue.GiveBack(batch, &c.member, undelivered)
		return nil
	})
}

func (c *consumer) Drain() error {
	if err := c.withdraw(); err != nil {
		return err
	}
	return c.giveBack()
}

// Close has nothing to do if the writer has stopped: no lease outlives it.
func (c *consumer) Close() {
	if c.Drain() == nil {
		_ = c.broker.do(func(batch *writer.Batch) error {
			c.broker.ledger.Queue.Leave(batch, &c.member)
			return nil
		})
	}
}

// Pull leases up to most messages, waiting for the first.
func (b *Broker) Pull(ctx context.Context, address queue.Address, most int, wait time.Duration) (*Delivery, error) {
	c, err := b.join(address, queue.Member{Window: most, PullBytes: answerBytes})
	if err != nil {
		return nil, err
	}
	if !c.await(ctx, wait) && !c.awaitVerdicts(ctx) {
		if err := c.withdraw(); err != nil {
			return nil, err
		}
	}
	delivery, err := c.answer(ctx)
	_ = c.giveBack() // failing that, their leases end with the writer
	return delivery, err
}

// await reports whether the group has answered, which also ends a pull's membership.
func (c *consumer) await(ctx context.Context, wait time.Duration) bool {
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	select {
	case <-c.wake:
		return true
	case <-timeout.C:
	case <-ctx.Done():
	case <-c.broker.Draining():
	case <-c.broker.Stopped():
	}
	return false
}

func (c *consumer) answer(ctx context.Context) (delivery *Delivery, err error) {
	leases, dismissed := c.peek()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(leases) == 0:
		err = dismissed
	default:
		delivery, err = c.take(ctx, leases, answerBytes+api.MaxRequestBytes) // all that the group gave
	}
	if delivery == nil && err == nil {
		delivery = &Delivery{AckTimeout: c.joined.AckTimeout}
	}
	return delivery, err
}

// Settle applies an ack, a nack or an extend without waiting. Done hears when it
// is durable, and must not block.
func (b *Broker) Settle(settlement *queue.Settlement, done func(error)) {
	var fault error
	b.writer.Submit(&writer.Command{
		Unhurried: settlement.Unconfirmed,
		Run: func(batch *writer.Batch) (finished bool) {
			finished, fault = b.ledger.Queue.Settle(batch, settlement)
			return finished
		},
		Done: func(err error) {
			if err == nil {
				err = fault
			}
			done(err)
		},
	})
}
