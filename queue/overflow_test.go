package queue_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

var stock = queue.Address{Topic: topic, Group: "g"}

// publishKeyed appends messages, each with the ordering key that its index gives.
func (s *story) publishKeyed(count int, key func(i int) uint64) {
	i := 0
	require.NoError(s.t, s.steps(func(b *writer.Batch) (bool, error) {
		for ; i < count && !b.Full(); i++ {
			s.topicID = s.queue.Append(b, topic, queue.Entry{Size: messageSize, JoinedAt: b.Stamp(), Ordering: key(i)}).Topic
		}
		return i == count, nil
	}))
}

func sameKey(key uint64) func(int) uint64 { return func(int) uint64 { return key } }

func (s *story) describe() (described api.Group) {
	require.NoError(s.t, s.do(func(b *writer.Batch) (err error) {
		described, err = s.queue.Group(b, stock)
		return err
	}))
	return described
}

func (s *story) limitLines(most int) {
	require.NoError(s.t, s.do(func(*writer.Batch) error { s.queue.Limits.Line = most; return nil }))
}

// drainInOrder expects one message at a time, from first to last.
func (s *story) drainInOrder(first, last int) {
	for offset := first; offset <= last; offset++ {
		s.tell(fmt.Sprintf("pull g -> %d\nack g %[1]d", offset))
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestOtherKeysFlowBehindAMillionOfAStuckOne(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.tell(`group g {"ackTimeout":"1h"}`)
		s.publishKeyed(1_000_000, sameKey(1))
		s.publishKeyed(1, sameKey(2))
		s.tell("wait 5s")
		before := liveBytes()
		s.tell("pull g -> 1\npull g -> 1000001\nack g 1000001\nwait 5s")
		// The store is in memory too, and its list of the offsets takes 4 MB.
		require.Less(t, liveBytes()-before, int64(10<<20))
		group := s.describe()
		require.False(t, group.Blocked)
		require.EqualValues(t, 1_000_000, group.Lag)

		s.tell("restart")
		s.publishKeyed(1, sameKey(2))
		s.tell("pull g -> 1 1000002\nack g 1 1000002")
		s.drainInOrder(2, 1500)
	})
}

func TestManyStuckKeysDoNotBlockAGroup(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.tell(`group g {"ackTimeout":"1h"}`)
		s.publishKeyed(120_000, func(i int) uint64 { return uint64(i%200 + 1) })
		s.publishKeyed(2, sameKey(999))
		s.tell(`
			pull g       -> 1-200
			pull g       -> 120001
			ack g 120001
			pull g       -> 120002
			ack g 1-200
			pull g       -> 201-400`)
		require.False(t, s.describe().Blocked)
	})
}

func TestAGroupIsBlockedByAHundredThousandMessagesInFlight(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.tell("publish a*100001")
		for got := ""; got != "nothing"; {
			got, _ = s.pull(stock, 10_000)
		}
		group := s.describe()
		require.True(t, group.Blocked)
		require.Equal(t, 100_000, group.InFlight)
		s.tell("ack g 1\npull g -> 100001")
	})
}

func TestAnOverflowKeepsItsOrderThroughRestartsAndRetention(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.limitLines(2)
		s.tell("group g")
		s.publishKeyed(700, sameKey(1))
		s.drainInOrder(1, 300)
		s.tell("restart\nwait 2m\ntopic -> messages=400 unclaimed=0")
		require.WithinDuration(t, time.Now().Add(-2*time.Minute), s.describe().OldestUnackedAt, time.Second)
		s.publishKeyed(5, sameKey(1))
		s.drainInOrder(301, 705)
		s.tell("pull g -> nothing")
		require.Zero(t, s.count(record.Overflow))
	})
}

func TestASeekOrADeletionClearsAnOverflow(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.limitLines(1)
		s.tell("group g")
		s.publishKeyed(4, sameKey(1))
		s.tags = make([]string, 4)
		s.tell(`
			pull g      -> 1
			ack g 1
			standings g -> acked waiting waiting waiting
			seek g 4    -> lag=1 dead=0
			standings g -> acked skipped skipped waiting
			wait 1s`)
		require.Zero(t, s.count(record.Overflow))
		s.tell("seek g earliest\npull g -> 1\ndelete g\nwait 1s")
		require.Zero(t, s.count(record.Overflow))
	})
}

func TestARedrivenMessageTakesItsPlaceAmongThoseInAnOverflow(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.limitLines(1)
		s.tell("group g")
		s.publishKeyed(5, sameKey(1))
		s.drainInOrder(1, 3)
		s.tell(`
			pull g      -> 4
			bury g 4
			seek g 1    -> lag=5 dead=1
			pull g      -> 1
			redrive g
			bury g 1
			pull g      -> 2
			redrive g
			ack g 2`)
		s.drainInOrder(1, 1)
		s.drainInOrder(3, 5)
		s.tell("pull g -> nothing")
	})
}
