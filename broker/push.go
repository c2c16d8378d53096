package broker

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker/pusher"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/writer"
)

// pushGrace lets the pushes that are out at a shutdown finish, so that few are sent twice.
const pushGrace = time.Second

// pushes are a broker's goroutines that push.
type pushes struct {
	ctx      context.Context
	cutShort context.CancelFunc
	starting sync.Mutex // keeps a goroutine from being added once awaitPushes waits
	running  sync.WaitGroup
}

func (b *Broker) goPush(work func()) {
	b.pushes.starting.Lock()
	defer b.pushes.starting.Unlock()
	if b.serving.Err() == nil { // or else the leases end with the writer, and spend no attempt
		b.pushes.running.Go(work)
	}
}

// endPushesSoon starts the grace when the broker stops serving. If Close started it,
// a gateway with many namespaces would wait for one grace after another.
func (b *Broker) endPushesSoon() {
	select {
	case <-time.After(pushGrace):
	case <-b.Stopped():
	}
	b.pushes.cutShort()
}

// awaitPushes is for a broker that has stopped serving.
func (b *Broker) awaitPushes() {
	b.pushes.starting.Lock()
	b.pushes.starting.Unlock() //nolint:staticcheck // It only waits for a goPush in progress.
	b.pushes.running.Wait()
}

// pushSink is a push group's member. It has a goroutine for each call that is out and
// one for all the leases that wait, so an idle group has none.
type pushSink struct {
	broker  *Broker
	address queue.Address
	group   capacity.Caller
	host    capacity.Caller // set by the first call; a sink has one URL
	ctx     context.Context
	cancel  context.CancelFunc
	// first is full while one of the group's calls uses the first budget. See takeSocket.
	first chan struct{}
	ended chan struct{}

	mutex    sync.Mutex
	waiting  []queue.Lease
	starting bool
}

func (b *Broker) newPushSink(address queue.Address) queue.Sink {
	s := &pushSink{
		broker: b, address: address, first: make(chan struct{}, 1), ended: make(chan struct{}, 1),
		group: capacity.Caller{Namespace: strconv.FormatUint(b.number, 10), Name: address.Topic + "/" + address.Group},
	}
	s.ctx, s.cancel = context.WithCancel(b.pushes.ctx)
	return s
}

func (s *pushSink) Dismiss(error) { s.cancel() }

func (s *pushSink) Deliver(leases []queue.Lease) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.waiting = append(s.waiting, leases...)
	if !s.starting {
		s.starting = true
		s.broker.goPush(s.startCalls)
	}
}

func (s *pushSink) takeWaiting() (leases []queue.Lease) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	leases, s.waiting = s.waiting, nil
	s.starting = leases != nil
	return leases
}

func (s *pushSink) startCalls() {
	for leases := s.takeWaiting(); leases != nil; leases = s.takeWaiting() {
		for i := range leases {
			lease := &leases[i]
			release, admitted := s.admit(lease)
			if !admitted {
				s.report(lease, queue.PushOutcome{})
				continue
			}
			s.broker.pushes.running.Go(func() {
				outcome := s.call(lease)
				release()
				s.report(lease, outcome)
			})
		}
	}
}

// admit waits for the memory and the socket that a call needs.
func (s *pushSink) admit(lease *queue.Lease) (release func(), admitted bool) {
	if !lease.Unsent() {
		return nil, false
	}
	if s.host.Name == "" {
		parsed, _ := url.Parse(lease.Push.URL) // checked when it was set
		s.host = capacity.Caller{Namespace: s.group.Namespace, Name: parsed.Host}
	}
	budget, size := s.broker.shared.pushBytes, int64(lease.Size)
	if size <= smallDelivery {
		return s.takeSocket()
	}
	if budget.Take(s.ctx, s.host, size) != nil {
		return nil, false
	}
	releaseSocket, admitted := s.takeSocket()
	if !admitted {
		budget.Release(s.host, size)
	}
	return func() {
		releaseSocket()
		budget.Release(s.host, size)
	}, admitted
}

// takeSocket keeps slow endpoints from using up the sockets that other groups need. There
// are two budgets. The first takes only one call from each group, so a slow group holds one
// place in it. A group's further calls use the second, which is shared fairly between hosts.
// If that is full, they wait until one of the group's own calls ends.
func (s *pushSink) takeSocket() (release func(), taken bool) {
	first, further := s.broker.shared.firstPushes, s.broker.shared.furtherPushes
	for {
		select {
		case s.first <- struct{}{}:
			if first.Take(s.ctx, s.group, 1) != nil {
				<-s.first
				return nil, false
			}
			return func() {
				first.Release(s.group, 1)
				<-s.first
				s.signalEnded()
			}, true
		default:
		}
		if further.TryTake(s.host, 1) {
			return func() {
				further.Release(s.host, 1)
				s.signalEnded()
			}, true
		}
		<-s.ended
	}
}

func (s *pushSink) signalEnded() {
	select {
	case s.ended <- struct{}{}:
	default:
	}
}

func (s *pushSink) call(lease *queue.Lease) queue.PushOutcome {
	b := s.broker
	stored, err := b.bodies([]queue.Ref{lease.Ref})
	if b.serving.Err() != nil || !lease.MarkSent() {
		return queue.PushOutcome{}
	}
	if err == nil && stored[0] == nil {
		err = missingBody(lease.Ref)
	}
	if errors.Is(err, store.ErrCorrupt) { // it spends its attempts, and becomes a dead letter
		return queue.PushOutcome{Result: api.PushResultNacked, Error: b.Problem(err).Detail}
	}
	if err != nil {
		return queue.PushOutcome{Result: api.PushResultUnavailable, Error: b.Problem(err).Detail}
	}
	call, messageID := pusher.Request(s.address, lease, stored[0])
	started := time.Now()
	reply, err := b.config.Push(s.ctx, call)
	if reply.Status == 0 && s.ctx.Err() != nil {
		return queue.PushOutcome{} // cut short by the gateway
	}
	outcome := pusher.Judge(lease.Push.Headers, reply, err)
	outcome.MessageID, outcome.Took = messageID, time.Since(started)
	if b.config.OnPush != nil {
		b.config.OnPush(outcome.Result, outcome.Took)
	}
	return outcome
}

func (s *pushSink) report(lease *queue.Lease, outcome queue.PushOutcome) {
	b := s.broker
	b.writer.Submit(&writer.Command{
		Unhurried: true,
		Run: func(batch *writer.Batch) bool {
			if err := b.ledger.Queue.Pushed(batch, lease, outcome); err != nil {
				b.config.Log.Error("a push's outcome was not recorded", "topic", s.address.Topic, "group", s.address.Group, "error", err)
			}
			return true
		},
		Done: func(error) {},
	})
}
