package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

var errLocal = errors.New("out of stock")

func succeed(context.Context, string) error { return nil }

func TestSendDecidesOnlyWhatIsCertain(t *testing.T) {
	_, c := start(t)
	for want, result := range map[api.State]error{
		api.StateCommitted: nil, api.StateRolledBack: client.Abort(errLocal), api.StatePending: errLocal,
	} {
		sent, err := c.Send(t.Context(), order("k"), func(ctx context.Context, txID string) error {
			during, err := c.Transaction(ctx, txID)
			require.NoError(t, err)
			require.Equal(t, api.StatePending, during.State)
			return result
		})
		require.Equal(t, result, err)
		require.Equal(t, want, sent.State)
		stored, err := c.Transaction(t.Context(), sent.TxID)
		require.NoError(t, err)
		require.Equal(t, want, stored.State)
	}
}

func TestSendCommitsAfterItsContextHasEnded(t *testing.T) {
	_, c := start(t)
	ctx, cancel := context.WithCancel(t.Context())
	sent, err := c.Send(ctx, order("k"), func(context.Context, string) error { cancel(); return nil })
	require.NoError(t, err)
	require.Equal(t, api.StateCommitted, sent.State)
}

func TestSendDoesNotRunTheWorkOfADecidedTransaction(t *testing.T) {
	_, c := start(t)
	half := order("k")
	half.TxID = new("attempt-1")
	_, err := c.Send(t.Context(), half, succeed)
	require.NoError(t, err)
	_, err = c.Send(t.Context(), half, func(context.Context, string) error { return errLocal })
	require.Equal(t, api.CodeAlreadyDecided, client.Code(err))
}

func TestSendReportsACommitThatNothingWillHeal(t *testing.T) {
	g, _ := start(t)
	c := connect(t, client.Config{RetryFor: -1}, g.URL)
	_, err := c.Send(t.Context(), order("k"), func(ctx context.Context, txID string) error {
		_, err := c.Resolve(ctx, api.Resolve{TxID: txID, Decision: api.DecisionRollback, Operator: true})
		return err
	})
	require.ErrorIs(t, err, client.ErrUnconfirmed)
	require.Equal(t, api.CodeAlreadyDecided, client.Code(err))

	_, err = c.Send(t.Context(), order("k"), func(context.Context, string) error { g.Kill(); return nil })
	require.ErrorIs(t, err, client.ErrUnconfirmed, "the producer has no check URL")
}

