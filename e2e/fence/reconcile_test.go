//go:build integration

package fence_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// backUp returns what restores the gateway to this moment.
func (s *shop) backUp() (restore func()) {
	file := filepath.Join(s.t.TempDir(), "backup")
	_, stderr, exit := s.tool("backup", "--out", file)
	require.Zero(s.t, exit, stderr)
	return func() {
		s.Kill()
		s.Data = s.t.TempDir()
		_, stderr, exit := s.tool("restore", "--data", s.Data, file)
		require.Zero(s.t, exit, stderr)
		s.Start()
	}
}

// reconcile returns the txIds of each kind, and the exit code.
func (s *shop) reconcile(args ...string) (map[api.DifferenceKind][]string, int) {
	stdout, _, exit := s.tool(append(args, "--producer=shop", "--json")...)
	found := map[api.DifferenceKind][]string{}
	for line := range strings.Lines(stdout) {
		var difference api.Difference
		require.NoError(s.t, json.Unmarshal([]byte(line), &difference))
		found[difference.Kind] = append(found[difference.Kind], difference.TxID)
	}
	return found, exit
}

func differing(count int) func(api.Fence) bool {
	return func(f api.Fence) bool {
		return f.Reconciliation != nil && !f.Reconciliation.FinishedAt.IsZero() && f.Reconciliation.Differing == count
	}
}

func testRestore(t *testing.T, db database) {
	s := openShop(t, db)
	s.place("kept")
	s.Publish("no-local-transaction", byShop)
	s.Prepare("reopened", byShop)
	restore := s.backUp()
	s.exec(s.db, claim("reopened"))
	plain, withHalf := gatewaytest.Names("plain", 60), gatewaytest.Names("with-half", 40)
	s.PrepareAll(append([]string{"aborted"}, plain...), byShop)
	for _, id := range plain {
		s.exec(s.db, claim(id))
	}
	s.exec(s.db, "UPDATE halfway_fence SET "+map[string]string{"pgx": "key", "mysql": "`key`"}[db.driver]+" = 'order-7' WHERE tx_id = 'plain-7'")
	s.carryAll(withHalf)
	s.Post("/producers/shop/recheck", nil)
	s.awaitLog(103)
	s.eventually("every row is settled", func() bool {
		return len(s.column("SELECT tx_id FROM halfway_fence WHERE half IS NOT NULL AND settled_at = 0")) == 0
	})
	found, exit := s.reconcile("reconcile")
	require.Empty(t, found)
	require.Zero(t, exit)

	restore()
	s.awaitFence(differing(100))
	found, exit = s.reconcile("reconcile")
	require.Equal(t, map[api.DifferenceKind][]string{"lost": append(plain, withHalf...)}, found)
	require.Equal(t, 1, exit)
	stdout, _, _ := s.tool("reconcile", "--producer=shop")
	require.Regexp(t, `lost +20\S+Z +plain-7 +order-7\n`, stdout)

	found, exit = s.reconcile("reconcile", "--resend")
	require.Equal(t, map[api.DifferenceKind][]string{"lost": plain, "resent": withHalf}, found)
	require.Equal(t, 1, exit)
	require.Equal(t, withHalf, s.awaitLog(42)[2:])
	require.Equal(t, "with-half-0:0", s.Browse("orders")[2].ID)

	s.Restart()
	s.awaitFence(differing(60))
	_, exit = s.reconcile("reconcile", "--dismiss")
	require.Zero(t, exit)
	require.Nil(t, gatewaytest.Get[api.Stats](s.Gateway, "/stats").Fences["shop"].Reconciliation)
}

func testStraggler(t *testing.T, db database) {
	s := openShop(t, db)
	restore := s.backUp()
	s.exec(s.db, carry("resent"))
	s.Prepare("straggler", byShop)
	open := s.begin(claim("straggler"))
	s.eventually("the row is settled", func() bool { return len(s.column("SELECT tx_id FROM halfway_fence WHERE settled_at > 0")) == 1 })
	restore()
	s.awaitFence(differing(1))
	_, exit := s.reconcile("reconcile", "--resend")
	require.Zero(t, exit)
	s.awaitFence(func(f api.Fence) bool { return f.Reconciliation == nil })
	require.NoError(t, open.Commit())
	require.Equal(t, "straggler", s.awaitFence(differing(1)).Reconciliation.Differences[0].TxID)
}

