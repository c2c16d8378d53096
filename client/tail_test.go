package client_test

import (
	"context"
	"net/url"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

func TestTailResumesFromItsLastHeartbeat(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 100)
	c := connect(t, client.Config{}, script(t, func(conn *websocket.Conn, query url.Values) {
		asked <- query.Get("from")
		_ = conn.WriteJSON(api.GatewayFrame{Type: api.FrameReady, Epoch: "e", Next: 7})
		_ = conn.WriteJSON(api.GatewayFrame{Type: api.FrameHeartbeat, Next: 900})
		_ = conn.WriteJSON(api.GatewayFrame{Type: api.FrameHeartbeat})
	}))
	idle := make(chan int64, 100)
	options := client.TailOptions{Topic: "orders", Key: "mine", OnIdle: func(_ string, next int64) { idle <- next }}
	stop := background(t, func(ctx context.Context) error { return c.Tail(ctx, options, nil) })
	next(t, asked)
	require.Equal(t, "900", next(t, asked))
	require.EqualValues(t, 900, next(t, idle))
	require.NoError(t, stop())
}
