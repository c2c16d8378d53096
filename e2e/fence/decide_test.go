//go:build integration

package fence_test

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func testRaces(t *testing.T, db database) {
	s := openShop(t, db, "--check-max=1", "--on-exhausted=rollback")
	require.Empty(t, s.Prepare("unasked", byShop).Warning)
	s.races("")
	require.Equal(t, []string{"quick", "lost-commit", "slow"}, s.awaitLog(3))
	require.Equal(t, api.StatePending, s.Tx("unasked").State)
	s.Do(http.MethodDelete, "/producers/shop", nil).Problem(http.StatusConflict, api.CodeProducerInUse)
}

// races commits quick, lost-commit and slow, each after the prefix, and rolls back the rest.
func (s *shop) races(prefix string) {
	t := s.t
	open := map[string]*sql.Tx{}
	for _, id := range append(gatewaytest.Names(prefix+"aborted", 5), prefix+"slow") {
		s.Prepare(id, byShop)
		open[id] = s.begin(claim(id))
		s.recheck(id)
	}

	// Those open transactions hold up neither a commit nor a rollback.
	s.place(prefix + "quick")
	s.Prepare(prefix+"late", byShop)
	s.Post("/tx/"+prefix+"late/recheck", nil).Expect(http.StatusOK)
	require.Equal(t, api.DecidedByCheck, s.AwaitState(prefix+"late", api.StateRolledBack).DecidedBy)
	_, err := s.db.Exec(claim(prefix + "late"))
	require.Error(t, err, "a transaction that begins after its rollback cannot commit")

	// The producer never learns that its COMMIT took effect, and says nothing more.
	unanswered := s.begin(claim(prefix + "lost-commit"))
	s.Prepare(prefix+"lost-commit", byShop, `"checkAfter":"1ms"`)
	_ = unanswered.Commit()
	s.AwaitState(prefix+"lost-commit", api.StateCommitted)

	// Its connection breaks before the COMMIT arrives.
	s.Prepare(prefix+"cut-off", byShop)
	conn, err := s.db.Conn(t.Context())
	require.NoError(t, err)
	s.exec(conn, "BEGIN")
	s.exec(conn, claim(prefix+"cut-off"))
	s.recheck(prefix + "cut-off")
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // which closes it
	s.AwaitState(prefix+"cut-off", api.StateRolledBack)

	for id, tx := range open {
		waiting := s.Tx(id)
		require.Equal(t, api.StatePending, waiting.State, id)
		require.Zero(t, waiting.Checks, "a slow transaction uses up no checks")
		if id == prefix+"slow" {
			require.NoError(t, tx.Commit())
			s.AwaitState(id, api.StateCommitted)
		} else {
			require.NoError(t, tx.Rollback())
		}
	}
	for _, id := range gatewaytest.Names(prefix+"aborted", 5) {
		s.AwaitState(id, api.StateRolledBack)
	}
	require.Empty(t, s.awaitFence(func(api.Fence) bool { return true }).Error)
}

// No producer sends a recheck here. The schedule's checks come at once, before, during and after the transactions.
func testRandomRaces(t *testing.T, db database) {
	s := openShop(t, db, "--check-after=3ms")
	s.exec(s.db, "CREATE TABLE orders (id varchar(64) NOT NULL)")
	var all sync.WaitGroup
	for worker := range 6 {
		all.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for _, id := range gatewaytest.Names(fmt.Sprint("w", worker), 25) {
				s.Prepare(id, byShop)
				tx, err := s.db.Begin()
				if !assert.NoError(t, err) {
					return
				}
				if _, err = tx.Exec(claim(id)); err == nil {
					_, err = tx.Exec("INSERT INTO orders VALUES ('" + id + "')")
				}
				if err == nil && random.IntN(4) > 0 {
					_ = tx.Commit()
				} else {
					_ = tx.Rollback()
				}
			}
		})
	}
	all.Wait()
	stats := gatewaytest.Await(s.Gateway, "/stats", func(stats api.Stats) bool { return stats.Pending == 0 })
	require.Zero(t, stats.Parked+stats.Conflicts)
	require.ElementsMatch(t, s.column("SELECT id FROM orders"), s.awaitLog(0))
	require.NotZero(t, stats.Rollbacks)
}

