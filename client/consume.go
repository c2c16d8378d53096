package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/halfway/halfway/api"
)

const (
	defaultConcurrency = 16
	defaultStopTimeout = 20 * time.Second
)

// Subscription says which group to join, and how much to take on.
type Subscription struct {
	Topic, Group string
	// Concurrency is the most handlers that run at once. Zero means 16.
	Concurrency int
	// Window is the most messages held, running or waiting. Zero means twice Concurrency.
	Window int
	// StopTimeout is how long held messages have to finish once the context has
	// ended. Then their handlers' context is cancelled. Zero means 20 seconds.
	StopTimeout time.Duration
}

// A Handler processes a message, which may come more than once. Nil acknowledges
// it. An error or a panic gives it back for a retry: see also [RetryAfter], [Snooze] and [DeadLetter].
type Handler func(ctx context.Context, message api.Delivery) error

// nack is a handler's error that says what is to become of the message.
type nack struct {
	error
	delay        *string
	dead, snooze bool
}

func (n nack) Unwrap() error { return n.error }

// RetryAfter is a handler's error that sets the wait before the next attempt.
func RetryAfter(delay time.Duration, cause error) error {
	return nack{error: cmp.Or(cause, errors.New("the consumer asked for a delay")), delay: new(api.FormatDuration(max(delay, 0)))}
}

// Snooze is a handler's error that puts the message off, and spends no attempt.
func Snooze(delay time.Duration) error {
	return nack{error: errors.New("the consumer snoozed it"), delay: new(api.FormatDuration(max(delay, 0))), snooze: true}
}

// DeadLetter is a handler's error that makes the message a dead letter at once.
func DeadLetter(cause error) error {
	return nack{error: cmp.Or(cause, errors.New("the consumer rejected it")), dead: true}
}

// Consume runs handle for a group's messages, keeps their leases alive while it
// does, and reconnects for as long as it takes.
//
// When the context ends it finishes the messages that it holds, waits until their
// acks are durable, and returns nil. It returns an error if the gateway refuses
// the subscription, or if the last acks cannot be delivered.
func (c *Client) Consume(ctx context.Context, sub Subscription, handle Handler) error {
	sub.Concurrency = cmp.Or(sub.Concurrency, defaultConcurrency)
	sub.Window = cmp.Or(sub.Window, min(2*sub.Concurrency, api.MaxWindow))
	group := groupRoute(sub.Topic, sub.Group)
	if _, err := api.CheckCount("Concurrency", &sub.Concurrency, 0, api.MaxWindow); err != nil || group.err != nil {
		return cmp.Or(group.err, err)
	}
	working, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	ctx, leave := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		sleep(working, cmp.Or(sub.StopTimeout, defaultStopTimeout))
		interrupt()
	})
	m := &member{client: c, inFlight: newInFlight(working, sub.Concurrency, handle, c.config.Logger)}
	query := queryOf("topic", sub.Topic, "group", sub.Group, "window", strconv.Itoa(sub.Window))
	err := c.stream(ctx, func() url.Values { return query }, func(s *socket) error { return m.serve(ctx, s) })
	leave()
	m.inFlight.wait()
	if unsettled := m.settleOverHTTP(context.WithoutCancel(ctx), group); err == nil && unsettled != nil {
		return fmt.Errorf("the last acks were not confirmed, so their messages may come again: %w", unsettled)
	}
	return err
}

// member carries its messages in flight over one socket after another.
type member struct {
	client   *Client
	inFlight *inFlight
}

func (m *member) serve(ctx context.Context, s *socket) error {
	renewals := newRenewals(s.ready.AckTimeout)
	defer renewals.Stop()
	var lost error
	ended, finished := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		lost = m.receive(s, renewals, sync.OnceFunc(func() {
			m.inFlight.wait()
			close(finished)
		}))
	}()
	m.transmit(ctx, s, renewals.C, ended, finished)
	// The reader needs a moment for the last confirmations, or to learn why a write failed.
	select {
	case <-ended:
	case <-time.After(lastChance):
	}
	_ = s.conn.Close()
	<-ended
	m.inFlight.disconnected()
	return lost
}

// renewals ticks three times within the shortest lease that a socket has been
// given. The group's ackTimeout can be lowered while the socket is open.
type renewals struct {
	*time.Ticker
	period time.Duration
}

func newRenewals(ackTimeout string) *renewals {
	r := &renewals{Ticker: time.NewTicker(api.Forever), period: api.Forever}
	r.keepUpWith(ackTimeout)
	return r
}

func (r *renewals) keepUpWith(ackTimeout string) {
	lease, err := api.ParseDuration("ackTimeout", ackTimeout)
	if period := max(lease/3, time.Millisecond); err == nil && period < r.period {
		r.period = period
		r.Reset(period)
	}
}

// receive starts finish once the gateway has promised to send no more.
func (m *member) receive(s *socket, renewals *renewals, finish func()) error {
	for {
		frame, err := s.read()
		switch {
		case err != nil:
			return err
		case frame.Type == api.FrameMessages:
			renewals.keepUpWith(frame.AckTimeout)
			m.inFlight.accept(frame.Messages)
		case frame.Type == api.FrameError && frame.Code == api.CodeUnavailable:
			return &transient{cause: s.last}
		case frame.Ref == nil:
		case *frame.Ref == api.FrameDrain:
			go finish()
		default:
			m.inFlight.confirm(*frame.Ref)
			if frame.Type == api.FrameError {
				m.client.config.Logger.Warn("halfway: an ack or nack was refused", "topic", s.ready.Topic, "group", s.ready.Group, "error", s.last)
			}
		}
	}
}

// transmit sends acks as they come and renews leases, until the socket fails or the member has finished.
func (m *member) transmit(ctx context.Context, s *socket, renewals <-chan time.Time, ended, finished <-chan struct{}) {
	stopping := ctx.Done()
	for err := s.writeAll(m.inFlight.unconfirmedFrames()); err == nil; {
		select {
		case <-m.inFlight.settled:
			err = s.writeAll(m.inFlight.newFrames())
		case <-renewals:
			err = s.writeAll(framesOf(api.FrameExtend, m.inFlight.receipts()))
		case <-stopping:
			stopping, err = nil, s.write(api.ConsumerFrame{Type: api.FrameDrain, Ref: new(api.FrameDrain)})
		case <-finished:
			if s.writeAll(m.inFlight.newFrames()) == nil {
				s.sayGoodbye()
			}
			return
		case <-ended:
			return
		}
	}
}

func (s *socket) writeAll(frames []api.ConsumerFrame) error {
	for _, frame := range frames {
		if err := s.write(frame); err != nil {
			return err
		}
	}
	return nil
}

// settleOverHTTP repeats what no socket confirmed. An ack counts even when it is late.
func (m *member) settleOverHTTP(ctx context.Context, group route) error {
	ctx, cancel := context.WithTimeout(ctx, m.client.config.AttemptTimeout)
	defer cancel()
	m.inFlight.newFrames()
	for _, frame := range m.inFlight.unconfirmedFrames() {
		if frame.Type == api.FrameAck { // a nack is stale once its socket has closed
			if err := m.client.callRoute(ctx, http.MethodPost, group.to("/ack"), api.Receipts{Receipts: frame.Receipts}, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
