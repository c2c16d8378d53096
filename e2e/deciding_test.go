package e2e

import (
	"bufio"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestOnlyCommittedMessagesAreDelivered(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	member, _ := g.Subscribe(stockQuery)
	tail, _ := g.Subscribe("topic=orders")
	g.PrepareAll([]string{"open", "undone"})
	assert.Equal(t, api.StateRolledBack, g.Rollback("undone").State)

	half := gt.As[api.Transaction](g.Post("/half",
		`{"topic":"orders","key":"order-8812","orderingKey":"c-7","tag":"paid","headers":{"traceparent":"00-1-2-01"},"body":{"qty":2}}`).Expect(201))
	assert.Equal(t, api.StatePending, half.State)
	assert.Equal(t, "default", half.Producer)
	assert.Equal(t, time.UTC, half.CreatedAt.Location())
	committed := g.Commit(half.TxID)
	assert.Equal(t, api.StateCommitted, committed.State)
	assert.Equal(t, api.DecidedByProducer, committed.DecidedBy)

	want := api.Delivery{
		ID: half.TxID + ":0", TxID: half.TxID, Topic: "orders", Offset: 1, Key: "order-8812", OrderingKey: "c-7", Tag: "paid",
		Headers: api.Headers{"traceparent": "00-1-2-01"}, Body: []byte(`{"qty":2}`), CommittedAt: committed.DecidedAt,
	}
	assert.Equal(t, want, tail.Next())
	got := member.Next()
	require.NotEmpty(t, got.Receipt)
	want.Attempt, want.Receipt = 1, got.Receipt
	assert.Equal(t, want, got)
}

func TestManyCommitsOfOneHalfMakeOneLogEntry(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Prepare("a")
	var commits sync.WaitGroup
	for range 50 {
		commits.Go(func() {
			response, err := g.Try(g.Request("PUT", "/tx/a", `{"decision":"commit"}`))
			assert.NoError(t, err)
			assert.Equal(t, 200, response.Status)
		})
	}
	commits.Wait()
	g.Kill()
	g.Start()
	g.Commit("a")
	assert.Equal(t, []string{"a"}, gt.TxIDs(g.Browse("orders")))
	assert.Len(t, gt.Events(g.Tx("a"), api.EventTypeDecision), 1)
}

func TestAHalfSentAgainAfterALostReplyIsOneTransaction(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
	require.NoError(t, err)
	require.NoError(t, g.Request("POST", "/half", gt.Half("a")).Write(conn))
	_, err = bufio.NewReader(conn).Peek(1) // the reply is on its way, and is never read
	require.NoError(t, err)
	require.NoError(t, conn.Close())

	again := gt.As[api.Transaction](g.Post("/half", gt.Half("a")).Expect(200))
	g.Kill()
	g.Start()
	assert.Equal(t, again.CreatedAt, gt.As[api.Transaction](g.Post("/half", gt.Half("a")).Expect(200)).CreatedAt)
	g.Commit("a")
	assert.Equal(t, api.StateCommitted, gt.As[api.Transaction](g.Post("/half", gt.Half("a")).Expect(200)).State)
	assert.Equal(t, []string{"a"}, g.Search(""))
	assert.Equal(t, []string{"a"}, gt.TxIDs(g.Browse("orders")))
}

func TestATxIDTakesOnlyTheSameMessagesAgain(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Put("/producers/other", `{}`)
	const first = `{"txId":"a","topic":"orders","key":"k","orderingKey":"o","tag":"t","delay":"1m","headers":{"x":"1","y":"2"},"body":{"n":1}}`
	g.Post("/half", first).Expect(201)
	changed := func(old, replacement string) string {
		require.Contains(t, first, old)
		return strings.Replace(first, old, replacement, 1)
	}

	for _, equal := range []string{
		changed(`"x":"1","y":"2"`, `"y":"2", "x":"1"`),
		changed(`"1m"`, `"60s"`),
		changed(`{"n":1}`, `{"n": 1}`),
		changed(`"k"`, `"\u006b"`),
		changed(`"txId":"a"`, `"producer":"default","txId":"a"`),
		changed(`"txId":"a",`, `"txId":"a","messages":[{`) + "]}",
	} {
		g.Post("/half", equal).Expect(200)
	}
	for _, different := range []string{
		changed(`"orders"`, `"refunds"`), changed(`"k"`, `"K"`), changed(`"o"`, `"p"`), changed(`"t"`, `"u"`),
		changed(`"1m"`, `"2m"`), changed(`"2"`, `"3"`), changed(`{"n":1}`, `{"n":1.5}`),
		changed(`"body":{"n":1}`, `"bodyBase64":"eyJuIjoxfQ=="`),
		changed(`"txId":"a"`, `"producer":"other","txId":"a"`),
		changed(`"txId":"a",`, `"txId":"a","messages":[{`) + `,{"topic":"orders","body":2}]}`,
	} {
		g.Post("/half", different).Problem(409, api.CodeTxIDTaken)
		g.Post("/publish", different).Problem(409, api.CodeTxIDTaken)
	}
	tx := g.Tx("a")
	assert.Equal(t, api.StatePending, tx.State)
	assert.Equal(t, `{"n":1}`, string(tx.Messages[0].Body))
}

func TestGeneratedIDsSortByTime(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	var last api.Transaction
	for range 20 {
		tx := gt.As[api.Transaction](g.Post("/half", `{"topic":"orders","body":1}`).Expect(201))
		assert.Len(t, tx.TxID, 26)
		assert.GreaterOrEqual(t, tx.TxID[:10], (last.TxID + "0000000000")[:10], "the part that holds the time")
		assert.False(t, strings.Contains(last.TxID, tx.TxID[10:24]), "the rest cannot be guessed from the last id")
		last = tx
	}
}

func TestTheFirstDecisionIsFinal(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	for first, opposite := range map[api.Decision]api.Decision{"commit": "rollback", "rollback": "commit"} {
		id := string(first)
		g.Prepare(id)
		decided := gt.As[api.Transaction](g.Put("/tx/"+id, api.Verdict{Decision: first, Reason: "first"}))
		assert.Equal(t, "first", decided.Reason)
		unchanged := decided
		unchanged.Unchanged = true // an operator is told that nothing came of it
		assert.Equal(t, unchanged, gt.As[api.Transaction](g.Put("/tx/"+id, api.Verdict{Decision: first, Reason: "second", Operator: true})))
		assert.Equal(t, decided, gt.As[api.Transaction](g.Decide(id, "unknown").Expect(200)))

		problem := g.Decide(id, opposite).Problem(409, api.CodeAlreadyDecided)
		assert.Equal(t, decided.State, problem.State)
		assert.Equal(t, api.DecidedByProducer, problem.DecidedBy)
		after := g.Tx(id)
		assert.Equal(t, decided.State, after.State)
		assert.True(t, after.Conflict)
		assert.Equal(t, opposite, gt.Events(after, api.EventTypeConflict)[0].Decision)
	}
	assert.Equal(t, []string{"commit"}, gt.TxIDs(g.Browse("orders")))
}

func TestADecisionIsReadAsPeopleTypeIt(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	bodies := []string{
		"commit", "COMMIT\r\n", "\ufeffCommit\n", `"commit"`, `{"decision":"CoMMit"}`,
		"\ufeff{\r\n\t\"decision\": \"commit\",\r\n\t\"reason\": null,\r\n\t\"operator\": null\r\n}\r\n",
	}
	for i, id := range gt.Names("tx", len(bodies)) {
		g.Prepare(id)
		request := g.Request("PUT", "/tx/"+id, bodies[i])
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		assert.Equal(t, api.StateCommitted, gt.As[api.Transaction](g.Send(request).Expect(200)).State, "%q", bodies[i])
	}
	g.Prepare("manual")
	assert.Equal(t, api.DecidedByOperator, gt.As[api.Transaction](g.Put("/tx/manual", `{"decision":"rollback","operator":true}`)).DecidedBy)
}

func TestPublishCommitsAnEqualHalfAsAPutWould(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	assert.Equal(t, api.StateCommitted, g.Publish("new").State)
	g.Post("/publish", gt.Half("new")).Expect(200)
	g.PrepareAll([]string{"open", "undone"})
	assert.Equal(t, api.StateCommitted, gt.As[api.Transaction](g.Post("/publish", gt.Half("open")).Expect(200)).State)
	g.Rollback("undone")
	g.Post("/publish", gt.Half("undone")).Problem(409, api.CodeAlreadyDecided)
	assert.True(t, g.Tx("undone").Conflict)
	assert.Equal(t, []string{"new", "open"}, gt.TxIDs(g.Browse("orders")))
}

func TestSeveralMessagesAreDecidedTogether(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	for _, id := range []string{"undone", "done"} {
		g.Post("/half", `{"txId":"`+id+`","messages":[{"topic":"orders","body":1},{"topic":"mail","body":2},{"topic":"orders","body":3}]}`).Expect(201)
	}
	g.Rollback("undone")
	g.Commit("done")
	orders, mail := g.Browse("orders"), g.Browse("mail")
	require.Len(t, orders, 2)
	require.Len(t, mail, 1)
	assert.Equal(t, []string{"done:0", "done:1", "done:2"}, []string{orders[0].ID, mail[0].ID, orders[1].ID})
	messages := g.Tx("done").Messages
	assert.Equal(t, []int64{1, 1, 2}, []int64{messages[0].Offset, messages[1].Offset, messages[2].Offset})
}

func TestABatchRunsInOrderAndEachOperationOnItsOwn(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	steps := []struct {
		operation string
		status    int
		code      string
	}{
		{`{"resolve":{"txId":"a","decision":"commit"}}`, 404, api.CodeTxNotFound},
		{`{"half":` + gt.Half("a") + `}`, 201, ""},
		{`{"half":` + gt.Half("a") + `}`, 200, ""},
		{`{"half":` + gt.Half("a", `"tag":"other"`) + `}`, 409, api.CodeTxIDTaken},
		{`{"half":` + gt.Half("x", `"producer":"nobody"`) + `}`, 400, api.CodeUnknownProducer},
		{`{"half":` + gt.Half("x", `"tag":"`+strings.Repeat("t", 129)+`"`) + `}`, 413, api.CodeTooLarge},
		{`{"half":{"body":1}}`, 400, api.CodeInvalidRequest},
		{`{}`, 400, api.CodeInvalidRequest},
		{`{"half":` + gt.Half("x") + `,"publish":` + gt.Half("y") + `}`, 400, api.CodeInvalidRequest},
		{`{"publish":` + gt.Half("b") + `,"half":null,"resolve":null}`, 201, ""},
		{`{"resolve":{"txId":"a","decision":"Commit"}}`, 200, ""},
		{`{"resolve":{"txId":"a","decision":"rollback"}}`, 409, api.CodeAlreadyDecided},
	}
	var operations []string
	for _, step := range steps {
		operations = append(operations, step.operation)
	}
	results := g.Batch(operations...)
	require.Len(t, results, len(steps))
	for i, step := range steps {
		require.Equal(t, step.status, results[i].Status, step.operation)
		if step.status < http.StatusBadRequest {
			assert.NotNil(t, results[i].Transaction)
		} else {
			assert.Equal(t, step.code, results[i].Problem.Code)
		}
	}
	assert.Equal(t, []string{"b", "a"}, g.Search(""))
	assert.Equal(t, []string{"b", "a"}, gt.TxIDs(g.Browse("orders")))
}

func TestAConflictIsRepairedOrDismissed(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.PrepareAll([]string{"open", "undisputed", "dismissed", "repaired", "delivered"})
	for _, id := range []string{"undisputed", "dismissed", "repaired"} {
		g.Rollback(id)
	}
	g.Commit("delivered")
	g.Decide("dismissed", "commit").Expect(409)
	g.Decide("repaired", "commit").Expect(409)
	g.Decide("delivered", "rollback").Expect(409)
	g.Restart()
	assert.Equal(t, []string{"delivered", "repaired", "dismissed"}, g.Search("conflict=true"))

	g.Delete("/tx/dismissed/conflict")
	g.Delete("/tx/dismissed/conflict")
	assert.Equal(t, api.StateRolledBack, g.Tx("dismissed").State)
	for _, id := range []string{"open", "undisputed", "dismissed", "delivered"} {
		g.Post("/tx/"+id+"/repair", nil).Problem(409, api.CodeNotRepairable)
	}
	for range 2 {
		tx := gt.As[api.Transaction](g.Post("/tx/repaired/repair", nil).Expect(200))
		assert.Equal(t, api.StateCommitted, tx.State)
		assert.Equal(t, api.DecidedByOperator, tx.DecidedBy)
	}
	g.Commit("repaired")
	assert.Equal(t, []string{"delivered"}, g.Search("conflict=true"))
	assert.Equal(t, []string{"undisputed"}, g.Search("state=rolled_back")[1:])
	assert.Equal(t, []string{"delivered", "repaired"}, gt.TxIDs(g.Browse("orders")))
}

func TestALateOperatorMakesNoConflictAndOverturnsOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.PrepareAll([]string{"open", "committed", "undone"})
	g.Commit("committed")
	g.Rollback("undone")
	late := g.Do("PUT", "/tx/committed", `{"decision":"rollback","operator":true}`).Problem(409, api.CodeAlreadyDecided)
	assert.Contains(t, late.Detail, "already committed, left alone")
	late = g.Do("PUT", "/tx/undone", `{"decision":"commit","operator":true}`).Problem(409, api.CodeAlreadyDecided)
	assert.Contains(t, late.Detail, "already rolled back, left alone")
	assert.Empty(t, g.Search("conflict=true"))

	g.Post("/tx/undone/repair", `{"overturn":false}`).Problem(409, api.CodeNotRepairable)
	for _, id := range []string{"open", "committed"} {
		g.Post("/tx/"+id+"/repair", `{"overturn":true}`).Problem(409, api.CodeNotRepairable)
	}
	g.Post("/tx/undone/repair", `{"overturn":true}`).Expect(200)
	g.Restart()
	g.Post("/tx/undone/repair", `{"overturn":true}`).Expect(200)
	assert.Equal(t, []string{"committed", "undone"}, gt.TxIDs(g.Browse("orders")))
	assert.Len(t, gt.Events(g.Tx("undone"), api.EventTypeRepair), 1)
	assert.Empty(t, g.Search("state=rolled_back"))
	assert.Zero(t, gt.Get[api.Stats](g, "/stats").Conflicts)
}

