package broker

import (
	"context"
	"errors"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker/wire"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
)

// Messages on their way out share a budget of memory, so that readers who never
// read cannot exhaust it. A small delivery needs none of the budget, so those
// readers cannot stall the rest.
const (
	outboundBytes = 32 << 20
	smallDelivery = 16 << 10
	frameBytes    = 256 << 10
	answerBytes   = 4 << 20
)

// Delivery is what a reader gets at once: a run of messages or, from a stream, a
// notice in their place. Release it once it has been sent.
type Delivery struct {
	Messages []queue.Message
	// Receipts and AckTimeout, the length of the messages' leases, are for a group's member.
	Receipts   queue.Receipts
	AckTimeout time.Duration
	// Next, in a page of a list, is the offset at which the next page starts, if there is one.
	Next int64
	// Unjudged, in a page of a log, lists the messages that its filter could not judge.
	Unjudged []api.Unjudged
	// Notice is a gap, an unjudged message, or an error that does not end the stream.
	Notice *api.GatewayFrame

	reservation
}

// reservation is a part of the outbound budget. The zero value holds nothing.
type reservation struct {
	budget *capacity.Budget
	caller capacity.Caller
	bytes  int64
}

// Release gives the memory back to the budget.
func (r *reservation) Release() {
	if r.bytes > 0 {
		r.budget.Release(r.caller, r.bytes)
	}
	r.bytes = 0
}

func (b *Broker) reserve(ctx context.Context, caller capacity.Caller, size int) (reservation, error) {
	if size <= smallDelivery {
		return reservation{}, nil
	}
	if err := b.shared.outbound.Take(ctx, caller, int64(size)); err != nil {
		return reservation{}, err
	}
	return reservation{b.shared.outbound, caller, int64(size)}, nil
}

// loadRequest is a run of messages whose content is wanted.
type loadRequest struct {
	count   int
	message func(i int) queue.Message // without its content
	limit   int                       // in bytes; the first message goes whatever its size
	leased  bool                      // they are for a group's member
}

func entriesUpTo(limit int, entries []queue.Entry) loadRequest {
	return loadRequest{count: len(entries), limit: limit, message: func(i int) queue.Message { return queue.Message{Entry: &entries[i]} }}
}

func (r *loadRequest) fit(limit int) (count, size int) {
	for ; count < r.count; count++ {
		next := r.message(count).Size + wire.EnvelopeBytes
		if count > 0 && size+next > limit {
			break
		}
		size += next
	}
	return count, size
}

// loadMessages reads the content of as many messages as fit. It delivers at
// least the first, or fails over that one.
func (b *Broker) loadMessages(ctx context.Context, request loadRequest) (_ *Delivery, err error) {
	delivery := new(Delivery)
	count, size := request.fit(request.limit)
	caller := capacity.CallerOf(ctx)
	if request.leased {
		// A caller's own unread browses and tails must not hold up its groups' work.
		caller.Groups = true
	}
	if size > smallDelivery && b.shared.outbound.TryTake(caller, int64(size)) {
		delivery.reservation = reservation{b.shared.outbound, caller, int64(size)}
	} else {
		// Rather than wait, send less. Only a first message that is large by itself waits.
		count, size = request.fit(smallDelivery)
		if delivery.reservation, err = b.reserve(ctx, caller, size); err != nil {
			return nil, err
		}
	}
	messages := make([]queue.Message, count)
	for i := range messages {
		messages[i] = request.message(i)
	}
	bodies, err := b.leadingBodies(count, func(i int) queue.Ref { return messages[i].Ref })
	if err != nil {
		delivery.Release()
		return nil, err
	}
	for i := range bodies {
		messages[i].Stored, delivery.Messages = bodies[i], messages[:i+1]
	}
	return delivery, nil
}

// retryIfRemoved repeats a read that found a record missing, since retention
// may have removed it between the writer's answer and the read. Real damage
// fails every time.
func retryIfRemoved[T any](read func() (T, error)) (result T, err error) {
	const attempts = 5
	for range attempts {
		if result, err = read(); !errors.Is(err, store.ErrCorrupt) {
			break
		}
	}
	return result, err
}
