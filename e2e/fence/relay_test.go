//go:build integration

package fence_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// carryAll commits a row for each id, in that order.
func (s *shop) carryAll(ids []string, more ...string) {
	rows := make([]string, len(ids))
	for i, id := range ids {
		rows[i] = fmt.Sprintf("('%s', 'commit', '%s')", id, gatewaytest.Half(id, more...))
	}
	s.exec(s.db, "INSERT INTO halfway_fence (tx_id, outcome, half) VALUES "+strings.Join(rows, ","))
}

// placeOrCarry is the documented recipe in full.
func (s *shop) placeOrCarry(id string, more ...string) {
	if answer := s.Post("/half", gatewaytest.Half(id, append(more, byShop)...)); answer.Status == http.StatusCreated {
		s.exec(s.db, claim(id))
	} else {
		answer.Problem(http.StatusServiceUnavailable, api.CodeUnavailable)
		s.exec(s.db, carry(id, more...))
	}
	s.recheck(id)
}

func testOutage(t *testing.T, db database) {
	s := openShop(t, db)
	s.Prepare("undecided", byShop, keyed("k"))
	s.exec(s.db, claim("undecided"))
	s.Prepare("answer-lost", byShop, keyed("k"))
	s.Kill()
	s.exec(s.db, carry("answer-lost", keyed("k")))
	slow := s.begin(carry("commits-last"))
	backlog := gatewaytest.Names("backlog", 1200)
	s.carryAll(backlog, keyed("k"))
	s.exec(s.db, carryText("large", `{"topic":"large","body":{ "text": "`+strings.Repeat("é", 300_000)+`" }}`))

	s.Start()
	s.placeOrCarry("before-catching-up", keyed("k"))
	s.recheck("undecided")
	want := slices.Concat([]string{"undecided", "answer-lost"}, backlog, []string{"before-catching-up"})
	// With the gateway up, one instance of the service may still fail to reach it.
	for n := range 10 {
		unlucky, next := fmt.Sprint("unlucky-", n), fmt.Sprint("next-", n)
		s.exec(s.db, carry(unlucky, keyed("k")))
		s.placeOrCarry(next, keyed("k"))
		want = append(want, unlucky, next)
	}
	require.Equal(t, want, s.awaitLog(len(want)))
	require.NoError(t, slow.Commit())
	require.Equal(t, append(want, "commits-last"), s.awaitLog(len(want)+1))
	require.Equal(t, `{ "text": "`+strings.Repeat("é", 300_000)+`" }`, string(s.Browse("large")[0].Body))
	s.eventually("rows keep their halves", func() bool {
		return len(s.column("SELECT tx_id FROM halfway_fence WHERE half IS NOT NULL AND settled_at = 0")) == 0
	})
}

func testRefusedRows(t *testing.T, db database) {
	s := openShop(t, db)
	s.Publish("taken")
	s.Kill()
	for _, statement := range []string{
		carryText("typo", `{"topic":"orders","orderingKey":"a","bdy":1}`), carry("behind-typo", keyed("a")),
		carry("taken", keyed("b")), carry("behind-taken", keyed("b")),
		carryText("torn", `{"topic":`), carry("stranger", `"producer":"default"`), carry("no spaces"),
		strings.Replace(carry("misspelt"), "'commit'", "'comit'", 1), strings.Replace(carry("undone"), "'commit'", "'rollback'", 1),
		carry("fine", keyed("c")),
	} {
		s.exec(s.db, statement)
	}
	s.Start()
	reasons := map[string]string{}
	for _, refusal := range s.awaitFence(func(f api.Fence) bool { return f.Refused == 8 }).Refusals {
		reasons[refusal.TxID] = refusal.Reason
	}
	for id, want := range map[string]string{
		"typo": "bdy", "behind-typo": `behind the row "typo"`, "taken": "tx_id_taken", "behind-taken": `behind the row "taken"`,
		"torn": "not JSON", "stranger": `producer "shop"`, "no spaces": "tx_id", "misspelt": "neither 'commit' nor",
	} {
		require.Contains(t, reasons[id], want)
	}
	require.Contains(t, s.column("SELECT refusal FROM halfway_fence WHERE tx_id = 'typo'")[0], "bdy")
	for _, args := range [][]string{{"reconcile", "--producer=shop"}, {"reconcile", "--producer=shop", "--database", db.url}} {
		_, stderr, exit := s.tool(args...)
		require.Contains(t, stderr, "differ: refused 8 (")
		require.Equal(t, 1, exit)
	}
	require.Contains(t, s.wantHalfRefused("new", keyed("a")), "cannot be published")
	s.exec(s.db, carry("new", keyed("a")))
	s.place("other-key", keyed("c"))
	require.Equal(t, []string{"taken", "fine", "other-key"}, s.awaitLog(3))

	s.exec(s.db, `UPDATE halfway_fence SET half = '{"topic":"orders","orderingKey":"a","body":1}' WHERE tx_id = 'typo'`)
	s.exec(s.db, "DELETE FROM halfway_fence WHERE tx_id IN ('taken', 'torn', 'stranger', 'no spaces', 'misspelt')")
	require.Equal(t, []string{"typo", "behind-typo", "behind-taken", "new"}, s.awaitLog(7)[3:])
	s.awaitFence(func(f api.Fence) bool { return f.Refused+f.Carried == 0 })
	_, stderr, exit := s.tool("reconcile", "--producer=shop")
	require.Contains(t, stderr, "agree")
	require.Zero(t, exit)
}

