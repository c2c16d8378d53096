package broker_test

import (
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
)

type keyCounter struct {
	store.Store
	keys atomic.Int64
}

func (c *keyCounter) Get(keys ...string) ([][]byte, error) {
	c.keys.Add(int64(len(keys)))
	return c.Store.Get(keys...)
}

func TestABatchOfRepeatsInOtherBytesReadsInProportionToItsSize(t *testing.T) {
	const count = 500
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		publish := func(i int, body string) broker.Operation {
			return broker.HalfOperation(&api.Half{TxID: new(fmt.Sprint("order-", i)), Topic: billing.Topic, Body: json.RawMessage(body)}, true)
		}
		r.submitMany(count, func(i int) broker.Operation { return publish(i, `{"a":1,"b":2}`) })
		require.NoError(t, r.Close())
		counter := &keyCounter{Store: r.disk}
		r.Broker = must(broker.Open(counter, r.config))

		var operations []broker.Operation
		for i := range count + 50 {
			operations = append(operations, publish(i, `{"b": 2, "a": 1}`))
		}
		before := counter.keys.Load()
		for i, result := range must(r.Submit(operations...)) {
			require.Nil(t, result.Problem)
			require.Equal(t, fmt.Sprint("order-", i), result.Transaction.TxID)
			require.Equal(t, i >= count, result.Created)
		}
		require.Less(t, counter.keys.Load()-before, int64(20*count))
	})
}
