package broker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/txn"
)

var billing = queue.Address{Topic: "orders", Group: "billing"}

// rig is a broker on a fake clock and a store in memory, which refuses a batch over its limit.
type rig struct {
	*broker.Broker
	t      *testing.T
	disk   *memstore.Store
	config broker.Config
	began  time.Time

	mutex   sync.Mutex
	checks  []string                     // "txId at time"
	respond func(txn.Check) api.Decision // nil never decides; hang blocks
}

// hang, as a producer's response, is none until the check times out.
const hang api.Decision = "hang"

func withRig(t *testing.T, config broker.Config, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, disk: memstore.New(), config: config, began: time.Now()}
		r.config.Caller = callerFunc(r.call)
		require.NoError(t, r.open())
		defer func() { require.NoError(t, r.Close()) }()
		test(t, r)
	})
}

func (r *rig) open() error {
	opened, err := broker.Open(r.disk, r.config)
	if err == nil {
		r.Broker = opened
	}
	return err
}

// reopen restarts the broker, and in between changes the store behind its back.
func (r *rig) reopen(damage ...store.Write) error {
	require.NoError(r.t, r.Close())
	require.NoError(r.t, r.disk.Apply(damage))
	return r.open()
}

func (r *rig) call(ctx context.Context, check txn.Check, _ [][]byte) txn.Outcome {
	r.mutex.Lock()
	r.checks = append(r.checks, fmt.Sprint(check.TxID, " at ", time.Since(r.began).Round(time.Millisecond)))
	decision := api.DecisionUnknown
	if r.respond != nil {
		decision = r.respond(check)
	}
	r.mutex.Unlock()
	if decision != hang {
		return txn.Outcome{Called: true, Status: 200, Decision: decision}
	}
	select {
	case <-ctx.Done():
	case <-time.After(check.Timeout):
	}
	return txn.Outcome{Called: true, Error: "timed out"}
}

func (r *rig) respondWith(respond func(txn.Check) api.Decision) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.respond = respond
}

// wait lets time pass, and returns the checks made since the last wait.
func (r *rig) wait(duration time.Duration) (checks []string) {
	time.Sleep(duration)
	synctest.Wait()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	checks, r.checks = r.checks, nil
	return checks
}

// must is the value of a call that has to succeed.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func order(id string, changes ...func(*api.Half)) *api.Half {
	half := &api.Half{TxID: &id, Topic: billing.Topic, Body: json.RawMessage(`1`)}
	for _, change := range changes {
		change(half)
	}
	return half
}

func from(producer string) func(*api.Half) { return func(half *api.Half) { half.Producer = &producer } }

func (r *rig) half(half *api.Half) error {
	return errorOf(submitOne(r.Broker, broker.HalfOperation(half, false)))
}

func (r *rig) publish(half *api.Half) error {
	return errorOf(submitOne(r.Broker, broker.HalfOperation(half, true)))
}

// submitMany expects every one of the operations to succeed.
func (r *rig) submitMany(count int, operation func(i int) broker.Operation) {
	operations := make([]broker.Operation, count)
	for i := range operations {
		operations[i] = operation(i)
	}
	for batch := range slices.Chunk(operations, api.MaxOperations) {
		for _, result := range must(r.Submit(batch...)) {
			require.Nil(r.t, result.Problem)
		}
	}
}

// publishMany commits hundreds of messages to the orders topic.
func (r *rig) publishMany(hundreds int, orderingKey string) {
	messages := slices.Repeat([]api.Message{{Topic: billing.Topic, OrderingKey: orderingKey, Body: json.RawMessage(`1`)}}, 100)
	r.submitMany(hundreds, func(int) broker.Operation { return broker.HalfOperation(&api.Half{Messages: messages}, true) })
}

func (r *rig) pull(most int) ([]api.Delivery, error) {
	pulled, err := decode[api.Pulled](r.Pull(r.t.Context(), billing, most, time.Millisecond))
	return pulled.Messages, err
}

func (r *rig) settle(frame api.ConsumerFrame, deliveries ...api.Delivery) {
	for _, delivery := range deliveries {
		frame.Receipts = append(frame.Receipts, delivery.Receipt)
	}
	require.NoError(r.t, settle(r.Broker, billing, frame))
}

var (
	ack  = api.ConsumerFrame{Type: api.FrameAck}
	bury = api.ConsumerFrame{Type: api.FrameNack, Dead: true}
)

// read takes all that a stream has now.
func (r *rig) read(stream broker.Stream) (deliveries []api.Delivery, problems []string) {
	for synctest.Wait(); ; synctest.Wait() {
		select {
		case <-stream.Wake():
		default:
			return deliveries, problems
		}
		frame, err := decode[api.GatewayFrame](stream.Next(r.t.Context()))
		if err != nil {
			return deliveries, append(problems, r.Problem(err).Code)
		}
		if deliveries = append(deliveries, frame.Messages...); frame.Code != "" {
			problems = append(problems, frame.Code)
		}
	}
}

func idsOf(deliveries []api.Delivery) (ids []string) {
	for _, delivery := range deliveries {
		ids = append(ids, delivery.ID)
	}
	return ids
}
