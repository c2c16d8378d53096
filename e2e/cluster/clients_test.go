//go:build integration

package cluster

import (
	"bufio"
	"context"
	"log/slog"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// roll restarts the owner as often as there are gateways, and then each in turn.
func (f fleet) roll(t *testing.T, advance func()) {
	for i := range 2 * len(f) {
		advance()
		if i < len(f) {
			f.owner(t).Restart()
		} else {
			f[i-len(f)].Restart()
		}
	}
	advance()
}

func TestRollingRestartShowsTheGoClientNoError(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 3, gatewaytest.NewDatabase(t))
	l := f.load(t, rootToken)
	c, err := client.New(client.Config{URLs: f.urls(), Token: rootToken, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer c.Close()

	var sent, tailed atomic.Int64
	var unhandled sync.Map
	var senders, readers sync.WaitGroup
	reading, stopReading := context.WithCancel(t.Context())
	sending, stopSending := context.WithCancel(reading)
	defer func() {
		stopSending()
		senders.Wait()
		stopReading()
		readers.Wait()
	}()
	readers.Go(func() {
		assert.NoError(t, c.Consume(reading, client.Subscription{Topic: "orders", Group: "inventory"}, func(_ context.Context, message api.Delivery) error {
			unhandled.Delete(message.TxID)
			return nil
		}))
	})
	readers.Go(func() {
		assert.NoError(t, c.Tail(reading, client.TailOptions{Topic: "orders", From: "earliest"}, func(_ context.Context, entry client.Entry) error {
			assert.Equal(t, tailed.Add(1), entry.Offset)
			return nil
		}))
	})
	for range 2 {
		senders.Go(func() {
			for sending.Err() == nil {
				tx, err := c.Send(reading, api.Half{Topic: "orders", Body: []byte("1")}, func(_ context.Context, txID string) error {
					unhandled.Store(txID, true)
					return nil
				})
				if !assert.NoError(t, err) || !assert.Equal(t, api.StateCommitted, tx.State) {
					return
				}
				sent.Add(1)
			}
		})
	}

	f.roll(t, func() {
		before := sent.Load()
		eventually(t, "more sends", func() bool { return sent.Load() > before+20 })
	})
	stopSending()
	senders.Wait()
	eventually(t, "every message, once in the log", func() bool {
		for range unhandled.Range {
			return false
		}
		return tailed.Load() == sent.Load()
	})
	l.finish()
	f.requireNoRewind(t)
}

func TestRollingRestartShowsTheJavaScriptClientNoError(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 2, gatewaytest.NewDatabase(t))
	node := exec.CommandContext(t.Context(), "node", append([]string{"--experimental-websocket", "testdata/roll.mjs", rootToken}, f.urls()...)...)
	var complaints strings.Builder
	node.Stderr = &complaints
	input, err := node.StdinPipe()
	require.NoError(t, err)
	output, err := node.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())

	var sent atomic.Int64
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			sent.Add(1)
		}
	}()
	f.roll(t, func() {
		before := sent.Load()
		eventually(t, "more sends", func() bool { return sent.Load() > before+10 })
	})
	require.NoError(t, input.Close())
	<-ended
	require.NoError(t, node.Wait(), "%s", &complaints)
}
