//go:build integration

package fence_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
	"github.com/halfway/halfway/e2e/harness/testtools"
)

// await waits until a query has a row.
func (s *shop) await(query string) {
	s.t.Helper()
	require.Eventually(s.t, func() bool { return len(s.column(query)) > 0 }, gatewaytest.Patience, 10*time.Millisecond, query)
}

// cancelling makes a source whose driver answers the end of a context as libpq and JDBC
// do, with a cancel request. A COMMIT that waits for the standby then reports success.
func cancelling(t *testing.T, url string) string {
	config, err := pgx.ParseConfig(url)
	require.NoError(t, err)
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: time.Minute}
	}
	return stdlib.RegisterConnConfig(config)
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx
}

// A commit that stops waiting for the synchronous standby is visible, and a failover loses it.
func TestNothingGoesOutAheadOfTheSynchronousStandby(t *testing.T) {
	primary := pgtest.Start(t, "synchronous_standby_names=standby")
	standby := primary.Standby()
	options := fence.Options{CheckWait: 300 * time.Millisecond}
	plain := database{fence.Postgres, "pgx", func(t *testing.T) string { return primary.NewDatabase(t) }}
	dropping := openShop(t, plain, options)
	cancelled := openShop(t, database{fence.Postgres, "pgx", func(t *testing.T) string { return cancelling(t, primary.NewDatabase(t)) }}, options)
	relaying := openShop(t, plain, options)
	standby.Stop()

	for _, s := range []*shop{dropping, cancelled} {
		sent, err := s.Send(briefly(t), order("a"), insert("a"))
		require.ErrorIs(t, err, fence.ErrOutcomeUnknown)
		s.await("SELECT id FROM orders")
		outcome, err := s.Outcome(t.Context(), sent.TxID)
		require.Error(t, err)
		require.Equal(t, api.DecisionUnknown, outcome)
		_, err = s.Check(t.Context(), api.CheckRequest{TxID: sent.TxID, Producer: "shop", CreatedAt: time.Now()})
		require.Error(t, err)
		require.Equal(t, api.StatePending, s.latest("a", func(api.Transaction) bool { return true }).State)
	}
	recipe := readRecipe(t, fence.Postgres)
	outcome, _ := run(briefly(t), dropping.connect(), recipe.Check, dropping.latest("a", func(api.Transaction) bool { return true }).TxID)
	require.Equal(t, api.DecisionUnknown, outcome, "by the documented check")
	_, err := cancelled.Once(briefly(t), "inventory", api.Delivery{ID: "a:0", Topic: "orders"}, func(context.Context, *sql.Tx, api.Delivery) error { return nil })
	require.Error(t, err, "the message must not be acknowledged")

	_, _ = relaying.db.ExecContext(briefly(t), "INSERT INTO halfway_fence (tx_id, outcome, half) VALUES ('carried', 'commit', $1)", orderedHalf("carried"))
	relaying.await("SELECT tx_id FROM halfway_fence WHERE tx_id = 'carried'")
	relaying.await("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'SyncRep' AND query ILIKE 'commit'")
	require.Empty(t, gatewaytest.Get[api.TransactionList](relaying.gateway, "/tx").Items)

	standby.Start()
	relaying.latest("carried", committed)
	for _, s := range []*shop{dropping, cancelled} {
		s.answerChecks(s.Check)
		s.gateway.Post("/producers/shop/recheck", nil).Expect(http.StatusOK)
		s.wantBoth("a")
	}
}

func TestACrashLosesNothingThatWasToldThoughCommitsAreAsynchronous(t *testing.T) {
	server := pgtest.Start(t, "synchronous_commit=off", "wal_writer_delay=10s")
	db := database{fence.Postgres, "pgx", func(t *testing.T) string { return server.NewDatabase(t) }}
	s := openShop(t, db, fence.Options{CheckWait: time.Minute})
	s.Close()
	s.db.SetMaxIdleConns(0)
	s.exec("CHECKPOINT")
	crash := func() {
		server.Crash()
		server.Start()
	}

	s.place("sent")
	crash()
	s.wantBoth("sent")

	_, err := s.Outcome(t.Context(), "late")
	require.NoError(t, err)
	crash()
	require.Equal(t, []string{"late"}, s.column("SELECT tx_id FROM halfway_fence WHERE outcome = 'rollback'"))

	_, err = s.Once(t.Context(), "inventory", api.Delivery{ID: "a:0", Topic: "orders", Key: "handled"}, record)
	require.NoError(t, err)
	crash()
	require.Contains(t, s.orders(), "handled")
}

// PostgreSQL answers the COMMIT of an aborted transaction with no error, and node-postgres passes that on.
func testRecipeOnNodePostgres(t *testing.T, url string) {
	s, recipe := newShop(t, database{fence.Postgres, "pgx", func(*testing.T) string { return url }}), readRecipe(t, fence.Postgres)
	s.exec(recipe.Table, "CREATE TABLE used_coupons (code text PRIMARY KEY)")
	statements, err := json.Marshal(recipe)
	require.NoError(t, err)
	testtools.Run(t, "testdata", []string{"NODE_PATH=" + testtools.Path(t, testtools.NodePostgres)}, "node", "producer.cjs", url, s.gateway.URL, string(statements))
	s.Fence = s.open(fence.Options{})
	s.wantBoth("kept")
	s.latest("aborted", rolledBack)
}
