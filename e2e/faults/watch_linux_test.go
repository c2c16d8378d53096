package faults_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// watch samples the gateway's process until peak is called.
func watch(t *testing.T, g *gatewaytest.Gateway, measure func(procfs.Proc) (int, error)) (peak func() int) {
	process, err := procfs.NewProc(g.PID())
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	most := 0
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
			if now, err := measure(process); err == nil {
				most = max(most, now)
			}
		}
	})
	return func() int {
		cancel()
		sampling.Wait()
		require.Positive(t, most, "nothing was measured")
		return most
	}
}

// connect opens a bare connection to the gateway, which lasts until ctx is done.
func connect(ctx context.Context, g *gatewaytest.Gateway) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(g.URL, "http://"))
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func handshake(query string) string {
	return "GET /ws?" + query + " HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n\r\n"
}
