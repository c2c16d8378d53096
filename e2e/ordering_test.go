package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestOrderHoldsThroughACheckBack(t *testing.T) {
	t.Parallel()
	const key = `"orderingKey":"order-1"`
	g := gatewaytest.NewWithLogin(t)
	g.Start()
	endpoint := g.Producer("shop", gatewaytest.Says(api.DecisionUnknown))
	g.Put("/producers/bank", "{}")
	bank := g.Holding(gatewaytest.As[api.Token](g.Post("/tokens", `{"name":"bank","producer":"bank","publish":["orders"]}`)).Token)
	g.Prepare("created", key, `"producer":"shop"`)
	bank.Prepare("paid", key)
	require.Equal(t, api.StateCommitted, bank.Commit("paid").State)
	g.Publish("shipped", key)
	g.Publish("other", `"orderingKey":"order-2"`)
	g.Kill()
	g.Start()

	assert.Equal(t, "created", g.Tx("paid").Messages[0].HeldBy)
	hidden := bank.Tx("paid").Messages[0]
	assert.True(t, hidden.Held && hidden.HeldBy == "", "a producer is not shown another's txId")
	assert.Equal(t, []string{"shipped", "paid"}, g.Search("held=true"))
	assert.Equal(t, []string{"created"}, g.Search("holding=true"))
	assert.Equal(t, []string{"other", "shipped", "paid"}, g.Search("holding=false"))
	metrics := string(g.Do(http.MethodGet, "/metrics", nil).Body)
	assert.Contains(t, metrics, `halfway_held_messages{namespace="default"} 2`)
	assert.Regexp(t, `halfway_oldest_held_key_age_seconds\S+ [0-9.]*[1-9]`, metrics)

	tail, _ := g.Subscribe("topic=orders&from=earliest")
	member, _ := g.Subscribe("topic=orders&group=billing")
	endpoint.Answer(gatewaytest.Says(api.DecisionCommit))
	g.Post("/tx/created/recheck", nil)
	want := []string{"other", "created", "paid", "shipped"}
	assert.Equal(t, want, gatewaytest.TxIDs(tail.Receive(4)))
	var got []string
	for len(got) < len(want) {
		messages := member.Receive(1)
		got = append(got, gatewaytest.TxIDs(messages)...)
		member.Ack(messages...)
	}
	assert.Equal(t, want, got)
}

func TestATimerIsListedCountedAndCancelledByItsOwnerOnly(t *testing.T) {
	t.Parallel()
	g := gatewaytest.NewWithLogin(t)
	g.Start()
	tokenOf := func(name string) *gatewaytest.Gateway {
		g.Put("/producers/"+name, "{}")
		return g.Holding(gatewaytest.As[api.Token](g.Post("/tokens", api.Grant{Name: name, Producer: name, Publish: []string{"orders"}})).Token)
	}
	shop, bank := tokenOf("shop"), tokenOf("bank")
	at := time.Now().Add(300 * 24 * time.Hour).Truncate(time.Second)
	shop.Publish("timer", fmt.Sprintf(`"deliverAt":%q`, at.In(time.FixedZone("", 5*3600)).Format(time.RFC3339)))
	shop.Publish("past", `"deliverAt":"0001-01-01T00:00:00Z"`)
	assert.True(t, at.Equal(g.Tx("timer").Messages[0].DueAt))
	assert.Equal(t, []string{"timer"}, shop.Search("delayed=true"))
	assert.Contains(t, string(g.Do(http.MethodGet, "/metrics", nil).Body), `halfway_delayed_messages{namespace="default"} 1`)

	bank.Post("/tx/timer/cancel", nil).Problem(404, api.CodeTxNotFound)
	shop.Post("/tx/past/cancel", nil).Problem(409, api.CodeNotCancellable)
	assert.True(t, gatewaytest.As[api.Transaction](shop.Post("/tx/timer/cancel", `{"reason":"paid"}`).Expect(200)).Messages[0].Cancelled)
	g.Post("/tx/timer/cancel", nil).Expect(200)
	events := gatewaytest.Events(g.Tx("timer"), api.EventTypeCancel)
	require.Len(t, events, 1)
	assert.Equal(t, api.Event{Type: api.EventTypeCancel, At: events[0].At, By: api.DecidedByProducer, Actor: "shop", Reason: "paid"}, events[0])
	assert.Empty(t, g.Search("delayed=true"))
	assert.Empty(t, g.Search("conflict=true"))

	for fields, cause := range map[string]string{
		`"deliverAt":"2027-01-02T09:30:00"`:               "no time zone",
		`"deliverAt":"9999-01-02T09:30:00Z"`:              "a year",
		`"deliverAt":"2027-01-02T09:30:00Z","delay":"1s"`: "keep one",
	} {
		assert.Contains(t, g.Post("/publish", gatewaytest.Half("bad", fields)).Problem(400, api.CodeInvalidRequest).Detail, cause)
	}
}

func TestASnoozeSpendsNoAttemptAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	const group = "/topics/orders/groups/billing"
	g := gatewaytest.Start(t)
	g.Put(group, `{"maxAttempts":1}`)
	g.Publish("a")
	for _, delay := range []string{"0s", "1ms", "1h"} {
		message := g.Pull(group, "{}")[0]
		require.Equal(t, 1, message.Attempt)
		nack := api.Nack{Receipts: []string{message.Receipt}, Snooze: true}
		require.Equal(t, "delay", g.Post(group+"/nack", nack).Problem(400, api.CodeInvalidRequest).Field)
		nack.Delay = &delay
		g.Post(group+"/nack", nack).Expect(204)
	}
	g.Restart()
	standing := g.Tx("a").Messages[0].Groups[0]
	assert.Equal(t, api.StandingStateRetrying, standing.State)
	assert.Zero(t, standing.Attempts)
	assert.WithinDuration(t, time.Now().Add(time.Hour), standing.RetryAt, 5*time.Minute)
}

func TestARequestsTraceGoesWithItsMessagesAndChecks(t *testing.T) {
	t.Parallel()
	const (
		first  = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
		second = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	)
	g := gatewaytest.Start(t)
	endpoint := g.Producer("default", gatewaytest.Says(api.DecisionCommit))
	post := func(path, body, parent string, state ...string) gatewaytest.Response {
		request := g.Request(http.MethodPost, path, body)
		request.Header["Traceparent"], request.Header["Tracestate"] = []string{parent}, state
		return g.Send(request)
	}
	headersOf := func(id string, index int) api.Headers { return g.Tx(id).Messages[index].Headers }

	const half = `{"txId":"a","messages":[{"topic":"orders","body":{"x":1,"y":2}},{"topic":"orders","body":1,"headers":{"body":"b"}},
		{"topic":"orders","body":1,"headers":{"TraceParent":"own"}}]}`
	post("/half", half, first, "a=1", "b=2").Expect(201)
	assert.Equal(t, api.Headers{"traceparent": first, "tracestate": "a=1,b=2"}, headersOf("a", 0))
	assert.Equal(t, api.Headers{"traceparent": first, "tracestate": "a=1,b=2", "body": "b"}, headersOf("a", 1))
	assert.Equal(t, api.Headers{"TraceParent": "own"}, headersOf("a", 2))
	g.Post("/tx/a/recheck", nil)
	check := endpoint.AwaitCalls(1)[0].Request.Header
	assert.Equal(t, []string{first, "a=1,b=2"}, []string{check.Get("traceparent"), check.Get("tracestate")})

	reordered := strings.Replace(half, `"x":1,"y":2`, `"y":2, "x":1`, 1)
	for _, repeat := range []string{half, reordered} {
		post("/half", repeat, second).Expect(200)
		g.Post("/half", repeat).Expect(200)
	}
	post("/half", strings.Replace(half, `"x":1`, `"x":3`, 1), first).Problem(409, api.CodeTxIDTaken)
	assert.Equal(t, first, g.Browse("orders")[0].Headers["traceparent"])

	full := `"headers":{"` + strings.Join(gatewaytest.Names("h", api.MaxHeaders), `":"","`) + `":""}`
	post("/batch", fmt.Sprintf(`{"operations":[{"half":%s},{"half":%s},{"half":%s}]}`, gatewaytest.Half("full", full),
		gatewaytest.Half("own", `"traceparent":"`+second+`"`), gatewaytest.Half("none", `"traceparent":""`)), first, "a=1", strings.Repeat("b", 600))
	assert.Len(t, headersOf("full", 0), api.MaxHeaders+2)
	assert.Equal(t, "a=1", headersOf("full", 0)["tracestate"])
	g.Post("/publish", api.Half{Topic: "orders", Body: []byte("1"), Headers: headersOf("full", 0)}).Expect(201)
	assert.Equal(t, api.Headers{"traceparent": second}, headersOf("own", 0))
	assert.Empty(t, headersOf("none", 0))
	post("/publish", gatewaytest.Half("malformed"), "00-1-2-01", "a=1").Expect(201)
	assert.Empty(t, headersOf("malformed", 0))
}
