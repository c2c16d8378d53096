package broker_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/record"
)

func TestALowDiskRefusesOnlyNewMessagesAndNamesTheCause(t *testing.T) {
	var low atomic.Bool
	disk := func() *api.Disk {
		return &api.Disk{Low: low.Load(), FreeBytes: 5 << 20, MinFreeBytes: 1 << 30, UsedBytes: 2 << 30}
	}
	withRig(t, broker.Config{Disk: disk}, func(t *testing.T, r *rig) {
		refusal := func() string {
			time.Sleep(time.Second)
			problem := r.Problem(r.publish(order("new")))
			require.Equal(t, 507, problem.Status)
			return problem.Detail
		}
		low.Store(true)
		require.Contains(t, refusal(), "(5.0 MiB free, 1.0 GiB required)")
		require.Contains(t, refusal(), "no topic or undecided half holds any of it")

		low.Store(false)
		must(r.PutGroup(billing, api.GroupSettings{}))
		require.NoError(t, r.half(order("old")))
		low.Store(true)
		require.Contains(t, refusal(), `the undecided halves of producer "default" hold the most`)
		require.Equal(t, api.CodeDiskLow, codeOf(r.half(order("new"))))

		require.NoError(t, r.half(order("old")), "a repeat")
		must(submitOne(r.Broker, resolve("old", api.DecisionCommit)))
		require.Regexp(t, `topic "orders" holds the most .* its group "billing" is behind`, refusal())

		r.settle(ack, must(r.pull(1))...)
		require.Regexp(t, `topic "orders" holds the most \(\d+ B\): lower its retention`, refusal())

		low.Store(false)
		require.NoError(t, r.publish(order("new")))
	})
}

func TestASlowDiskShedsHalvesAndNotDecisions(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		require.NoError(t, r.half(order("old")))
		release := make(chan struct{})
		r.disk.SetHook(func(memstore.Stage, []store.Write) error { <-release; return nil })
		var senders sync.WaitGroup
		for sender := range 16 {
			senders.Go(func() {
				r.submitMany(1000, func(i int) broker.Operation { return broker.HalfOperation(order(fmt.Sprint(sender, "-", i)), false) })
			})
		}
		synctest.Wait()
		var results []broker.Result
		senders.Go(func() {
			results = must(r.Submit(broker.HalfOperation(order("new"), false), resolve("old", api.DecisionCommit)))
		})
		synctest.Wait()
		close(release)
		senders.Wait()

		require.Equal(t, api.CodeOverloaded, results[0].Problem.Code)
		require.Equal(t, api.StateCommitted, results[1].Transaction.State)
		require.NoError(t, r.half(order("new")))
	})
}

func TestRetentionAndDelaysKeepUpWithProducersAtFullSpeed(t *testing.T) {
	for name, message := range map[string]api.Message{
		"at once": {Topic: "orders", Body: json.RawMessage(`1`)},
		"delayed": {Topic: "orders", Body: json.RawMessage(`1`), Key: "k", Delay: new("1s")},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, broker.Config{Retention: 2 * time.Second}, func(t *testing.T, r *rig) {
				must(r.PutTopic("orders", api.TopicSettings{Retention: new("1s")}))
				r.disk.SetHook(func(memstore.Stage, []store.Write) error { time.Sleep(100 * time.Millisecond); return nil })
				var producers sync.WaitGroup
				defer producers.Wait()
				for range 4 {
					producers.Go(func() {
						for time.Since(r.began) < 30*time.Second {
							r.submitMany(1000, func(int) broker.Operation {
								return broker.HalfOperation(&api.Half{Messages: []api.Message{message}}, true)
							})
						}
					})
				}
				time.Sleep(30 * time.Second)
				stored := len(must(r.disk.Scan(record.Tx, store.PrefixEnd(record.Tx), 1<<20)))
				require.Less(t, stored, int(must(r.Stats()).Commits)/4, "more than a few seconds' worth of transactions are stored")
			})
		})
	}
}

// The rig's store refuses a batch over its limit, which would stop the broker.
func TestTheLargestRequestsFitTheStoresBatches(t *testing.T) {
	t.Run("transactions that each touch a hundred topics", func(t *testing.T) {
		withRig(t, broker.Config{Retention: time.Second}, func(t *testing.T, r *rig) {
			const count = 40
			r.submitMany(count, func(i int) broker.Operation {
				half := &api.Half{}
				for j := range api.MaxMessages {
					name := fmt.Sprint(strings.Repeat("t", 120), i, "-", j)
					half.Messages = append(half.Messages, api.Message{Topic: name, Key: name, Body: json.RawMessage(`1`)})
					if i%2 == 0 {
						half.Messages[j].Delay = new("1s")
					}
				}
				return broker.HalfOperation(half, true)
			})
			r.wait(2 * time.Second)
			for page, more := (broker.Page{Limit: 1000}), true; more; more = page.Cursor != "" {
				list := must(r.Topics(page))
				for _, topic := range list.Items {
					must(r.PutTopic(topic.Name, api.TopicSettings{MaxBytes: new(int64(1))}))
				}
				page.Cursor = list.NextCursor
			}
			r.wait(2 * time.Second)
			require.Empty(t, leftovers(t, r.disk, count*api.MaxMessages, 0))
		})
	})
	t.Run("the widest window", func(t *testing.T) {
		withRig(t, broker.Config{Retention: time.Second}, func(t *testing.T, r *rig) {
			pullAll := func() []api.Delivery {
				deliveries := must(r.pull(api.MaxWindow))
				require.Len(t, deliveries, api.MaxWindow)
				return deliveries
			}
			r.publishMany(api.MaxWindow/100, "")
			r.settle(bury, pullAll()...)
			r.wait(3 * time.Second)
			require.Zero(t, must(r.Topic(billing.Topic)).Messages, "dead letters do not hold the log back")
			require.Equal(t, api.Redriven{Redriven: api.MaxWindow}, must(r.Redrive(t.Context(), billing, nil)))
			pullAll()
			r.wait(time.Minute + time.Second)
			require.NoError(t, r.reopen())
			require.Equal(t, 2, pullAll()[api.MaxWindow-1].Attempt)

			must(r.Seek(billing, "latest"))
			r.wait(3 * time.Second)
			require.Empty(t, leftovers(t, r.disk, 1, 1))
		})
	})
	t.Run("a topic with thousands of groups", func(t *testing.T) {
		withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
			for i := range 5000 {
				must(r.PutGroup(queue.Address{Topic: "orders", Group: fmt.Sprint(i)}, api.GroupSettings{}))
			}
			require.NoError(t, r.DeleteTopic("orders"))
			r.wait(time.Second)
			require.Empty(t, leftovers(t, r.disk, 0, 0))
		})
	})
}
