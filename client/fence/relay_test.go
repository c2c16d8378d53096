package fence_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

var outage = fence.Options{Outage: true, Patience: 200 * time.Millisecond, CheckWait: time.Minute}

func testOutage(t *testing.T, db database) {
	s := openShop(t, db, outage)
	instances := []*fence.Fence{s.Fence, s.open(outage), s.open(outage)}
	s.gateway.Kill()
	var ids, messageIDs []string
	for n := range 60 {
		if n == 40 {
			_, err := s.Send(t.Context(), order("aborted"), insertThen("aborted", func() error { return errLocal }))
			require.ErrorIs(t, err, errLocal)
			s.awaitCarried(n)
			s.gateway.Start()
		}
		id := fmt.Sprint(n)
		half := order(id)
		half.OrderingKey = "customer"
		sent, err := instances[n%len(instances)].Send(t.Context(), half, insert(id))
		require.NoError(t, err)
		ids, messageIDs = append(ids, id), append(messageIDs, sent.TxID+":0")
	}
	s.wantBoth(ids...)
	for n, message := range s.messages() {
		require.Equal(t, messageIDs[n], message.ID, "in order, under the txId that Send returned")
		require.Equal(t, string(order("").Body), string(message.Body))
	}
	require.GreaterOrEqual(t, len(s.column("SELECT tx_id FROM halfway_fence WHERE half IS NOT NULL")), 40, "a half stays until its row is purged")
}

func testOutageOrder(t *testing.T, db database) {
	s := openShop(t, db, outage)
	s.gateway.Kill()
	s.Close() // so that one page of a later relay holds every row
	sendWith := func(id string, work fence.Work) error {
		half := order(id)
		half.OrderingKey = "customer"
		_, err := s.Send(t.Context(), half, work)
		return err
	}
	send := func(id string) error { return sendWith(id, insert(id)) }
	if db.dialect == fence.SQLite { // which runs one transaction at a time
		require.NoError(t, errors.Join(send("first"), send("second")))
	} else { // the transaction that begins first is held up, as by a lock, and commits second
		require.NoError(t, sendWith("second", insertThen("second", func() error { return send("first") })))
	}
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 10 {
				assert.NoError(t, send("later"), "keeping the order must not make transactions fail each other")
			}
		})
	}
	all.Wait()
	s.gateway.Start()
	s.open(outage)
	require.Equal(t, []string{"first", "second", "later"}, slices.Compact(keysOf(s.messages())))
}

func testOutageText(t *testing.T, db database) {
	s := openShop(t, db, outage)
	s.gateway.Kill()
	half := api.Half{Topic: "orders", Key: "注文\x00🎁", Body: []byte(`{ "é🎁": "\u0000\\'?" }`)}
	_, err := s.Send(t.Context(), half, insert("a"))
	require.NoError(t, err)
	s.gateway.Start()
	messages := s.messages()
	require.Len(t, messages, 1)
	require.Equal(t, half.Key, messages[0].Key)
	require.Equal(t, string(half.Body), string(messages[0].Body))
}

func testOutageBehindProxy(t *testing.T, db database) {
	s := openShop(t, db, outage)
	s.aroundCall.Store(new(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusNotFound, Body: io.NopCloser(strings.NewReader("404 page not found"))}, nil
	}))
	require.False(t, s.place("a").Confirmed)
	s.aroundCall.Store(nil)
	s.wantBoth("a")
}

// No check comes for a half that the gateway does not have, so nothing may be left to one.
func testLostHalf(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{})
	s.beforeExec.Store(new(func(query string) error {
		if strings.HasPrefix(query, "UPDATE") {
			return io.ErrUnexpectedEOF
		}
		return nil
	}))
	sendAcrossRestore := func(id string, then func()) (fence.Sent, error) {
		return s.Send(t.Context(), order(id), insertThen(id, func() error {
			s.gateway.Data = t.TempDir()
			s.gateway.Restart()
			then()
			return nil
		}))
	}
	sent, err := sendAcrossRestore("a", func() { s.register(api.ProducerSettings{}) })
	require.NoError(t, err)
	s.wantBoth("a")
	require.True(t, sent.Confirmed)

	_, err = sendAcrossRestore("b", func() {})
	require.ErrorIs(t, err, client.ErrUnconfirmed, "its producer is gone too")
}

