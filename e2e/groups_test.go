package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func stockOnce(g *gt.Gateway, done func(api.Group) bool) api.Group {
	return gt.Await(g, stockPath, done)
}

func TestMembersShareAGroupWithinTheirWindows(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.PublishAll(gt.Names("m", 50))
	wide, _ := g.Subscribe(stockQuery)
	held := wide.Take(gt.Names("m", 32)...)
	narrow, _ := g.Subscribe(stockQuery + "&window=2")
	pair := narrow.Take("m-32", "m-33")
	group := gt.Get[api.Group](g, stockPath)
	assert.Equal(t, []int{34, 50, 2}, []int{group.InFlight, int(group.Lag), group.Members})
	assert.NotZero(t, group.OldestUnackedAt)
	narrow.Ack(pair[1])
	narrow.Take("m-34")
	wide.Ack(held...)
	wide.Take(gt.Names("m", 50)[35:]...)

	g.Kill()
	g.Start()
	assert.Equal(t, append([]string{"m-32"}, gt.Names("m", 50)[34:]...), gt.TxIDs(g.Pull(stockPath, nil)), "what was confirmed stays acked")
	assert.Len(t, g.Pull(ordersPath+"/groups/other", `{"max":10000}`), 50)
}

func TestANackedMessageHoldsBackOnlyItsOrderingKey(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.PublishAll([]string{"k1", "k2", "k3"}, `"orderingKey":"K"`)
	first, _ := g.Subscribe(stockQuery + "&window=1")
	k1 := first.Take("k1")
	second, _ := g.Subscribe(stockQuery)
	first.Nack("1h", k1...)
	g.PublishAll([]string{"x", "y"})
	assert.ElementsMatch(t, []string{"x", "y"}, []string{first.Next().TxID, second.Next().TxID})
	g.Restart()

	member, _ := g.Subscribe(stockQuery)
	g.Publish("l1", `"orderingKey":"L"`)
	member.Take("x", "y", "l1")
	member.Ack(k1...) // late, and from before the restart
	member.Bury("hopeless", member.Take("k2")...)
	member.Take("k3")
}

func TestRetriesFollowTheLadderAndEndInOneGroupsDeadLetters(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Put(stockPath, `{"retryDelays":["50ms","200ms"],"maxAttempts":4}`)
	other, _ := g.Subscribe("topic=orders&group=other")
	member, _ := g.Subscribe(stockQuery)
	g.Publish("a")
	other.Ack(other.Take("a")...)
	var nackedAt time.Time
	for i, wait := range []time.Duration{0, 50, 200, 200} {
		message := member.Next()
		assert.Equal(t, i+1, message.Attempt)
		assert.GreaterOrEqual(t, time.Since(nackedAt), wait*time.Millisecond)
		nackedAt = time.Now()
		member.Settle(api.ConsumerFrame{Type: "nack", Reason: "нет в наличии"}, message)
	}
	g.Publish("b")
	g.Publish("c")
	member.Bury("bad", member.Take("b", "c")...)
	dead := gt.List[api.DeadLetter](g, stockPath+"/dead?limit=2")
	require.Len(t, dead, 3)
	assert.Equal(t, []any{"a:0", 4, "нет в наличии"}, []any{dead[0].ID, dead[0].Attempts, dead[0].Reason})

	g.Post(stockPath+"/redrive", `{"ids":[]}`).Problem(400, api.CodeInvalidRequest)
	assert.Equal(t, api.Redriven{Redriven: 1, Remaining: 2}, gt.As[api.Redriven](g.Post(stockPath+"/redrive", `{"ids":["a:0","nobody:0"]}`).Expect(200)))
	again := member.Next()
	assert.Equal(t, []any{"a:0", 1}, []any{again.ID, again.Attempt})
	g.Delete(stockPath + "/dead?id=b:0")
	assert.Equal(t, api.StandingStateDiscarded, g.Tx("b").Messages[0].Groups[1].State)
	g.Post(stockPath+"/redrive", `{}`).Expect(200)
	member.Bury("bad", member.Take("c")...)
	g.Delete(stockPath + "/dead")
	assert.Zero(t, gt.Get[api.Group](g, stockPath).Dead)
	g.Publish("marker")
	other.Take("b", "c", "marker")
}

