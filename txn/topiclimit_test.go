package txn_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

func TestTheLimitOnTopicsRefusesHalvesAndNeverACommit(t *testing.T) {
	w := writer.Start(memstore.New(), nil)
	defer func() { require.NoError(t, w.Close()) }()
	require.NoError(t, w.Do(writer.Command{Run: func(b *writer.Batch) bool {
		ledger, err := txn.Load(b, txn.Config{
			Defaults: txn.DefaultCheckSettings, Retention: time.Hour, MaxUndecided: 10, Log: slog.New(slog.DiscardHandler),
		})
		if !assert.NoError(t, err) {
			return true
		}
		half := func(id string, topics ...string) error {
			sent := &api.Half{TxID: &id}
			for _, topic := range topics {
				sent.Messages = append(sent.Messages, api.Message{Topic: topic, Body: []byte("1")})
			}
			parsed, err := txn.ParseHalf(sent, api.Trace{})
			if err == nil {
				_, err = ledger.Accept(b, parsed, false, nil)
			}
			return err
		}
		decide := func(id string, decision api.Decision) error {
			resolution, err := txn.ParseResolution(&api.Resolve{TxID: id, Decision: decision})
			if err == nil {
				_, err = ledger.Resolve(b, resolution)
			}
			return err
		}

		ledger.Queue.Limits.Topics = 2
		assert.ErrorContains(t, half("wide", "a", "b", "c"), "the limit of 2 topics")
		assert.NoError(t, half("first", "a", "a", "b"))
		assert.ErrorContains(t, half("third", "c"), "the limit of 2 topics", "undecided halves count")
		assert.NoError(t, half("second", "a"))
		assert.NoError(t, decide("first", api.DecisionRollback))
		assert.NoError(t, half("third", "c"), "a rollback gives the room back")

		ledger.Queue.Limits.Topics = 0
		assert.NoError(t, half("third", "c"), "a repeat")
		assert.NoError(t, decide("third", api.DecisionCommit))
		assert.NoError(t, half("fourth", "c"), "a topic that exists")
		return true
	}}))
}
