package fence_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
)

// holdChecks answers checks only while the returned lock is free, so that a test picks their moment.
func (s *shop) holdChecks(checker client.Checker) *sync.RWMutex {
	gate := new(sync.RWMutex)
	s.answerChecks(func(ctx context.Context, check api.CheckRequest) (api.Decision, error) {
		gate.RLock()
		defer gate.RUnlock()
		return checker(ctx, check)
	})
	return gate
}

// outlastCheck is an order whose transaction stays open until a check has been answered.
func (s *shop) outlastCheck(gate *sync.RWMutex, id string, result error) fence.Work {
	gate.Lock()
	return insertThen(id, func() error {
		gate.Unlock()
		s.latest(id, func(tx api.Transaction) bool { return tx.Checks > 1 || rolledBack(tx) })
		return result
	})
}

func testSlowTransaction(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{})
	gate := s.holdChecks(s.open(fence.Options{CheckWait: 100 * time.Millisecond}).Check)
	sent, err := s.Send(t.Context(), order("kept"), s.outlastCheck(gate, "kept", nil))
	require.NoError(t, err)
	require.True(t, sent.Confirmed)
	_, err = s.Send(t.Context(), order("aborted"), s.outlastCheck(gate, "aborted", errLocal))
	require.ErrorIs(t, err, errLocal)
	s.wantBoth("kept")
}

// The same steps as testSlowTransaction, with the handler that everyone writes first.
func testNaiveHandler(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{})
	gate := s.holdChecks(func(context.Context, api.CheckRequest) (api.Decision, error) {
		if len(s.orders()) == 0 {
			return api.DecisionRollback, nil
		}
		return api.DecisionCommit, nil
	})
	_, err := s.Send(t.Context(), order("lost"), s.outlastCheck(gate, "lost", nil))
	require.ErrorIs(t, err, client.ErrUnconfirmed)
	require.Equal(t, []string{"lost"}, s.orders())
	require.Empty(t, s.messages())
}

func testCheckWaits(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{CheckWait: time.Minute})
	for want, result := range map[api.Decision]error{api.DecisionCommit: nil, api.DecisionRollback: errLocal} {
		id, answer := string(want), make(chan api.Decision)
		_, err := s.Send(t.Context(), order(id), insertThen(id, func() error {
			txID := s.latest(id, func(api.Transaction) bool { return true }).TxID
			go func() {
				decision, err := s.Outcome(t.Context(), txID)
				assert.NoError(t, err)
				answer <- decision
			}()
			// By the time that this one gives up, the other is waiting too.
			impatient, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			decision, err := s.Outcome(impatient, txID)
			require.Error(t, err)
			require.Equal(t, api.DecisionUnknown, decision)
			return result
		}))
		require.ErrorIs(t, err, result)
		require.Equal(t, want, <-answer)
	}
	s.wantBoth("commit")
}

func testLateStart(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{CheckWait: time.Minute})
	gate := s.holdChecks(s.Check)
	// delayHalves lets a check roll back the next few halves before their answers, "pending", arrive.
	delayHalves := func(id string, count int) {
		gate.Lock()
		s.aroundCall.Store(new(func(r *http.Request) (*http.Response, error) {
			response, err := http.DefaultTransport.RoundTrip(r)
			if r.URL.Path == "/half" && count > 0 {
				count--
				gate.Unlock()
				s.latest(id, rolledBack)
				gate.Lock()
			}
			return response, err
		}))
	}
	delayHalves("retried", 1)
	s.place("retried")
	gate.Unlock()

	delayHalves("never", 3)
	_, err := s.Send(t.Context(), order("never"), func(context.Context, *sql.Tx) error { return errLocal })
	gate.Unlock()
	require.ErrorContains(t, err, "fence row")
	s.wantBoth("retried")
}

func testFailedCommit(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{CheckWait: time.Minute})
	s.aroundCommit.Store(new(func(tx driver.Tx) error { return errors.Join(tx.Commit(), io.ErrUnexpectedEOF) }))
	require.True(t, s.place("reply-lost").Confirmed)

	s.aroundCommit.Store(new(func(tx driver.Tx) error { return errors.Join(tx.Rollback(), io.ErrUnexpectedEOF) }))
	_, err := s.Send(t.Context(), order("request-lost"), insert("request-lost"))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.NotErrorIs(t, err, fence.ErrOutcomeUnknown)
	s.wantBoth("reply-lost")

	// The reply is lost, and the database does not answer the fence in time either.
	s.aroundCommit.Store(new(func(tx driver.Tx) error { return errors.Join(tx.Commit(), io.ErrUnexpectedEOF) }))
	sent, err := s.open(fence.Options{CheckWait: time.Nanosecond}).Send(t.Context(), order("in-doubt"), insert("in-doubt"))
	require.ErrorIs(t, err, fence.ErrOutcomeUnknown)
	s.latest("in-doubt", func(tx api.Transaction) bool { return tx.State == api.StatePending })
	s.answerChecks(s.Check)
	s.gateway.Do(http.MethodPost, "/tx/"+sent.TxID+"/recheck", nil).Expect(http.StatusOK)
	s.wantBoth("reply-lost", "in-doubt")
}

