package client_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

const groupPath = "/topics/orders/groups/inventory"

var inventory = client.Subscription{Topic: "orders", Group: "inventory"}

func consume(t *testing.T, c *client.Client, sub client.Subscription, handle client.Handler) (stop func() error) {
	return background(t, func(ctx context.Context) error { return c.Consume(ctx, sub, handle) })
}

func putGroup(t *testing.T, c *client.Client, settings api.GroupSettings) {
	_, err := c.PutGroup(t.Context(), "orders", "inventory", settings)
	require.NoError(t, err)
}

func TestHandlersResultSettlesTheMessage(t *testing.T) {
	g, c := start(t)
	putGroup(t, c, api.GroupSettings{RetryDelays: []string{"1ms"}, MaxAttempts: new(2)})
	publish(t, c, "fine", "flaky", "panics", "hopeless", "early")
	stop := consume(t, c, inventory, func(_ context.Context, m api.Delivery) error {
		switch {
		case m.Key == "flaky" && m.Attempt == 1:
			return errLocal
		case m.Key == "panics":
			panic("bad \xffbytes")
		case m.Key == "hopeless":
			return fmt.Errorf("reserve: %w", client.DeadLetter(errLocal))
		case m.Key == "early":
			return client.RetryAfter(time.Hour, nil)
		}
		return nil
	})
	gatewaytest.Await(g, groupPath, func(g api.Group) bool { return g.Dead == 2 && g.Lag == 1 && g.Retrying == 1 })
	require.NoError(t, stop())
	var dead []string
	for letter, err := range c.DeadLetters(t.Context(), "orders", "inventory") {
		require.NoError(t, err)
		dead = append(dead, fmt.Sprint(letter.Key, " ", letter.Attempts, " ", letter.Reason))
	}
	require.Equal(t, []string{"panics 2 panic: bad bytes", "hopeless 1 reserve: out of stock"}, dead)
}

func TestStopFinishesHeldMessagesWithBoundedConcurrency(t *testing.T) {
	g, c := start(t)
	publish(t, c, "1", "2", "3", "4", "5", "6")
	sub := inventory
	sub.Concurrency = 3
	ctx, cancel := context.WithCancel(t.Context())
	var running, handled atomic.Int64
	began, result := make(chan struct{}, 6), make(chan error)
	go func() {
		result <- c.Consume(ctx, sub, func(working context.Context, _ api.Delivery) error {
			assert.LessOrEqual(t, running.Add(1), int64(3))
			defer running.Add(-1)
			began <- struct{}{}
			<-ctx.Done()
			handled.Add(1)
			return working.Err()
		})
	}()
	for range 3 {
		next(t, began)
	}
	cancel()
	require.NoError(t, next(t, result))
	require.EqualValues(t, 6, handled.Load())
	require.Zero(t, gatewaytest.Get[api.Group](g, groupPath).Lag)
}

func TestStoppingMidStreamSpendsNoAttempt(t *testing.T) {
	g, c := start(t)
	putGroup(t, c, api.GroupSettings{MaxAttempts: new(1)})
	backlog := api.Half{Messages: slices.Repeat([]api.Message{{Topic: "orders", Body: []byte("1")}}, api.MaxMessages)}
	for range 30 {
		_, err := c.Publish(t.Context(), backlog)
		require.NoError(t, err)
	}
	var handled atomic.Int64
	for handled.Load() < 3000 {
		ctx, cancel := context.WithCancel(t.Context())
		require.NoError(t, c.Consume(ctx, inventory, func(context.Context, api.Delivery) error {
			if handled.Add(1)%200 == 0 {
				cancel()
			}
			return nil
		}))
		cancel()
		group := gatewaytest.Get[api.Group](g, groupPath)
		require.Equal(t, []int64{3000 - handled.Load(), 0, 0}, []int64{group.Lag, group.Dead, int64(group.InFlight)})
	}
}

func TestStopInterruptsAHandlerThatTakesTooLong(t *testing.T) {
	g, c := start(t)
	publish(t, c, "k")
	sub, began := inventory, make(chan struct{}, 8)
	sub.StopTimeout = time.Millisecond
	stop := consume(t, c, sub, func(ctx context.Context, _ api.Delivery) error {
		began <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	})
	next(t, began)
	require.NoError(t, stop())
	require.EqualValues(t, 1, gatewaytest.Get[api.Group](g, groupPath).Lag)
}

