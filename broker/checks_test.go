package broker_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/txn"
)

func (r *rig) register(name string, settings api.ProducerSettings) {
	settings.CheckURL = checkURL
	must(r.PutProducer(name, settings))
}

func (r *rig) halves(producer string, count int) {
	r.submitMany(count, func(i int) broker.Operation {
		return broker.HalfOperation(order(fmt.Sprint(producer, i), from(producer)), false)
	})
}

func TestChecksBackOffThenParkAcrossARestart(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.register(api.DefaultProducer, api.ProducerSettings{})
		require.NoError(t, r.half(order("a")))
		require.Equal(t, []string{"a at 6s", "a at 18s"}, r.wait(30*time.Second))

		must(submitOne(r.Broker, resolve("a", api.DecisionUnknown)))
		require.NoError(t, r.reopen())
		require.Equal(t, []string{"a at 42s", "a at 1m30s", "a at 2m30s"}, r.wait(2*time.Minute))

		require.Len(t, r.wait(10*time.Minute-time.Second), 9)
		require.Equal(t, api.StatePending, must(describe(r.Broker, "a")).State)
		require.Len(t, r.wait(time.Second), 1)
		parked := must(describe(r.Broker, "a"))
		require.Equal(t, api.StateParked, parked.State)
		require.Equal(t, 15, parked.Checks)
	})
}

func TestHalvesWaitForACheckURL(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		require.NoError(t, r.half(order("a")))
		require.Empty(t, r.wait(time.Hour))
		waiting := must(describe(r.Broker, "a"))
		require.True(t, waiting.Overdue)
		require.Equal(t, api.WarningNoCheckURL, waiting.Warning)

		r.register(api.DefaultProducer, api.ProducerSettings{})
		require.Equal(t, []string{"a at 1h0m0s"}, r.wait(0))
	})
}

func TestParkedHalvesAreProbedInTurn(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.register("shop", api.ProducerSettings{CheckMax: new(1)})
		for _, id := range []string{"a", "b", "c"} {
			require.NoError(t, r.half(order(id, from("shop"))))
			time.Sleep(time.Second)
		}
		require.Len(t, r.wait(7*time.Second), 3)
		require.Equal(t, []string{"a at 1m6s", "b at 2m6s", "c at 3m6s", "a at 4m6s"}, r.wait(4*time.Minute))

		r.respondWith(func(txn.Check) api.Decision { return api.DecisionCommit })
		require.Equal(t, []string{"b at 5m6s", "c at 5m6s", "a at 5m6s"}, r.wait(time.Hour), "a probe that decides leads straight to the next")
		healed := must(describe(r.Broker, "a"))
		require.Equal(t, api.DecidedByCheck, healed.DecidedBy)
		require.Equal(t, 1, healed.Checks, "probes do not count")
	})
}

func TestAHangingProducerDelaysNoOther(t *testing.T) {
	for name, test := range map[string]struct{ bodyBytes, atOnce int }{
		"small messages": {10, 16},
		"large messages": {2 << 20, 2},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
				r.respondWith(func(check txn.Check) api.Decision {
					return map[string]api.Decision{"slow": hang, "quick": api.DecisionCommit}[check.Producer]
				})
				r.register("slow", api.ProducerSettings{})
				r.register("quick", api.ProducerSettings{CheckAfter: new("7s")})
				body := func(half *api.Half) { half.Body = json.RawMessage(strings.Repeat("1", test.bodyBytes)) }
				for i := range 20 {
					require.NoError(t, r.half(order(fmt.Sprint("slow", i), from("slow"), body)))
				}
				require.NoError(t, r.half(order("quick", from("quick"), body)))

				require.Len(t, r.wait(6*time.Second), test.atOnce)
				require.Equal(t, []string{"quick at 7s"}, r.wait(5*time.Second))
				require.Len(t, r.wait(time.Second), min(test.atOnce, 20-test.atOnce), "each timeout makes room for the next")
			})
		})
	}
}

func TestBulkRecheckSpansBatchesAndRenewsTheBudget(t *testing.T) {
	const count = 4000
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.register("shop", api.ProducerSettings{CheckMax: new(2), CheckConcurrency: new(512)})
		r.halves("shop", count)
		require.Len(t, r.wait(20*time.Second), 2*count)
		require.Equal(t, count, must(r.Producer("shop")).Parked)

		require.Equal(t, count, must(r.RecheckProducer("shop")).Rechecked)
		require.Len(t, r.wait(time.Second), count)
		require.Equal(t, count, must(r.Producer("shop")).Pending)
		require.Len(t, r.wait(12*time.Second), count)
		require.Equal(t, count, must(r.Stats()).Parked)
	})
}

func TestAProducersUndecidedHalvesAreBounded(t *testing.T) {
	withRig(t, broker.Config{MaxUndecided: 3}, func(t *testing.T, r *rig) {
		r.register("shop", api.ProducerSettings{})
		r.halves("shop", 3)
		require.NoError(t, r.reopen())
		require.Equal(t, api.CodeTooManyPending, codeOf(r.half(order("more", from("shop")))))

		require.NoError(t, r.half(order("shop0", from("shop"))), "a repeat")
		require.NoError(t, r.publish(order("published", from("shop"))), "it is never undecided")
		require.NoError(t, r.half(order("other")), "another producer's")

		must(submitOne(r.Broker, resolve("shop0", api.DecisionRollback)))
		require.NoError(t, r.half(order("more", from("shop"))))
	})
}

func TestAProducerCanGoOnceItsHalvesAreDecidedEvenWithACheckOut(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.respondWith(func(txn.Check) api.Decision { return hang })
		r.register("shop", api.ProducerSettings{})
		r.halves("shop", 1)
		require.Len(t, r.wait(7*time.Second), 1)
		require.Equal(t, api.CodeProducerInUse, codeOf(r.DeleteProducer("shop")))

		must(submitOne(r.Broker, resolve("shop0", api.DecisionCommit)))
		require.NoError(t, r.DeleteProducer("shop"))
		require.Empty(t, r.wait(time.Minute))
		require.NoError(t, r.reopen())
		require.Equal(t, api.StateCommitted, must(describe(r.Broker, "shop0")).State)
		require.Equal(t, api.CodeUnknownProducer, codeOf(r.half(order("new", from("shop")))))
	})
}