func testOperator(t *testing.T, db database) {
	s := openShop(t, db)
	s.Prepare("open", byShop)
	s.Prepare("unbegun", byShop)
	tx := s.begin(claim("open"))
	for _, id := range []string{"open", "unbegun"} {
		s.Put("/tx/"+id, api.Verdict{Decision: api.DecisionRollback, Operator: true})
	}
	require.False(t, s.AwaitChecks("unbegun", 1).Conflict)
	_, err := s.db.Exec(claim("unbegun"))
	require.Error(t, err, "the operator's rollback holds in the database too")

	require.NoError(t, tx.Commit())
	gatewaytest.Await(s.Gateway, "/tx/open", func(tx api.Transaction) bool { return tx.Conflict })
	stdout, _, exit := s.tool("reconcile", "--producer=shop")
	require.Equal(t, 1, exit)
	require.Regexp(t, `^opposite +\S+ +open\n$`, stdout)

	s.Prepare("odd", byShop)
	s.exec(s.db, "INSERT INTO halfway_fence (tx_id, outcome) VALUES ('odd', 'done')")
	s.recheck("odd")
	require.Contains(t, gatewaytest.Events(s.AwaitState("odd", api.StateParked), api.EventTypeCheck)[0].Reason, "neither")
}

func testOldTable(t *testing.T, db database) {
	s := newShop(t, db, "--fence", "shop="+db.url)
	s.exec(s.db, "CREATE TABLE halfway_fence (tx_id varchar(160) NOT NULL PRIMARY KEY, outcome varchar(8) NOT NULL)")
	s.exec(s.db, claim("old"))
	s.Start()
	for _, id := range []string{"old", "aborted"} { // perhaps before the table has been migrated
		s.Prepare(id, byShop)
		s.recheck(id)
	}
	s.AwaitState("old", api.StateCommitted)
	s.AwaitState("aborted", api.StateRolledBack)
}

func testNamespace(t *testing.T, db database) {
	s := newShop(t, db, "--admin-token", gatewaytest.RootToken)
	s.Token, s.Env = gatewaytest.RootToken, []string{"HALFWAY_FENCE=team/shop=" + db.url + " shop=" + db.url + "&table_prefix=other"}
	s.Start()
	s.eventually("a warning", func() bool { return strings.Contains(s.Log(), "namespace that does not exist") })
	root := s.Gateway
	s.Gateway = root.Holding(gatewaytest.As[api.Namespace](root.Do(http.MethodPut, "/namespaces/team", nil)).Token)
	s.awaitTable()
	s.place("a")
	s.exec(s.db, carry("b"))
	require.Equal(t, []string{"a", "b"}, s.awaitLog(2))
	require.Empty(t, root.Search(""))
	require.Contains(t, gatewaytest.Await(root, "/producers/shop", func(p api.Producer) bool { return !p.Failing }).Fence.Database, "table_prefix=other")

	// Whoever got the name next would get the table too, with the messages in its rows.
	require.Contains(t, root.Do(http.MethodDelete, "/namespaces/team", nil).Problem(http.StatusBadRequest, api.CodeInvalidRequest).Detail, "--fence team/shop")
	s.place("c")
	root.Env = nil
	root.Restart()
	root.Delete("/namespaces/team")
}

func testTakeover(t *testing.T, db database, store string) {
	var pair [2]*shop
	for i := range pair {
		pair[i] = newShop(t, db, "--fence", fmt.Sprintf("shop=%s&application_name=gateway%d", db.url, i), "--lease=3s")
		pair[i].Postgres = store
		pair[i].Start()
		pair[i].eventually("an owner", func() bool { return pair[i].Do(http.MethodGet, "/producers/shop", nil).Status == http.StatusOK })
	}
	first, second := pair[0], pair[1]
	first.awaitTable()
	second.races("before-")
	require.Equal(t, []string{"gateway0"}, first.column(
		"SELECT DISTINCT application_name FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'gateway%'"), "only the owner runs it")

	first.Prepare("open", byShop, keyed("k"))
	open := first.begin(claim("open"))
	first.recheck("open")
	first.Kill()
	require.NoError(t, open.Commit())
	second.exec(second.db, carry("carried", keyed("k")))
	second.eventually("a takeover", func() bool {
		return second.Post("/half", gatewaytest.Half("next", byShop, keyed("k"))).Status < http.StatusBadRequest
	})
	second.exec(second.db, claim("next"))
	second.recheck("next")
	second.recheck("open")
	require.Equal(t, []string{"open", "carried", "next"}, second.awaitLog(6)[3:])
	second.races("after-")
}
