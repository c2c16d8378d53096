package queue_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// meteredStore counts the log entries that are scanned.
type meteredStore struct {
	store.Store
	mutex                     sync.Mutex
	total, inTurn, mostInTurn int
}

func (m *meteredStore) Scan(from, to string, limit int) ([]store.Pair, error) {
	pairs, err := m.Store.Scan(from, to, limit)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if strings.HasPrefix(from, record.Log) {
		m.total, m.inTurn = m.total+len(pairs), m.inTurn+len(pairs)
		m.mostInTurn = max(m.mostInTurn, m.inTurn)
	}
	return pairs, err
}

func (m *meteredStore) read(counter *int) int {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return *counter
}

// Apply ends a turn, or two: the next may have begun while this one waited.
func (m *meteredStore) Apply(writes []store.Write) error {
	m.mutex.Lock()
	m.inTurn = 0
	m.mutex.Unlock()
	return m.Store.Apply(writes)
}

// addGroups creates groups in one batch, each with the settings given for its number.
func (s *story) addGroups(count int, settings func(i int) queue.GroupSettings) {
	require.NoError(s.t, s.do(func(b *writer.Batch) error {
		for i := range count {
			if _, err := s.queue.PutGroup(b, queue.Address{Topic: topic, Group: fmt.Sprint("idle", i)}, settings(i)); err != nil {
				return err
			}
		}
		return nil
	}))
}

func rareFrom(offset int) queue.GroupSettings {
	return queue.GroupSettings{
		From: queue.Position{Offset: int64(offset)}, Tags: queue.Tags{"rare"},
		AckTimeout: time.Minute, RetryDelays: []time.Duration{time.Second}, MaxAttempts: 1,
	}
}

func TestIdleGroupsShareTheirReading(t *testing.T) {
	disk := &meteredStore{Store: memstore.New()}
	withStory(t, disk, func(s *story) {
		s.tell("publish common*20000 rare \n restart")
		s.addGroups(1000, func(int) queue.GroupSettings { return rareFrom(1) })
		s.tell("wait 1ms \n pull idle999 -> 20001 \n wait 30s")
		assert.Less(t, disk.read(&disk.total), 2*20000)
	})
}

func TestGroupsThatCatchUpHoldUpNeitherTheWriterNorAConsumer(t *testing.T) {
	disk := &meteredStore{Store: memstore.New()}
	withStory(t, disk, func(s *story) {
		s.tell("publish common*100000 \n restart")
		s.addGroups(40, func(i int) queue.GroupSettings { return rareFrom(1 + 2500*i) })
		// No time passes before this pull, so the others have had one turn each at most.
		s.tell("pull billing 10 -> 1-10")
		assert.Less(t, disk.read(&disk.total), 100000)
		s.tell("wait 1ms")
		assert.LessOrEqual(t, disk.read(&disk.mostInTurn), 2*16384)
		require.NoError(t, s.do(func(b *writer.Batch) error {
			slowest, err := s.queue.Group(b, queue.Address{Topic: topic, Group: "idle0"})
			assert.Zero(t, slowest.Lag)
			return err
		}))
	})
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAGroupKeepsNoEntriesThatItHasNotOffered(t *testing.T) {
	withStory(t, memstore.New(), func(s *story) {
		s.tell("publish a*2000 \n restart")
		const groups = 1000
		before := liveHeap()
		for i := range groups {
			s.tell(fmt.Sprintf("pull g%d 1 -> 1 \n ack g%[1]d 1", i))
		}
		synctest.Wait()
		assert.Less(t, (liveHeap()-before)/groups, int64(4<<10))
	})
}
