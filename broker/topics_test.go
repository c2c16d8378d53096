package broker_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

type countedStore struct {
	store.Store
	reads atomic.Int64
}

func (s *countedStore) Get(keys ...string) ([][]byte, error) {
	s.reads.Add(1)
	return s.Store.Get(keys...)
}

func (s *countedStore) Scan(from, to string, limit int) ([]store.Pair, error) {
	s.reads.Add(1)
	return s.Store.Scan(from, to, limit)
}

func TestLaggingGroupsAreListedWithOneRead(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.publishMany(1, "")
		var groups []api.Group
		for i := range 9 {
			address := queue.Address{Topic: billing.Topic, Group: fmt.Sprint("group-", i)}
			must(r.PutGroup(address, api.GroupSettings{}))
			groups = append(groups, must(r.Seek(address, fmt.Sprint(1+10*i))))
		}
		require.NoError(t, r.Close())
		disk := &countedStore{Store: r.disk}
		r.Broker = must(broker.Open(disk, r.config))
		r.wait(0)
		disk.reads.Store(0)
		assert.Equal(t, groups, must(r.AllGroups(broker.Page{Limit: 100})).Items)
		assert.EqualValues(t, 1, disk.reads.Load())
	})
}

func TestConsumingLastsWhileAnAckMayCome(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		must(r.PutGroup(billing, api.GroupSettings{}))
		require.NoError(t, r.publish(order("a")))
		assert.False(t, r.Consuming())
		pulled := must(r.pull(1))
		assert.True(t, r.Consuming())
		r.settle(ack, pulled...)
		assert.False(t, r.Consuming())
	})
}

func TestDeletingATopicFreesItsDelayedMessagesAtOnce(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		const each = 600 // more than one step
		for range each {
			require.NoError(t, r.publish(&api.Half{Messages: []api.Message{
				{Topic: "gone", Body: []byte("1"), Delay: new("30d")}, {Topic: "kept", Body: []byte("2"), Delay: new("30d")},
			}}))
		}
		require.NoError(t, r.DeleteTopic("gone"))
		for _, kind := range []string{record.Body, record.Scheduled} {
			assert.Len(t, must(r.disk.Scan(kind, store.PrefixEnd(kind), 10*each)), each, kind)
		}
	})
}

func TestOnlyTheWorstGroupsAreDescribed(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.publishMany(1, "")
		for i := range 30 {
			must(r.PutGroup(queue.Address{Topic: billing.Topic, Group: fmt.Sprint("group-", i)}, api.GroupSettings{From: new(fmt.Sprint(30 - i))}))
		}
		must(r.Seek(queue.Address{Topic: billing.Topic, Group: "group-7"}, "earliest"))
		var names []string
		for _, group := range must(r.WorstGroups(3)) {
			names = append(names, group.Name)
		}
		assert.Equal(t, []string{"group-7", "group-29", "group-28"}, names)
	})
}

func TestTroubledGroupsAreCountedAndTheWorstListed(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		troubled := func(trouble api.Trouble) string {
			list := must(r.TroubledGroups(trouble, broker.Page{Limit: 2}))
			told := fmt.Sprint(*list.Total)
			for _, group := range list.Items {
				told += " " + group.Name
			}
			return told
		}
		put := func(name, from string) {
			must(r.PutGroup(queue.Address{Topic: billing.Topic, Group: name}, api.GroupSettings{From: &from}))
		}
		r.publishMany(1, "")
		put(billing.Group, "100")
		r.settle(api.ConsumerFrame{Type: "nack", Dead: true}, must(r.pull(1))...)
		for i := range 2100 { // more than one step of the search
			put(fmt.Sprint("group-", i), "90")
		}
		put("a-second", "20")
		put("z-first", "10")
		put("caught-up", "latest")
		assert.Equal(t, "0", troubled(api.TroubleLagging), "nothing has waited for a minute")
		r.wait(61 * time.Second)

		require.NoError(t, r.Close())
		disk := &countedStore{Store: r.disk}
		r.Broker = must(broker.Open(disk, r.config))
		r.wait(0)
		disk.reads.Store(0)
		assert.Equal(t, "2102 z-first a-second", troubled(api.TroubleLagging))
		assert.Equal(t, "1 "+billing.Group, troubled(api.TroubleDead))
		assert.Equal(t, "0", troubled(api.TroubleDown))
		assert.LessOrEqual(t, disk.reads.Load(), int64(3))

		assert.ErrorContains(t, errorOf(r.TroubledGroups("slow", broker.Page{Limit: 1})), "trouble")
		assert.ErrorContains(t, errorOf(r.TroubledGroups(api.TroubleDead, broker.Page{Limit: 1, Cursor: "a,b"})), "cursor")
	})
}

func TestGroupsAreListedInPagesAcrossTopics(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		must(r.PutTopic("aa", api.TopicSettings{}))
		for _, address := range []string{"b/x", "a/y", "a-b/x", "a/x", "a/x1", "b/a"} {
			topic, group, _ := strings.Cut(address, "/")
			must(r.PutGroup(queue.Address{Topic: topic, Group: group}, api.GroupSettings{}))
		}
		pages := func(list func(broker.Page) (api.GroupList, error)) (text string) {
			for page := (broker.Page{Limit: 2}); ; text += "| " {
				listed := must(list(page))
				for _, group := range listed.Items {
					text += group.Topic + "/" + group.Name + " "
				}
				if page.Cursor = listed.NextCursor; page.Cursor == "" {
					return text
				}
			}
		}
		assert.Equal(t, "a/x a/x1 | a/y a-b/x | b/a b/x ", pages(r.AllGroups))
		for topic, want := range map[string]string{"a": "a/x a/x1 | a/y ", "aa": "", "b": "b/a b/x "} {
			assert.Equal(t, want, pages(func(page broker.Page) (api.GroupList, error) { return r.Groups(topic, page) }))
		}
	})
}
