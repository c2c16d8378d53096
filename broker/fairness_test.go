package broker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

func textOf(size int) json.RawMessage { return json.RawMessage(`"` + strings.Repeat("x", size) + `"`) }

func TestUnreadBrowsesHoldUpNoPull(t *testing.T) {
	browser := capacity.Caller{Namespace: "a", Name: "browser"}
	for _, puller := range []capacity.Caller{{Namespace: "b"}, {Namespace: "a", Name: "worker"}, browser} {
		withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
			require.NoError(t, r.publish(&api.Half{Topic: "large", Body: textOf(4_000_000)}))
			r.submitMany(100, func(int) broker.Operation {
				return broker.HalfOperation(&api.Half{Topic: billing.Topic, Body: textOf(1024)}, true)
			})
			require.NoError(t, r.publish(&api.Half{Topic: billing.Topic, Body: textOf(4_000_000)}))
			for range 32 { // none is ever released
				go func() {
					_, _ = r.Browse(capacity.WithCaller(t.Context(), browser), "large", queue.Earliest, nil, broker.Page{Limit: 1})
				}()
			}
			synctest.Wait()

			ctx, cancel := context.WithTimeout(capacity.WithCaller(t.Context(), puller), time.Second)
			defer cancel()
			require.Len(t, must(decode[api.Pulled](r.Pull(ctx, billing, 1000, time.Second))).Messages, 101)
		})
	}
}

func TestOneCallersHalvesDoNotShedAnothers(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		release := make(chan struct{})
		r.disk.SetHook(func(memstore.Stage, []store.Write) error { <-release; return nil })
		var senders sync.WaitGroup
		for range 40 {
			flood := make([]broker.Operation, api.MaxOperations)
			for i := range flood {
				flood[i] = broker.HalfOperation(&api.Half{Topic: "flood", Body: textOf(1)}, true)
			}
			senders.Go(func() { must(r.SubmitFor(capacity.Caller{Name: "flood"}, flood...)) })
		}
		synctest.Wait()
		var results []broker.Result
		senders.Go(func() {
			results = must(r.SubmitFor(capacity.Caller{Name: "quiet"}, broker.HalfOperation(order("a"), false)))
		})
		synctest.Wait()
		close(release)
		senders.Wait()
		require.True(t, results[0].Created)
	})
}

func TestAHangingProducerLeavesCallsForTheOthers(t *testing.T) {
	withRig(t, broker.Config{Resources: broker.NewResources(webhook.Guard{}, 32)}, func(t *testing.T, r *rig) {
		r.respondWith(func(check txn.Check) api.Decision {
			if check.Producer == "hanging" {
				return hang
			}
			return api.DecisionCommit
		})
		for _, producer := range []string{"hanging", "sound"} {
			must(r.PutProducer(producer, api.ProducerSettings{CheckURL: checkURL, CheckTimeout: new("1h")}))
			r.submitMany(20, func(i int) broker.Operation {
				return broker.HalfOperation(order(fmt.Sprint(producer, i), from(producer)), false)
			})
			r.wait(10 * time.Second)
		}
		require.Zero(t, must(r.Producer("sound")).Pending)
	})
}
