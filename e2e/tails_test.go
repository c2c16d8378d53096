package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestDeletionClosesSocketsAndStartsANewEpoch(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Publish("old")
	member, _ := g.Subscribe(stockQuery)
	tail, ready := g.Subscribe("topic=orders")
	g.Delete(stockPath)
	assert.Equal(t, 4404, member.CloseCode())
	g.Do("GET", stockPath, nil).Problem(404, api.CodeGroupNotFound)
	g.Delete(ordersPath)
	assert.Equal(t, 4404, tail.CloseCode())
	g.Do("GET", ordersPath, nil).Problem(404, api.CodeTopicNotFound)

	g.PublishAll([]string{"a", "b"})
	resumed, _ := g.Subscribe("topic=orders&from=2&epoch=" + ready.Epoch)
	assert.Equal(t, api.GatewayFrame{Type: "gap", Reason: "epoch", Next: 1}, resumed.Expect("gap"))
	resumed.Take("a", "b")
}

func TestTailsStartAndFilterAsAsked(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Publish("a", `"key":"订单 1&2","tag":"paid"`)
	g.Publish("b", `"tag":"paid"`)
	g.Publish("c", `"key":"订单 1&2"`)
	epoch := gt.Get[api.Topic](g, ordersPath).Epoch
	g.Restart()
	key, now := url.QueryEscape("订单 1&2"), time.Now().UTC().Format(time.RFC3339Nano)
	wanted := map[*gt.Socket][]string{}
	for query, want := range map[string][]string{
		"": nil, "&from=" + now: nil, "&from=earliest": {"a", "b", "c"}, "&from=2&epoch=" + epoch: {"b", "c"},
		"&from=1&tag=paid": {"a", "b"}, "&from=1&key=" + key: {"a", "c"}, "&from=1&tag=paid&key=" + key: {"a"},
	} {
		tail, ready := g.Subscribe("topic=orders" + query)
		assert.Equal(t, epoch, ready.Epoch)
		wanted[tail] = append(want, "marker")
	}
	g.Publish("marker", `"key":"订单 1&2","tag":"paid"`)
	for tail, want := range wanted {
		assert.Empty(t, tail.Take(want...)[0].Receipt)
	}

	for query, field := range map[string]string{
		"": "topic", "topic=a+b": "topic", "topic=a&topic=b": "topic", "topic=a&grop=b": "grop", "topic=a&from=0": "from", "topic=a&window=1": "window",
		stockQuery + "&window=10001": "window", stockQuery + "&window=x": "window", stockQuery + "&from=1": "from",
		stockQuery + "&epoch=e": "epoch", stockQuery + "&key=k": "key", stockQuery + "&tag=t": "tag",
	} {
		refused := g.Dial(query)
		assert.Contains(t, refused.Expect("error").Detail, field, query)
		assert.Equal(t, 4400, refused.CloseCode(), query)
	}
	assert.Empty(t, gt.List[api.Group](g, "/groups"))
	g.Subscribe(stockQuery + "&window=10000")
}

// idleProxy forwards connections to a gateway, and cuts one when the gateway has been silent on it for a timeout.
func idleProxy(t *testing.T, g *gt.Gateway, timeout time.Duration) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	forward := func(client net.Conn) {
		defer client.Close()
		gateway, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
		if err != nil {
			return
		}
		defer gateway.Close()
		go func() { _, _ = io.Copy(gateway, client) }()
		for err == nil {
			_ = gateway.SetReadDeadline(time.Now().Add(timeout))
			_, err = io.CopyN(client, gateway, 1)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forward(client)
		}
	}()
	return listener.Addr().String()
}

func TestAnIdleSocketOutlivesAProxyAndAFrozenPeerIsDropped(t *testing.T) {
	t.Parallel()
	g := gt.Start(t, "--heartbeat=1500ms")
	g.Publish("a")
	frozen, _ := g.Subscribe(stockQuery)
	frozen.Take("a") // and is never read again, so it answers no ping
	address := idleProxy(t, g, 4*time.Second)
	proxied := *g
	proxied.URL = "http://" + address
	idle, _ := proxied.Subscribe("topic=quiet")
	control, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer control.Close()

	for range 3 {
		require.Equal(t, "heartbeat", idle.Frame().Type)
	}
	g.Post("/publish", `{"txId":"b","topic":"quiet","body":1}`).Expect(201)
	idle.Take("b")
	_, err = control.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF, "the proxy does cut a silent connection")
	moved := g.Pull(stockPath, nil)
	require.Len(t, moved, 1)
	assert.Equal(t, 2, moved[0].Attempt)
}

func TestOneSearchByKeyShowsWhereAnOrderIs(t *testing.T) {
	t.Parallel()
	g := startChecking(t)
	g.Producer("default", func(w http.ResponseWriter, call gt.Call) {
		if call.Attempt == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
		gt.Says("commit")(w, call)
	})
	g.Publish("other", `"key":"order-881"`)
	g.Put(ordersPath+"/groups/skipped", `{"tags":["refund"]}`)
	g.Put(ordersPath+"/groups/waiting", `{}`)
	members := map[string]*gt.Socket{}
	for _, name := range []string{"acked", "dead", "in_flight", "retrying"} {
		members[name], _ = g.Subscribe("topic=orders&group=" + name)
		members[name].Take("other")
	}
	g.Prepare("a", `"key":"order-8812"`)
	members["acked"].Ack(members["acked"].Next())
	members["dead"].Bury("bad", members["dead"].Next())
	members["retrying"].Nack("1h", members["retrying"].Next())
	members["in_flight"].Next()

	found := gt.Get[api.TransactionList](g, "/tx?key=order-8812").Items
	require.Len(t, found, 1)
	tx := found[0]
	var story []string
	for _, event := range tx.History {
		story = append(story, fmt.Sprint(event.Type, " ", event.Status))
	}
	assert.Equal(t, []string{"half 0", "check 502", "check 200", "decision 0"}, story)
	assert.EqualValues(t, 2, tx.Messages[0].Offset)
	assert.Len(t, tx.Messages[0].Groups, 6)
	for _, standing := range tx.Messages[0].Groups {
		assert.EqualValues(t, standing.Group, standing.State)
	}
}