// loseReplies lets halves arrive but loses their answers, and lets nothing else through.
func (s *shop) loseReplies(after func()) {
	s.aroundCall.Store(new(func(r *http.Request) (*http.Response, error) {
		if r.URL.Path == "/half" {
			if response, err := http.DefaultTransport.RoundTrip(r.WithContext(context.WithoutCancel(r.Context()))); err == nil {
				response.Body.Close()
			}
			after()
		}
		return nil, io.ErrUnexpectedEOF
	}))
}

func testLostHalfReply(t *testing.T, db database) {
	t.Run("the relay commits the half", func(t *testing.T) {
		s := openShop(t, db, outage)
		s.loseReplies(func() {})
		require.False(t, s.place("a").Confirmed)
		s.aroundCall.Store(nil)
		s.wantBoth("a")
	})
	t.Run("a check finds the row that carries", func(t *testing.T) {
		s := openShop(t, db, outage)
		gate := s.holdChecks(s.Check)
		s.loseReplies(func() {})
		gate.Lock()
		s.place("a")
		gate.Unlock()
		require.Equal(t, api.DecidedByCheck, s.latest("a", committed).DecidedBy)
		s.aroundCall.Store(nil)
		s.wantBoth("a")
	})
	t.Run("a check comes before the row", func(t *testing.T) {
		s := openShop(t, db, outage)
		gate := s.holdChecks(s.Check)
		var first api.Transaction
		s.loseReplies(func() {
			if first.TxID == "" {
				first = s.latest("a", rolledBack)
				gate.Lock()
			}
		})
		require.NotEqual(t, s.place("a").TxID, first.TxID)
		gate.Unlock()
		s.aroundCall.Store(nil)
		s.wantBoth("a")
	})
	t.Run("an operator rolls the half back", func(t *testing.T) {
		s := openShop(t, db, outage)
		s.loseReplies(func() {})
		sent := s.place("a")
		s.gateway.Do(http.MethodPut, "/tx/"+sent.TxID, "rollback").Expect(http.StatusOK)
		s.aroundCall.Store(nil)
		s.latest("a", func(tx api.Transaction) bool { return tx.Conflict })
		s.awaitCarried(0)
		s.gateway.Do(http.MethodPost, "/tx/"+sent.TxID+"/repair", nil).Expect(http.StatusOK)
		s.wantBoth("a")
	})
}

func testUnsentCommit(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{Patience: 50 * time.Millisecond})
	ctx, cancel := context.WithCancel(t.Context())
	s.aroundCall.Store(new(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPut {
			cancel()
			return nil, io.ErrUnexpectedEOF
		}
		return http.DefaultTransport.RoundTrip(r)
	}))
	sent, err := s.Send(ctx, order("a"), insert("a"))
	require.NoError(t, err)
	require.False(t, sent.Confirmed)
	s.aroundCall.Store(nil)
	s.wantBoth("a")

	_, err = s.Send(t.Context(), order("b"), insertThen("b", func() error {
		s.gateway.Data = t.TempDir() // as if restored from before the half
		s.gateway.Restart()
		s.register(api.ProducerSettings{})
		return nil
	}))
	require.NoError(t, err)
	require.Equal(t, []string{"b"}, keysOf(s.messages()))

	s.gateway.Kill()
	ctx, cancel = context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = s.Send(ctx, order("c"), insert("c"))
	require.Error(t, err, "outage mode is off")
	require.ElementsMatch(t, []string{"a", "b"}, s.orders())
}

