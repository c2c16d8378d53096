package broker_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
)

func orderedBy(key string) func(*api.Half) { return func(half *api.Half) { half.OrderingKey = key } }

// The store refuses a batch over its limit, so the release must go in steps. It is cut short by a failed write.
func TestALongReleaseGoesInStepsAndResumesAfterACrash(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		const held = 6000
		require.NoError(t, r.half(order("0", orderedBy("k"))))
		r.submitMany(held, func(i int) broker.Operation {
			return broker.HalfOperation(order(fmt.Sprint(i+1), orderedBy("k")), true)
		})
		require.Equal(t, held, must(r.Stats()).Held)

		var writes atomic.Int32
		r.disk.SetHook(func(stage memstore.Stage, _ []store.Write) error {
			if stage == memstore.Before && writes.Add(1) > 2 {
				return errDisk
			}
			return nil
		})
		must(submitOne(r.Broker, resolve("0", api.DecisionCommit)))
		<-r.Stopped()
		require.ErrorIs(t, r.Close(), errDisk)
		r.disk = r.disk.Reopen()
		require.NoError(t, r.open())
		require.NoError(t, r.publish(order(fmt.Sprint(held+1), orderedBy("k"))))
		require.NoError(t, r.publish(order("other", orderedBy("j"))))
		require.Positive(t, must(r.Stats()).Held, "the release is still under way")
		r.wait(time.Second)

		other := must(describe(r.Broker, "other")).Messages[0].Offset
		require.Less(t, other, int64(held), "another key does not wait for it")
		for i := range int64(held + 2) {
			want := i + 1
			if want >= other {
				want++
			}
			require.Equal(t, want, must(describe(r.Broker, fmt.Sprint(i))).Messages[0].Offset)
		}
	})
}

func TestAnOrderingKeyAddsNoStoredKeyUnlessItIsContended(t *testing.T) {
	keysWritten := func(orderingKey func(i int) string) (keys int) {
		withRig(t, broker.Config{}, func(_ *testing.T, r *rig) {
			r.wait(0)
			r.disk.SetHook(func(stage memstore.Stage, writes []store.Write) error {
				if stage == memstore.Before {
					keys += len(writes)
				}
				return nil
			})
			r.submitMany(100, func(i int) broker.Operation {
				return broker.HalfOperation(order(fmt.Sprint(i), orderedBy(orderingKey(i))), false)
			})
			r.submitMany(100, func(i int) broker.Operation { return resolve(fmt.Sprint(99-i), api.DecisionCommit) })
		})
		return keys
	}
	none := keysWritten(func(int) string { return "" })
	require.Equal(t, none, keysWritten(func(i int) string { return fmt.Sprint("order-", i) }))
	require.Less(t, none, keysWritten(func(int) string { return "one" }))
}