func TestCheckHealsACommitThatCouldNotBeSent(t *testing.T) {
	g, admin := start(t, "--check-after", "10ms", "--check-max", "10000", "--check-interval", "10ms")
	committed := make(chan struct{})
	secret := "whsec_" + strings.Repeat("c2Vj", 8)
	handler, err := client.CheckHandler(secret+"\r\n", func(_ context.Context, check api.CheckRequest) (api.Decision, error) {
		select {
		case <-committed:
			assert.Equal(t, "k", check.Messages[0].Key)
			return api.DecisionCommit, nil
		default:
			return api.DecisionRollback, errLocal
		}
	})
	require.NoError(t, err)
	endpoint := httptest.NewServer(handler)
	defer endpoint.Close()
	_, err = admin.PutProducer(t.Context(), "shop", api.ProducerSettings{CheckURL: endpoint.URL, Secret: secret})
	require.NoError(t, err)

	c := connect(t, client.Config{Producer: "shop", RetryFor: -1}, g.URL)
	sent, err := c.Send(t.Context(), order("k"), func(_ context.Context, txID string) error {
		gatewaytest.Await(g, "/tx/"+txID, func(tx api.Transaction) bool { return tx.Checks > 1 && tx.State == api.StatePending })
		g.Kill()
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, api.StatePending, sent.State)
	close(committed)
	g.Start()
	gatewaytest.Await(g, "/tx/"+sent.TxID, func(tx api.Transaction) bool { return tx.State == api.StateCommitted })

	unsigned, err := http.Post(endpoint.URL, "application/json", strings.NewReader(`{"txId":"a"}`))
	require.NoError(t, err)
	defer unsigned.Body.Close()
	require.Equal(t, http.StatusUnauthorized, unsigned.StatusCode)
	_, err = client.CheckHandler("", nil)
	require.ErrorContains(t, err, "secret")
}

func TestSendPublishesAHalfThatTheGatewayHasLost(t *testing.T) {
	g, c := start(t)
	sent, err := c.Send(t.Context(), order("k"), func(context.Context, string) error {
		g.Data = t.TempDir()
		g.Restart()
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, api.StateCommitted, sent.State)
}

func TestLostRepliesMakeOneTransaction(t *testing.T) {
	g, admin := start(t)
	calls := 0
	c := connect(t, through(func(r *http.Request) (*http.Response, error) {
		response, err := http.DefaultTransport.RoundTrip(r)
		if calls++; err == nil && calls%2 == 1 {
			return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
		}
		return response, err
	}), g.URL)
	_, err := c.Send(t.Context(), order("k"), succeed)
	require.NoError(t, err)
	stats, err := admin.Stats(t.Context())
	require.NoError(t, err)
	require.Equal(t, []int64{4, 1, 1}, []int64{int64(calls), stats.Halves, stats.Commits})
}

func TestSendsRideThroughRestartsAndADeadGateway(t *testing.T) {
	g, admin := start(t)
	dead := gatewaytest.Start(t)
	dead.Kill()
	c := connect(t, client.Config{}, dead.URL, g.URL)
	const senders, each = 32, 30
	var all sync.WaitGroup
	milestones := make(chan struct{}, senders*each)
	for range senders {
		all.Go(func() {
			for range each {
				_, err := c.Send(t.Context(), order("k"), succeed)
				assert.NoError(t, err)
				milestones <- struct{}{}
			}
		})
	}
	for _, end := range []func(){g.Kill, g.Stop} {
		for range 100 {
			next(t, milestones)
		}
		end()
		g.Start()
	}
	all.Wait()
	count := 0
	for tx, err := range admin.Transactions(t.Context(), client.Filter{Topic: "orders"}) {
		require.NoError(t, err)
		require.Equal(t, api.StateCommitted, tx.State)
		count++
	}
	require.Equal(t, senders*each, count)
}

func TestEveryFieldArrivesAndBodiesByteForByte(t *testing.T) {
	g, c := start(t)
	const body = "{ \"a\" :\t[1.10, 1e400, \"<\\u0041é>\"]\r\n}"
	messages := []api.Message{
		{Topic: "orders", Key: "ключ\"", OrderingKey: "o", Tag: "t", Headers: api.Headers{"a": "\n", "b": ""}, Body: []byte("\ufeff" + body + "\n")},
		{Topic: "orders", BodyBase64: []byte{0, 255}},
		{Topic: "orders", BodyBase64: []byte{}, Delay: new("1ms")},
	}
	_, err := c.Publish(t.Context(), api.Half{Messages: messages, CheckAfter: new("1h")})
	require.NoError(t, err)
	var got []api.Message
	err = connect(t, client.Config{}, g.URL+"/").Tail(t.Context(), client.TailOptions{Topic: "orders", From: "earliest"}, func(_ context.Context, e client.Entry) error {
		got = append(got, api.Message{Topic: e.Topic, Key: e.Key, OrderingKey: e.OrderingKey, Tag: e.Tag, Headers: e.Headers, Body: e.Body, BodyBase64: e.BodyBase64})
		if len(got) == len(messages) {
			return io.EOF
		}
		return nil
	})
	require.ErrorIs(t, err, io.EOF)
	messages[0].Body, messages[2].Delay = []byte(body), nil
	require.Equal(t, messages, got)
}

func TestBadMessagesFailAlone(t *testing.T) {
	_, c := start(t)
	large := []byte(`"` + strings.Repeat("x", 3<<20) + `"`)
	cases := []struct {
		code, detail string
		half         api.Half
	}{
		{"", "", api.Half{Topic: "orders", Body: large}},
		{api.CodeInvalidRequest, "body is not one JSON value", api.Half{Topic: "orders", Body: []byte(`1},{"a":2`)}},
		{api.CodeInvalidRequest, "body is not one JSON value", api.Half{Topic: "orders", Body: []byte(`{"a":1,"a":2}`)}},
		{api.CodeInvalidRequest, "messages[0].key is not UTF-8", api.Half{Messages: []api.Message{{Key: "\xff"}}}},
		{api.CodeInvalidRequest, "topic", api.Half{Topic: "no spaces", Body: []byte(`1`)}},
		{api.CodeInvalidRequest, "messages", api.Half{Messages: []api.Message{}}},
		{"", "", api.Half{Topic: "orders", Body: []byte(`[[]]`)}},
		{api.CodeUnknownProducer, "nobody", api.Half{Topic: "orders", Body: []byte(`1`), Producer: new("nobody")}},
		{api.CodeTooLarge, "the request", api.Half{Messages: []api.Message{{Body: large}, {Body: large}, {Body: large}}}},
	}
	var all sync.WaitGroup
	for _, test := range cases {
		for i := range 20 {
			all.Go(func() {
				_, err := c.Publish(t.Context(), order(fmt.Sprint(i)))
				assert.NoError(t, err)
			})
		}
		all.Go(func() {
			_, err := c.Publish(t.Context(), test.half)
			assert.Equal(t, test.code, client.Code(err))
			assert.Contains(t, fmt.Sprint(err), test.detail)
		})
	}
	all.Wait()
}

func TestPollingAnswersOnlyItsOwnProducersHalves(t *testing.T) {
	g, admin := start(t, "--check-after", "1ms")
	_, err := admin.PutProducer(t.Context(), "shop", api.ProducerSettings{})
	require.NoError(t, err)
	c := connect(t, client.Config{Producer: "shop"}, g.URL)
	foreign, err := admin.Half(t.Context(), order("k"))
	require.NoError(t, err)
	own, err := c.Half(t.Context(), order("k"))
	require.NoError(t, err)
	gatewaytest.Await(g, "/tx/"+own.TxID, func(tx api.Transaction) bool { return tx.Overdue })

	commit := func(context.Context, api.CheckRequest) (api.Decision, error) { return api.DecisionCommit, nil }
	_, err = admin.AnswerOverdue(t.Context(), commit)
	require.ErrorContains(t, err, "Config.Producer")
	decided, err := c.AnswerOverdue(t.Context(), commit)
	require.NoError(t, err)
	require.Equal(t, 1, decided)
	require.Equal(t, api.StateCommitted, gatewaytest.Get[api.Transaction](g, "/tx/"+own.TxID).State)
	require.Equal(t, api.StatePending, gatewaytest.Get[api.Transaction](g, "/tx/"+foreign.TxID).State)
}

func TestOperatorCalls(t *testing.T) {
	_, c := start(t)
	ctx := t.Context()
	conflicted := func() string {
		half, err := c.Half(ctx, order("k"))
		require.NoError(t, err)
		_, err = c.Recheck(ctx, half.TxID)
		require.NoError(t, err)
		rechecked, err := c.RecheckProducer(ctx, api.DefaultProducer)
		require.NoError(t, err)
		require.Equal(t, api.WarningNoCheckURL, rechecked.Warning)
		decided, err := c.Resolve(ctx, api.Resolve{TxID: half.TxID, Decision: api.DecisionRollback, Operator: true, Reason: "by hand"})
		require.NoError(t, err)
		require.Equal(t, api.DecidedByOperator, decided.DecidedBy)
		_, err = c.Resolve(ctx, api.Resolve{TxID: half.TxID, Decision: api.DecisionCommit})
		require.Equal(t, api.CodeAlreadyDecided, client.Code(err))
		return half.TxID
	}
	repaired, err := c.Repair(ctx, conflicted())
	require.NoError(t, err)
	require.Equal(t, api.StateCommitted, repaired.State)
	require.NoError(t, c.DismissConflict(ctx, conflicted()))
	first, second := conflicted(), conflicted()
	var open []string
	for tx, err := range c.Transactions(ctx, client.Filter{Conflict: true, PageSize: 1}) {
		require.NoError(t, err)
		open = append(open, tx.TxID)
	}
	require.Equal(t, []string{second, first}, open)
	_, err = c.Transaction(ctx, "../stats")
	require.ErrorContains(t, err, "txId")
}