func TestARunningMessageIsNotRunAgainAfterAReconnect(t *testing.T) {
	g, c := start(t)
	publish(t, c, "slow")
	seen, release := make(chan string, 8), make(chan struct{})
	stop := consume(t, c, inventory, func(_ context.Context, m api.Delivery) error {
		if seen <- m.Key; m.Key == "slow" {
			<-release
		}
		return nil
	})
	require.Equal(t, "slow", next(t, seen))
	g.Kill()
	g.Start()
	publish(t, c, "later")
	require.Equal(t, "later", next(t, seen))
	close(release)
	gatewaytest.Await(g, groupPath, func(g api.Group) bool { return g.Lag == 0 })
	require.NoError(t, stop())
	require.Empty(t, seen)
}

// script is a gateway that says only what the test tells it to.
func script(t *testing.T, serve func(conn *websocket.Conn, query url.Values)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ws" {
			w.WriteHeader(http.StatusNoContent)
		} else if conn, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
			defer conn.Close()
			serve(conn, r.URL.Query())
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestLeasesAreExtendedAndUnconfirmedAcksSentAgain(t *testing.T) {
	t.Parallel()
	var sockets atomic.Int64
	extended, resent := make(chan struct{}), make(chan api.ConsumerFrame, 1)
	c := connect(t, client.Config{}, script(t, func(conn *websocket.Conn, _ url.Values) {
		_ = conn.WriteJSON(api.GatewayFrame{Type: api.FrameReady, AckTimeout: "15ms"})
		var frame api.ConsumerFrame
		if sockets.Add(1) > 1 {
			_ = conn.ReadJSON(&frame)
			resent <- frame
			_ = conn.ReadJSON(&frame)
			return
		}
		_ = conn.WriteJSON(api.GatewayFrame{Type: api.FrameMessages, Messages: []api.Delivery{{ID: "a:0", Receipt: "r"}}})
		_ = conn.ReadJSON(&frame)
		assert.Equal(t, api.ConsumerFrame{Type: api.FrameExtend, Receipts: []string{"r"}}, frame)
		close(extended)
		for frame.Type != api.FrameAck && conn.ReadJSON(&frame) == nil {
		}
	}))
	stop := consume(t, c, inventory, func(context.Context, api.Delivery) error { <-extended; return nil })
	frame := next(t, resent)
	require.Equal(t, api.FrameAck, frame.Type)
	require.Equal(t, []string{"r"}, frame.Receipts)
	require.NoError(t, stop())
}

func TestLeasesAreRenewedByTheTimeoutThatCameWithThem(t *testing.T) {
	t.Parallel()
	extends := make(chan api.ConsumerFrame, 100)
	c := connect(t, client.Config{}, script(t, func(conn *websocket.Conn, _ url.Values) {
		_ = conn.WriteJSON(api.GatewayFrame{Type: api.FrameReady, AckTimeout: "1h"})
		_ = conn.WriteJSON(api.GatewayFrame{Type: api.FrameMessages, AckTimeout: "15ms", Messages: []api.Delivery{{ID: "a:0", Receipt: "r"}}})
		for frame := (api.ConsumerFrame{}); len(extends) < cap(extends) && conn.ReadJSON(&frame) == nil; {
			extends <- api.ConsumerFrame{Type: frame.Type}
		}
	}))
	sub := inventory
	sub.StopTimeout = time.Millisecond
	consume(t, c, sub, func(ctx context.Context, _ api.Delivery) error { <-ctx.Done(); return ctx.Err() })
	require.Equal(t, api.FrameExtend, next(t, extends).Type)
}

func TestASilentGatewayIsLeftForTheNext(t *testing.T) {
	g, admin := start(t)
	publish(t, admin, "k")
	frozen := script(t, func(conn *websocket.Conn, _ url.Values) {
		_ = conn.WriteJSON(api.GatewayFrame{Type: api.FrameReady})
		<-t.Context().Done()
	})
	seen := make(chan string, 100)
	c := connect(t, client.Config{AttemptTimeout: 500 * time.Millisecond}, frozen, g.URL)
	stop := background(t, func(ctx context.Context) error {
		return c.Tail(ctx, client.TailOptions{Topic: "orders", From: "1"}, func(_ context.Context, e client.Entry) error { seen <- e.Key; return nil })
	})
	require.Equal(t, "k", next(t, seen))
	require.NoError(t, stop())
}

