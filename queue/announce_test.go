package queue_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/writer"
)

// traffic is what the members of many topics were given.
type traffic struct {
	messages, frames int
	longestWait      time.Duration
}

// spread is a queue of many topics, each with a member that acks at once.
type spread struct {
	*story
	mutex sync.Mutex
	seen  traffic
}

type acker struct {
	*spread
	address queue.Address
}

func (a acker) Dismiss(error) {}

func (a acker) Deliver(leases []queue.Lease) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.seen.frames++
	ack := api.ConsumerFrame{Type: api.FrameAck}
	for _, lease := range leases {
		a.seen.messages++
		a.seen.longestWait = max(a.seen.longestWait, time.Since(time.Unix(0, lease.JoinedAt)).Round(time.Millisecond))
		ack.Receipts = append(ack.Receipts, string(queue.ReceiptsOf(a.address).Append(nil, lease.Receipt)))
	}
	settlement, err := queue.ParseSettlement(a.address, ack)
	assert.NoError(a.t, err)
	time.AfterFunc(15*time.Millisecond, func() {
		assert.NoError(a.t, a.steps(func(b *writer.Batch) (bool, error) { return a.queue.Settle(b, settlement) }))
	})
}

func withSpread(t *testing.T, topics, wakes int, test func(*spread)) {
	withStory(t, memstore.New(), func(story *story) {
		s := &spread{story: story}
		for i := range topics {
			require.NoError(t, s.do(func(b *writer.Batch) error {
				s.queue.Limits.Wakes = wakes
				address := queue.Address{Topic: fmt.Sprint(i), Group: "billing"}
				_, err := s.queue.Join(b, address, &queue.Member{Sink: acker{s, address}, Window: 100})
				return err
			}))
		}
		test(s)
	})
}

// commit adds so many messages to each of the first topics, in one batch.
func (s *spread) commit(topics, each int) {
	require.NoError(s.t, s.do(func(b *writer.Batch) error {
		for i := range topics * each {
			s.queue.Append(b, fmt.Sprint(i%topics), queue.Entry{JoinedAt: b.Stamp()})
		}
		return nil
	}))
}

// rush commits to each of the first topics every 10 ms, for 400 ms.
func (s *spread) rush(topics int) {
	for range 40 {
		s.commit(topics, 1)
		time.Sleep(10 * time.Millisecond)
	}
}

// drain waits for the last deliveries and acks, and counts anew.
func (s *spread) drain() (seen traffic) {
	time.Sleep(120 * time.Millisecond)
	synctest.Wait()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	seen, s.seen = s.seen, traffic{}
	return seen
}

func TestBusyTopicsGatherMessagesIntoFewerFrames(t *testing.T) {
	withSpread(t, 200, 500, func(s *spread) {
		s.rush(200)
		seen := s.drain()
		assert.Equal(t, 8000, seen.messages)
		assert.Less(t, seen.frames, 8000/5)
		assert.Equal(t, 100*time.Millisecond, seen.longestWait)
	})
}

func TestNoMessageWaitsBelowTheLimitOnWakes(t *testing.T) {
	withSpread(t, 50, 5000, func(s *spread) {
		s.rush(50)
		assert.Equal(t, traffic{messages: 2000, frames: 2000}, s.drain())
	})
}

func TestSomeMessagesNeverWaitForATurn(t *testing.T) {
	withSpread(t, 50, 1, func(s *spread) {
		s.commit(50, 1)
		assert.Equal(t, traffic{messages: 50, frames: 50}, s.drain(), "on topics that were quiet")
		s.commit(50, 16)
		assert.Equal(t, traffic{messages: 800, frames: 50}, s.drain(), "in frames that are full enough")
		s.rush(4)
		assert.Equal(t, traffic{messages: 160, frames: 160}, s.drain(), "on a few topics")
	})
}
