package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

func TestATimerIsSetWithATraceFoundAndCancelled(t *testing.T) {
	g, c := start(t)
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	half := order("a")
	half.DeliverAt, half.Traceparent, half.Tracestate = new(time.Now().Add(time.Hour).Format(time.RFC3339)), new(trace), "a=1"
	timer, err := c.Publish(t.Context(), half)
	require.NoError(t, err)
	publish(t, c, "b")
	assert.Equal(t, api.Headers{"traceparent": trace, "tracestate": "a=1"}, g.Tx(timer.TxID).Messages[0].Headers)

	var found []string
	for tx, err := range c.Transactions(t.Context(), client.Filter{Delayed: true}) {
		require.NoError(t, err)
		found = append(found, tx.TxID)
	}
	assert.Equal(t, []string{timer.TxID}, found)
	cancelled, err := c.Cancel(t.Context(), timer.TxID, "paid")
	require.NoError(t, err)
	assert.True(t, cancelled.Messages[0].Cancelled)
}

func TestSnoozeSpendsNoAttempt(t *testing.T) {
	_, c := start(t)
	publish(t, c, "a")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var attempts []int
	require.NoError(t, c.Consume(ctx, client.Subscription{Topic: "orders", Group: "billing", Concurrency: 1}, func(_ context.Context, m api.Delivery) error {
		if attempts = append(attempts, m.Attempt); len(attempts) < 3 {
			return client.Snooze(time.Millisecond)
		}
		stop()
		return nil
	}))
	assert.Equal(t, []int{1, 1, 1}, attempts)
}
