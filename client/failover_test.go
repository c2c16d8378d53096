//go:build integration

package client_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

func TestCallersSeeNoErrorThroughFailoversAndARollingRestart(t *testing.T) {
	const token = "a-long-admin-token-for-the-test"
	flags := []string{"--postgres", pgtest.Start(t).NewDatabase(t), "--admin-token", token}
	nodes := []*gatewaytest.Gateway{gatewaytest.Start(t, flags...), gatewaytest.Start(t, flags...)}
	c := connect(t, client.Config{Token: token}, nodes[0].URL, nodes[1].URL)
	putGroup(t, c, api.GroupSettings{RetryDelays: []string{"1ms"}})

	var sent, tailed atomic.Int64
	var consumed sync.Map
	stopTail := background(t, func(ctx context.Context) error {
		return c.Tail(ctx, client.TailOptions{Topic: "orders", From: "earliest"}, func(_ context.Context, e client.Entry) error {
			assert.Equal(t, tailed.Add(1), e.Offset)
			return nil
		})
	})
	stopConsumer := consume(t, c, inventory, func(_ context.Context, m api.Delivery) error { consumed.Store(m.Key, true); return nil })
	var senders sync.WaitGroup
	var finished atomic.Bool
	finish := func() { finished.Store(true); senders.Wait() }
	defer finish()
	for range 8 {
		senders.Go(func() {
			for !finished.Load() {
				_, err := c.Send(t.Context(), order(fmt.Sprint(sent.Add(1))), succeed)
				assert.NoError(t, err)
			}
		})
	}
	await := func(done func() bool) { require.Eventually(t, done, gatewaytest.Patience, gatewaytest.Patience/6000) }
	for _, end := range []func(*gatewaytest.Gateway){(*gatewaytest.Gateway).Kill, (*gatewaytest.Gateway).Stop} {
		for _, node := range nodes {
			end(node)
			before := sent.Load()
			await(func() bool { return tailed.Load() > before+100 })
			node.Start()
		}
	}
	finish()
	await(func() bool {
		count := int64(0)
		for range consumed.Range {
			count++
		}
		return count == sent.Load() && tailed.Load() == count
	})
	require.NoError(t, stopConsumer())
	require.NoError(t, stopTail())
}
