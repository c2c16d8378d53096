package broker_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/broker/wire"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/txn"
)

// checkURL is never dialled: every test has its own Caller.
const checkURL = "http://127.0.0.1:9000/check"

type callerFunc func(ctx context.Context, check txn.Check, messages [][]byte) txn.Outcome

func (f callerFunc) Call(ctx context.Context, check txn.Check, messages [][]byte) txn.Outcome {
	return f(ctx, check, messages)
}

func errorOf[T any](_ T, err error) error { return err }

// codeOf is a problem's code, the text of any other error, or empty.
func codeOf(err error) string {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem.Code
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// decode reads a delivery as its reader would get it: in a frame, a pull's answer or a page.
func decode[T any](delivery *broker.Delivery, err error) (decoded T, _ error) {
	if delivery == nil || err != nil {
		return decoded, err
	}
	defer delivery.Release()
	var text []byte
	switch any(decoded).(type) {
	case api.GatewayFrame, api.Pulled:
		text = wire.Frame(delivery.Messages, delivery.Receipts, delivery.AckTimeout).JSON
	default:
		text = wire.Page(delivery.Messages, delivery.Unjudged, delivery.Next).JSON
	}
	if delivery.Notice != nil {
		text = must(json.Marshal(delivery.Notice))
	}
	err = json.Unmarshal(text, &decoded)
	return decoded, err
}

func describe(b *broker.Broker, id string) (api.Transaction, error) {
	full, err := b.Transaction(context.Background(), id, "")
	if err != nil {
		return api.Transaction{}, err
	}
	defer full.Release()
	return full.Transaction, nil
}

func resolve(id string, decision api.Decision) broker.Operation {
	return broker.BatchOperation(&api.Operation{Resolve: &api.Resolve{TxID: id, Decision: decision}})
}

func submitOne(b *broker.Broker, operation broker.Operation) (api.Transaction, error) {
	switch results, err := b.Submit(operation); {
	case err != nil:
		return api.Transaction{}, err
	case results[0].Problem != nil:
		return api.Transaction{}, results[0].Problem
	default:
		return results[0].Transaction, nil
	}
}

func settle(b *broker.Broker, address queue.Address, frame api.ConsumerFrame) error {
	settlement, err := queue.ParseSettlement(address, frame)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	b.Settle(settlement, func(err error) { done <- err })
	return <-done
}

// leftovers lists the stored keys beyond counters, producers, and the records of so many topics and groups.
func leftovers(t require.TestingT, disk store.Reader, topics, groups int) (keys []string) {
	const permanent = record.FormatKey + record.EpochKey + record.LastIDKey + record.NextTxKey + record.LookupEndKey + record.Producer
	allowed := map[string]int{record.Topic: topics, record.Group: groups, record.Progress: groups}
	for pair, err := range record.Range(disk, store.FirstKey, store.EndKey, 1000) {
		require.NoError(t, err)
		kind := pair.Key[:1]
		if allowed[kind]--; allowed[kind] < 0 && !strings.Contains(permanent, kind) {
			keys = append(keys, pair.Key)
		}
	}
	return keys
}