func testMissing(t *testing.T, db database) {
	s := openShop(t, db)
	s.place("decided", `"key":"order-1"`)
	s.exec(s.db, carry("relayed"))
	s.awaitLog(2)
	s.exec(s.db, "DELETE FROM halfway_fence WHERE tx_id IN ('decided', 'relayed')")
	found, exit := s.reconcile("reconcile")
	require.Equal(t, map[api.DifferenceKind][]string{"missing": {"relayed", "decided"}}, found)
	require.Equal(t, 1, exit)
}

// What a restore loses is lost, however old it is by then. What retention had removed before is not.
func testOldBackup(t *testing.T, db database) {
	s := openShop(t, db, "--retention=1h")
	s.exec(s.db, claim("forgotten"))
	s.exec(s.db, fmt.Sprintf("UPDATE halfway_fence SET created_at = created_at - %d WHERE tx_id = 'forgotten'", (2*time.Hour).Microseconds()))
	found, exit := s.reconcile("reconcile", "--all")
	require.Equal(t, map[api.DifferenceKind][]string{"past_retention": {"forgotten"}}, found)
	require.Zero(t, exit)

	restore := s.backUp()
	s.place("lost")
	s.eventually("the order is past retention", func() bool { return time.Since(s.Tx("lost").CreatedAt) > 5*time.Second })
	s.Args = append(s.Args, "--retention=5s")
	restore()
	require.Equal(t, "lost", s.awaitFence(differing(1)).Reconciliation.Differences[0].TxID)
}

func testPurge(t *testing.T, db database) {
	s := openShop(t, db, "--fence-keep=1s")
	s.Prepare("reopened", byShop)
	restore := s.backUp()
	s.Prepare("undecided", byShop)
	for _, statement := range []string{claim("reopened"), claim("undecided"), carryText("refused", "{}"), carry("relayed")} {
		s.exec(s.db, statement)
	}
	s.recheck("reopened")
	open := s.begin(claim("open"))
	s.eventually("the purge", func() bool { return len(s.column("SELECT tx_id FROM halfway_fence")) == 3 })
	require.ElementsMatch(t, []string{"(purged)", "undecided", "refused"}, s.column("SELECT tx_id FROM halfway_fence"))
	require.NoError(t, open.Rollback())
	s.awaitFence(func(f api.Fence) bool { return f.Refused == 1 })
	stdout, stderr, _ := s.tool("reconcile", "--producer=shop")
	require.Empty(t, stdout, "a purged row is not missing")
	require.Contains(t, stderr, "differ: refused 1 (")

	restore()
	s.Post("/tx/reopened/recheck", nil).Expect(http.StatusOK)
	require.Contains(t, gatewaytest.Events(s.AwaitState("reopened", api.StateParked), api.EventTypeCheck)[0].Reason, "older than")
	require.Empty(t, s.column("SELECT tx_id FROM halfway_fence WHERE outcome = 'rollback'"))
	s.Prepare("new", byShop)
	s.recheck("new")
	s.AwaitState("new", api.StateRolledBack)
}

// The purge mark is made from the rows' times. If a row could be older than its half, the mark might not cover that half.
func testRowIsYoungerThanItsHalf(t *testing.T, db database) {
	s := openShop(t, db)
	tx := s.begin("SELECT 1")
	s.Prepare("under-a-lock", byShop)
	stored := time.Now()
	s.exec(tx, claim("under-a-lock"))
	require.NoError(t, tx.Commit())
	require.Len(t, s.column(fmt.Sprintf("SELECT tx_id FROM halfway_fence WHERE created_at >= %d", stored.UnixMicro())), 1)
}