func TestRefusalsEndAConsumer(t *testing.T) {
	g, c := start(t)
	ignore := func(context.Context, api.Delivery) error { return nil }
	sub := inventory
	sub.Window = api.MaxWindow + 1
	require.ErrorContains(t, c.Consume(t.Context(), sub, ignore), "window")
	require.ErrorContains(t, c.Consume(t.Context(), client.Subscription{Topic: "orders"}, ignore), "group")

	putGroup(t, c, api.GroupSettings{})
	result := make(chan error)
	go func() { result <- c.Consume(t.Context(), inventory, ignore) }()
	gatewaytest.Await(g, groupPath, func(g api.Group) bool { return g.Members == 1 })
	require.NoError(t, c.Do(t.Context(), http.MethodDelete, groupPath, nil, nil))
	require.Equal(t, api.CodeGroupNotFound, client.Code(next(t, result)))
}

func TestTokenAndTLSServeCallsAndSockets(t *testing.T) {
	g, _ := start(t)
	target, err := url.Parse(g.URL)
	require.NoError(t, err)
	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		assert.Equal(t, "Bearer sesame", r.In.Header.Get("Authorization"))
		r.Out.Header.Del("Authorization")
		r.SetURL(target)
	}})
	front.EnableHTTP2 = true
	front.StartTLS()
	defer front.Close()

	_, err = connect(t, client.Config{}, front.URL).Stats(t.Context())
	require.ErrorContains(t, err, "certificate")
	require.NotErrorIs(t, err, client.ErrUnavailable)

	trust := front.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	trust.NextProtos = nil
	for _, config := range []client.Config{{HTTPClient: front.Client()}, {TLS: trust}} {
		config.Token = "sesame\r\n"
		c, seen := connect(t, config, front.URL), make(chan string, 1)
		publish(t, c, "k")
		stop := consume(t, c, inventory, func(_ context.Context, m api.Delivery) error { seen <- m.Key; return nil })
		require.Equal(t, "k", next(t, seen))
		require.NoError(t, stop())
	}
}

func TestTailResumesAndReportsANewHistory(t *testing.T) {
	g, c := start(t)
	publish(t, c, "1", "2")
	events, entries := make(chan string, 8), make(chan client.Entry, 8)
	stop := background(t, func(ctx context.Context) error {
		options := client.TailOptions{Topic: "orders", From: "earliest", OnGap: func(gap *client.Gap) error { events <- gap.Reason; return nil }}
		return c.Tail(ctx, options, func(_ context.Context, e client.Entry) error { events <- e.Key; entries <- e; return nil })
	})
	require.Equal(t, []string{"1", "2"}, []string{next(t, events), next(t, events)})
	g.Restart()
	publish(t, c, "3")
	require.Equal(t, "3", next(t, events))
	g.Data = t.TempDir()
	g.Restart()
	publish(t, c, "new")
	require.Equal(t, []string{api.GapEpoch, "new"}, []string{next(t, events), next(t, events)})
	require.NoError(t, stop())

	var gap *client.Gap
	require.ErrorAs(t, c.Tail(t.Context(), client.TailOptions{Topic: "orders", From: "2", Epoch: next(t, entries).Epoch}, nil), &gap)
	require.EqualValues(t, 1, gap.Next)
}

func TestTailKeepsItsPlaceWhenTheSocketEndsAfterReady(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ from, epoch, want string }{
		{"", "", "7 new"},     // "latest" would skip what came in between
		{"3", "old", "3 old"}, // the gap is still to be reported
		{"3", "new", "3 new"},
	} {
		asked := make(chan string, 100)
		c := connect(t, client.Config{}, script(t, func(conn *websocket.Conn, query url.Values) {
			asked <- query.Get("from") + " " + query.Get("epoch")
			_ = conn.WriteJSON(api.GatewayFrame{Type: api.FrameReady, Epoch: "new", Next: 7})
		}))
		stop := background(t, func(ctx context.Context) error {
			return c.Tail(ctx, client.TailOptions{Topic: "orders", From: test.from, Epoch: test.epoch}, nil)
		})
		next(t, asked)
		require.Equal(t, test.want, next(t, asked))
		require.NoError(t, stop())
	}
}