func testRefusedRow(t *testing.T, db database) {
	s := openShop(t, db, outage)
	_, err := s.db.Exec(`INSERT INTO halfway_fence (tx_id, outcome, half) VALUES
		('damaged', 'commit', '{'), ('refused', 'commit', '{"producer":"gone","topic":"orders","body":1}'),
		('fine', 'commit', '{"topic":"orders","key":"fine","body":1}')`)
	require.NoError(t, err)
	s.latest("fine", committed)
	s.awaitCarried(2)
	require.Eventually(t, func() bool { return len(s.column("SELECT tx_id FROM halfway_fence WHERE refusal IS NOT NULL")) == 2 }, gatewaytest.Patience, 10*time.Millisecond)
	require.ElementsMatch(t, []string{"damaged", "refused"}, s.column("SELECT tx_id FROM halfway_fence WHERE refusal IS NOT NULL"))
	require.Contains(t, s.column("SELECT refusal FROM halfway_fence WHERE tx_id = 'refused'")[0], "gone")
}

func TestOutageModeAcceptsExactlyWhatTheGatewayWould(t *testing.T) {
	up, down := openShop(t, sqlite, fence.Options{}), openShop(t, sqlite, outage)
	down.gateway.Kill()
	headers := func(count, size int) api.Headers {
		headers := api.Headers{}
		for n := range count {
			headers[fmt.Sprintf("%04d", n)] = strings.Repeat("v", size-4)
		}
		return headers
	}
	var changes []func(*api.Half)
	for over := range 2 {
		changes = append(changes,
			func(h *api.Half) { h.Topic = strings.Repeat("t", 128+over) },
			func(h *api.Half) { h.Key = strings.Repeat("k", api.MaxKeyBytes+over) },
			func(h *api.Half) { h.OrderingKey = strings.Repeat("k", api.MaxKeyBytes+over) },
			func(h *api.Half) { h.Tag = strings.Repeat("t", api.MaxTagBytes+over) },
			func(h *api.Half) { h.Headers = headers(api.MaxHeaders+over, 4) },
			func(h *api.Half) { h.Headers = headers(1, api.MaxHeaderBytes+over) },
			func(h *api.Half) { h.Delay = new(fmt.Sprintf("%dh%dms", int(api.MaxDelay.Hours()), over)) },
			func(h *api.Half) { h.CheckAfter = new(fmt.Sprintf("%ds", -over)) },
			func(h *api.Half) { h.Body, h.BodyBase64 = nil, make([]byte, api.MaxBodyBytes+over) },
			func(h *api.Half) { h.Body, h.BodyBase64 = []byte("null"), [][]byte{{}, nil}[over] },
			func(h *api.Half) {
				h.Body = []byte(strings.Repeat("[", api.MaxNesting+over) + strings.Repeat("]", api.MaxNesting+over))
			},
			func(h *api.Half) {
				*h = api.Half{}
				for range api.MaxMessages + over {
					h.Messages = append(h.Messages, api.Message{Topic: "orders", Body: []byte("1")})
				}
			},
		)
	}
	accepted := len(changes) / 2
	changes = append(changes,
		func(h *api.Half) { h.BodyBase64 = []byte{1} },
		func(h *api.Half) { h.Messages = []api.Message{{Topic: "orders", Body: []byte("1")}} },
		func(h *api.Half) { *h = api.Half{Messages: []api.Message{}} },
		func(h *api.Half) { h.TxID = new("mine") },
	)
	for n, change := range changes {
		half := order("a")
		change(&half)
		_, want := up.Send(t.Context(), half, insert("a"))
		_, got := down.Send(t.Context(), half, insert("a"))
		require.Equal(t, client.Code(want), client.Code(got), "change %d: %v", n, errors.Join(want, got))
	}
	require.Len(t, down.orders(), accepted)
	down.gateway.Start()
	down.awaitCarried(0)
}