func TestAMessageThatCrashesItsConsumerDiesAlone(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Put(stockPath, `{"maxAttempts":4,"retryDelays":["10ms"]}`)
	g.PublishAll(append([]string{"poison"}, gt.Names("m", 5)...))
	var done []string
	for attempt := 1; attempt <= 4; attempt++ {
		member, _ := g.Subscribe(stockQuery)
		message := member.Next()
		for ; message.TxID != "poison"; message = member.Next() {
			member.Ack(message)
			done = append(done, message.TxID)
		}
		require.Equal(t, attempt, message.Attempt)
		require.NoError(t, member.Conn.Close())
		stockOnce(g, func(group api.Group) bool { return group.InFlight == 0 && group.Members == 0 })
	}
	for member, _ := g.Subscribe(stockQuery); len(done) < 5; {
		message := member.Next()
		member.Ack(message)
		done = append(done, message.TxID)
	}
	assert.ElementsMatch(t, gt.Names("m", 5), done)
	dead := gt.List[api.DeadLetter](g, stockPath+"/dead")
	require.Len(t, dead, 1)
	assert.Equal(t, "poison", dead[0].TxID)
}

func TestAFirstLapseIsRetriedAtOnceAndStaleReceiptsOnlyAck(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Put(stockPath, `{"ackTimeout":"20ms","retryDelays":["1h"]}`)
	g.Publish("a")
	stale := gt.Receipts(g.Pull(stockPath, nil)...)
	stockOnce(g, func(group api.Group) bool { return group.InFlight == 0 })
	g.Put(stockPath, `{"ackTimeout":"1h","retryDelays":["1h"]}`)
	fresh := g.Pull(stockPath, nil)
	assert.Equal(t, 2, fresh[0].Attempt)

	g.Post(stockPath+"/nack", stale).Expect(204)
	g.Post(stockPath+"/extend", stale).Expect(204)
	assert.Equal(t, 1, gt.Get[api.Group](g, stockPath).InFlight)
	g.Post(stockPath+"/nack", gt.Receipts(fresh...)).Expect(204)
	stockOnce(g, func(group api.Group) bool { return group.Retrying == 1 })
	assert.WithinDuration(t, time.Now().Add(time.Hour), g.Tx("a").Messages[0].Groups[0].RetryAt, time.Minute)

	g.Post(stockPath+"/ack", stale).Expect(204)
	g.Post(stockPath+"/ack", stale).Expect(204)
	assert.Zero(t, gt.Get[api.Group](g, stockPath).Lag)
}

func TestAReceiptDoesNothingAfterASeekOrInARecreatedGroup(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Publish("a")
	for name, renew := range map[string]func(){
		"seek":   func() { g.Post(stockPath+"/seek", `{"from":"earliest"}`).Expect(200) },
		"delete": func() { g.Delete(stockPath) },
	} {
		old := gt.Receipts(g.Pull(stockPath, nil)...)
		renew()
		require.Len(t, g.Pull(stockPath, nil), 1)
		g.Post(stockPath+"/ack", old).Expect(204)
		assert.Equal(t, 1, gt.Get[api.Group](g, stockPath).InFlight, name)
		g.Delete(stockPath)
	}
	old := gt.Receipts(g.Pull(stockPath, nil)...)
	g.Restart()
	g.Pull(stockPath, nil)
	g.Post(stockPath+"/nack", old).Expect(204)
	assert.Equal(t, 1, gt.Get[api.Group](g, stockPath).InFlight, "a nack from before a restart is stale")
}

func TestABadFrameLeavesTheSocketAndEveryMessageAsTheyWere(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Publish("a")
	member, _ := g.Subscribe(stockQuery)
	message := member.Next()
	good, foreign := `"`+message.Receipt+`"`, `"`+g.Pull(ordersPath+"/groups/other", nil)[0].Receipt+`"`
	for frame, code := range map[string]string{
		``: "invalid_json", `ack`: "invalid_json", `[]`: "invalid_json", `{}`: "invalid_request", `{"type":"ack"}`: "invalid_request",
		`{"type":"accept","receipts":[` + good + `]}`:              "invalid_request",
		`{"type":"ack","receipts":[` + good + `],"dead":true}`:     "invalid_request",
		`{"type":"ack","receipts":[` + good + `],"ref":7}`:         "invalid_request",
		`{"type":"nack","receipts":[` + good + `],"delay":"soon"}`: "invalid_request",
		`{"type":"ack","receipts":[` + good + `,"mangled"]}`:       "bad_receipt",
		`{"type":"ack","receipts":[` + foreign + `]}`:              "bad_receipt",
		strings.Repeat(" ", 1<<20+1):                               "too_large",
	} {
		member.Write(frame)
		refusal := member.Expect("error")
		assert.Equal(t, code, refusal.Code, "%.100s", frame)
		if code == "invalid_json" {
			assert.Regexp(t, "^the frame is ", refusal.Detail)
		}
	}
	require.NoError(t, member.Conn.WriteMessage(websocket.BinaryMessage, []byte("{}")))
	member.Expect("error")
	member.Write(`{"type":"ack","receipt":` + good + `,"ref":"参照"}`)
	assert.Equal(t, new("参照"), member.Expect("error").Ref)
	g.Post(stockPath+"/ack", `{"receipts":[`+good+`,"mangled"]}`).Problem(400, api.CodeBadReceipt)
	assert.Equal(t, api.Standing{Group: "stock", State: "in_flight", Attempts: 1}, g.Tx("a").Messages[0].Groups[1])

	member.Write(`{"type":"extend","receipts":[` + good + `]}`) // with no ref, no done
	member.Write(`{"type":"ack","receipts":[` + good + `],"ref":"last","delay":null}`)
	assert.Equal(t, new("last"), member.Expect("done").Ref)
}