func testRaces(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{})
	s.answerChecks(s.Check)
	var all sync.WaitGroup
	var succeeded, doubtful sync.Map
	for worker := range 4 {
		all.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for n := range 25 {
				id, fails := fmt.Sprint(worker, "-", n), random.IntN(4) == 0
				ctx, cancel := context.WithCancel(t.Context())
				if random.IntN(4) == 0 {
					time.AfterFunc(time.Duration(random.IntN(5000))*time.Microsecond, cancel)
				}
				_, err := s.Send(ctx, order(id), insertThen(id, func() error {
					if fails {
						return errLocal
					}
					return nil
				}))
				cancel()
				succeeded.Store(id, err == nil)
				doubtful.Store(id, errors.Is(err, fence.ErrOutcomeUnknown))
			}
		})
	}
	all.Wait()
	orders := s.orders()
	s.wantBoth(orders...)
	for id, success := range succeeded.Range {
		if doubt, _ := doubtful.Load(id); doubt == true {
			continue
		} else if success == true {
			require.Contains(t, orders, id)
		} else {
			require.NotContains(t, orders, id)
		}
	}
}

func testCase(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{CheckWait: time.Minute})
	_, err := s.db.Exec("INSERT INTO halfway_fence (tx_id, outcome) VALUES ('abc', 'commit')")
	require.NoError(t, err)
	for id, want := range map[string]api.Decision{"abc": api.DecisionCommit, "ABC": api.DecisionRollback} {
		decision, err := s.Check(t.Context(), api.CheckRequest{TxID: id, Producer: "shop"})
		require.NoError(t, err)
		require.Equal(t, want, decision)
	}
	decision, err := s.Check(t.Context(), api.CheckRequest{TxID: "theirs", Producer: "another"})
	require.ErrorContains(t, err, "another")
	require.Equal(t, api.DecisionUnknown, decision)
}

func testDeadline(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{Deadline: 200 * time.Millisecond})
	s.answerChecks(s.Check)
	_, err := s.Send(t.Context(), order("slow"), func(ctx context.Context, tx *sql.Tx) error {
		_ = insert("slow")(ctx, tx)
		<-ctx.Done()
		return nil
	})
	require.Error(t, err)
	require.Panics(t, func() {
		_, _ = s.open(fence.Options{}).Send(t.Context(), api.Half{Topic: "orders", Body: []byte("1"), CheckAfter: new("1s")}, insertThen("panics", func() error { panic("bug") }))
	})
	s.wantBoth()
}

func testConflict(t *testing.T, db database) {
	s := openShop(t, db, fence.Options{})
	sent, err := s.Send(t.Context(), order("a"), insertThen("a", func() error {
		txID := s.latest("a", func(api.Transaction) bool { return true }).TxID
		_, err := s.client.Resolve(t.Context(), api.Resolve{TxID: txID, Decision: api.DecisionRollback, Operator: true})
		return err
	}))
	require.ErrorIs(t, err, client.ErrUnconfirmed)
	_, err = s.client.Repair(t.Context(), sent.TxID)
	require.NoError(t, err)
	s.wantBoth("a")
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	c, err := client.New(client.Config{URLs: []string{"http://unused.invalid"}})
	require.NoError(t, err)
	for want, test := range map[string]struct {
		source  string
		dialect fence.Dialect
		options fence.Options
	}{
		"busy timeout":    {filepath.Join(t.TempDir(), "a.db"), fence.SQLite, fence.Options{}},
		"SetMaxOpenConns": {":memory:?_pragma=busy_timeout(1)", fence.SQLite, fence.Options{}},
		"dialect":         {sqlite.create(t), "oracle", fence.Options{}},
		"TablePrefix":     {sqlite.create(t), fence.SQLite, fence.Options{TablePrefix: "a; DROP"}},
		"CREATE TABLE":    {sqlite.create(t) + "&_pragma=query_only(1)", fence.SQLite, fence.Options{}},
	} {
		db, err := sql.Open("sqlite", test.source)
		require.NoError(t, err)
		_, err = fence.Open(t.Context(), db, test.dialect, c, test.options)
		require.ErrorContains(t, err, want)
		require.NoError(t, db.Close())
	}
}