// The relay reads a page ahead, so a refusal must also hold back rows that it has already read.
func testRefusedRowInABacklog(t *testing.T, db database) {
	s := openShop(t, db)
	s.Kill()
	before, behind, after := gatewaytest.Names("before", 1500), gatewaytest.Names("behind", 1200), gatewaytest.Names("after", 1000)
	s.carryAll(before, keyed("b"))
	s.exec(s.db, carryText("typo", `{"topic":"orders","orderingKey":"a","bdy":1}`))
	s.carryAll(behind, keyed("a"))
	s.carryAll(after, keyed("b"))
	s.Start()
	want := slices.Concat(before, after)
	require.Equal(t, want, s.awaitLog(len(want)))

	s.exec(s.db, `UPDATE halfway_fence SET half = '{"topic":"orders","orderingKey":"a","body":1}' WHERE tx_id = 'typo'`)
	want = slices.Concat(want, []string{"typo"}, behind)
	require.Equal(t, want, s.awaitLog(len(want)))
}

// runBeside starts "gateway fence", and returns what ends it.
func (s *shop) runBeside(token string) (kill func()) {
	command := exec.CommandContext(s.t.Context(), gatewaytest.Binary(s.t), "fence", "--url", s.URL, "--token", token, "--database", s.url)
	require.NoError(s.t, command.Start())
	s.t.Cleanup(func() { _ = command.Wait() })
	return func() { _ = command.Process.Kill() }
}

func testBesideTheService(t *testing.T, db database) {
	s := newShop(t, db, "--admin-token", gatewaytest.RootToken)
	s.Token = gatewaytest.RootToken
	s.Start()
	tokenOf := func(producer string) string {
		s.Put("/producers/"+producer, "{}")
		return gatewaytest.As[api.Token](s.Post("/tokens", api.Grant{Name: producer, Producer: producer, Publish: []string{"orders"}})).Token
	}
	token, stranger := tokenOf("shop"), s.Holding(tokenOf("stranger"))
	kill := s.runBeside(token)
	s.awaitTable()
	require.True(t, s.awaitFence(working).Remote)
	s.races("")

	s.exec(s.db, carryText("payroll", `{"messages":[{"topic":"orders","body":1},{"topic":"payroll","body":1}]}`))
	s.exec(s.db, carry("allowed"))
	require.Contains(t, s.awaitFence(func(f api.Fence) bool { return f.Refused == 1 }).Refusals[0].Reason, `may not send to topic "payroll"`)
	require.Equal(t, "allowed", s.awaitLog(4)[3])
	s.Do(http.MethodGet, "/topics/payroll", nil).Expect(http.StatusNotFound)

	for _, route := range []string{"/producers/shop/fence/work", "/producers/shop/fence/report", "/producers/shop/reconcile"} {
		stranger.Post(route, nil).Expect(http.StatusForbidden)
	}
	require.Empty(t, gatewaytest.As[api.FenceFound](stranger.Post("/fence/lookup", `{"txIds":["quick"]}`)).Transactions)
	forged := stranger.Post("/fence/relay", `{"producer":"shop","rows":[{"txId":"forged","half":{"topic":"orders","body":1}}]}`)
	require.Equal(t, http.StatusForbidden, gatewaytest.As[api.BatchResults](forged).Results[0].Status)

	// A restarted gateway still knows that rows may wait, though nobody has told it yet.
	kill()
	s.exec(s.db, carry("carried", keyed("k")))
	s.Restart()
	s.wantHalfRefused("next", keyed("k"))
	kill = s.runBeside(token)
	s.placeOrCarry("next", keyed("k"))
	require.Equal(t, []string{"carried", "next"}, s.awaitLog(6)[4:])

	_, stderr, exit := s.tool("reconcile", "--producer=shop")
	require.Equal(t, 2, exit)
	require.Contains(t, stderr, "--database")
	s.exec(s.db, claim("unknown"))
	stdout, _, exit := s.tool("reconcile", "--token", token, "--database", db.url)
	require.Equal(t, 1, exit)
	require.Regexp(t, `^lost +\S+ +unknown\n$`, stdout)

	kill()
	s.eventually("no fence", func() bool {
		s.Delete("/producers/shop/fence")
		return s.Post("/half", gatewaytest.Half("plain", byShop, keyed("k"))).Status < http.StatusBadRequest
	})
	require.Equal(t, api.WarningNoCheckURL, s.Tx("plain").Warning)
}