func TestAGroupStartsPausesAndSeeksWhereItIsTold(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.PublishAll([]string{"a", "b", "c"})
	for from, want := range map[string][]string{"earliest": {"a", "b", "c"}, "2": {"b", "c"}, "Latest": nil, "2001-01-01T02:00:00+02:00": {"a", "b", "c"}} {
		g.Put(stockPath, api.GroupSettings{From: &from})
		g.Put(stockPath, `{"from":"3"}`) // only at creation
		assert.Equal(t, want, gt.TxIDs(g.Pull(stockPath, `{"wait":"0s"}`)), from)
		g.Post(stockPath+"/seek", api.Seek{From: from}).Expect(200)
		assert.Equal(t, want, gt.TxIDs(g.Pull(stockPath, `{"wait":"0s"}`)), from)
		g.Delete(stockPath)
	}
	g.Put(stockPath, `{"paused":true}`)
	member, _ := g.Subscribe(stockQuery)
	assert.Empty(t, g.Pull(stockPath, `{"wait":"20ms"}`))
	g.Put(stockPath, `{}`)
	member.Take("a", "b", "c")
}

func TestAWaitingPullIsAnsweredByTheNextCommit(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Put(stockPath, `{}`)
	answered := make(chan gt.Response)
	go func() {
		response, err := g.Try(g.Request("POST", stockPath+"/pull", `{"wait":"5m"}`))
		assert.NoError(t, err)
		answered <- response
	}()
	stockOnce(g, func(group api.Group) bool { return group.Members == 1 })
	g.Publish("a")
	assert.Equal(t, []string{"a"}, gt.TxIDs(gt.As[api.Pulled](<-answered).Messages))
}

func TestAnAbandonedPullIsNoProblem(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Put(stockPath, `{}`)
	ctx, hangUp := context.WithCancel(t.Context())
	go func() { _, _ = g.Try(g.Request("POST", stockPath+"/pull", `{"wait":"5m"}`).WithContext(ctx)) }()
	stockOnce(g, func(group api.Group) bool { return group.Members == 1 })
	hangUp()
	stockOnce(g, func(group api.Group) bool { return group.Members == 0 })
	g.Do("POST", stockPath+"/pull", `{"max":0}`).Expect(400)
	metrics := string(g.Do("GET", "/metrics", nil).Body)
	assert.Contains(t, metrics, `halfway_problems_total{code="invalid_request",status="400"} 1`)
	assert.NotContains(t, metrics, `status="503"} 1`)
}

func TestAStuckKeyBlocksOnlyItself(t *testing.T) {
	t.Parallel()
	if gt.Racing() {
		t.Skip("100,001 messages take too long under the race detector")
	}
	g := gt.Start(t)
	g.PublishAll(gt.Names("m", 100_000), `"orderingKey":"K"`)
	g.Publish("free")
	member, _ := g.Subscribe(stockQuery)
	member.Ack(member.Take("m-0", "free")...)
	member.Take("m-1")
}

func TestDrainedMemberSettlesWhatItHoldsAndGetsNoMore(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Do("POST", "/publish", `{"messages":[{"topic":"orders","body":1},{"topic":"orders","body":2}]}`).Expect(201)
	leaving, _ := g.Subscribe("topic=orders&group=inventory&window=1")
	held := leaving.Receive(1)
	require.NoError(t, leaving.Conn.WriteJSON(api.ConsumerFrame{Type: api.FrameDrain, Receipts: []string{held[0].Receipt}}))
	assert.Equal(t, api.CodeInvalidRequest, leaving.Expect(api.FrameError).Code)
	require.NoError(t, leaving.Conn.WriteJSON(api.ConsumerFrame{Type: api.FrameDrain}))
	leaving.Settle(api.ConsumerFrame{Type: api.FrameDrain})
	leaving.Ack(held...)

	staying, _ := g.Subscribe("topic=orders&group=inventory")
	next := staying.Receive(1)[0]
	assert.EqualValues(t, 2, next.Offset)
	assert.Equal(t, 1, next.Attempt)

	tail, _ := g.Subscribe("topic=orders")
	require.NoError(t, tail.Conn.WriteJSON(api.ConsumerFrame{Type: api.FrameDrain}))
	assert.Contains(t, tail.Expect(api.FrameError).Detail, "nothing to drain")
}