func TestAnEarlierHalfCommittedLaterIsNotSkipped(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	member, _ := g.Subscribe(stockQuery)
	tail, ready := g.Subscribe("topic=orders")
	g.PrepareAll([]string{"a", "b"})
	g.Commit("b")
	member.Ack(member.Take("b")...)
	assert.EqualValues(t, 1, tail.Take("b")[0].Offset)
	require.NoError(t, tail.Conn.Close())

	g.Commit("a")
	member.Take("a")
	resumed, _ := g.Subscribe("topic=orders&from=2&epoch=" + ready.Epoch)
	resumed.Take("a")
}

func TestADelayedMessageArrivesOnceAndNotEarlyAcrossARestart(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Prepare("late", `"delay":"5s"`)
	g.Prepare("undone", `"delay":"1ms"`)
	g.Rollback("undone")
	g.Publish("prompt")
	g.Publish("clock", `"delay":"2s"`)
	committedAt := g.Commit("late").DecidedAt
	assert.WithinDuration(t, committedAt.Add(5*time.Second), g.Tx("late").Messages[0].DueAt, time.Second)
	tail, _ := g.Subscribe("topic=orders&from=earliest")
	tail.Take("prompt", "clock")
	g.Kill()
	g.Start()

	member, _ := g.Subscribe(stockQuery)
	member.Take("prompt", "clock", "late")
	assert.GreaterOrEqual(t, time.Since(committedAt), 5*time.Second)
	g.Restart()
	g.Publish("marker", `"delay":"1ms"`)
	tail, _ = g.Subscribe("topic=orders&from=earliest")
	tail.Take("prompt", "clock", "late", "marker")
}
