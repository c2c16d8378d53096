//go:build integration

package fence_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

const password = "s3cret-w0rd"

func testLeastRights(t *testing.T, db database) {
	s := newShop(t, db, "--fence", "shop="+strings.Replace(db.url, "postgres@", "halfway:"+password+"@", 1))
	page, err := os.ReadFile("../../docs/fence.md")
	require.NoError(t, err)
	documented := regexp.MustCompile(`(?m)^(CREATE ROLE .*?;).*\n(GRANT .*;)`).FindStringSubmatch(string(page))
	s.exec(s.db, documented[1])
	s.Start()
	_, statements, printed := strings.Cut(s.awaitFence(failing).Error, "Have its owner run:")
	require.True(t, printed)
	require.Contains(t, s.Log(), "CREATE TABLE")
	s.exec(s.db, statements+documented[2])
	s.awaitFence(working)
	s.races("")
	s.exec(s.db, carry("carried"))
	s.awaitLog(4)

	backup := filepath.Join(t.TempDir(), "backup")
	s.tool("backup", "--out", backup)
	saved, err := os.ReadFile(backup)
	require.NoError(t, err)
	for _, shown := range []string{s.Log(), string(saved), string(s.Do(http.MethodGet, "/producers", nil).Body), string(s.Do(http.MethodGet, "/stats", nil).Body)} {
		require.NotContains(t, shown, password)
	}
}

func testReadOnly(t *testing.T, db database) {
	s := openShop(t, db)
	s.PrepareAll([]string{"committed", "aborted"}, byShop)
	s.exec(s.db, claim("committed"))
	s.exec(s.db, "SET GLOBAL read_only = 1") // which does not stop root's writes
	s.Post("/producers/shop/recheck", nil)
	require.Contains(t, s.awaitFence(failing).Error, "replica")
	require.Len(t, s.Search("state=pending"), 2)
	s.exec(s.db, "SET GLOBAL read_only = 0")
	s.AwaitState("committed", api.StateCommitted)
	s.AwaitState("aborted", api.StateRolledBack)
}

func TestNothingIsDecidedWithoutThePrimaryAndItsSynchronousStandby(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t, "synchronous_standby_names=standby")
	standby := primary.Standby()
	db := postgres(primary.NewDatabase(t))
	pooled := postgres(strings.Replace(primary.NewDatabase(t), primary.Address, primary.Pooler(), 1))
	pooled.source += "&default_query_exec_mode=exec"
	db.url = strings.Replace(db.url, primary.Address, standby.Address+","+primary.Address, 1)
	s := openShop(t, db, "--check-max=1", "--on-exhausted=rollback")
	shops := []*shop{s, openShop(t, pooled)}

	standby.Stop()
	for _, s := range shops {
		s.Prepare("unreplicated", byShop)
		go func() { _, _ = s.db.Exec(claim("unreplicated") + ";" + carry("carried")) }()
		s.eventually("its commit gives up on the standby, and so can be seen", func() bool {
			s.column("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE 'INSERT%unreplicated%'")
			return len(s.column("SELECT tx_id FROM halfway_fence WHERE tx_id = 'unreplicated'")) == 1
		})
		s.recheck("unreplicated")
	}
	for _, s := range shops {
		require.Contains(t, s.awaitFence(failing).Error, "synchronous standby")
		require.Empty(t, s.Search("state=committed"))
	}
	standby.Start()
	for _, s := range shops {
		require.ElementsMatch(t, []string{"unreplicated", "carried"}, s.awaitLog(2))
	}
	s.awaitFence(working)

	// Only the replica is left, and the gateway starts all the same.
	s.Prepare("committed", byShop)
	s.exec(s.db, claim("committed"))
	primary.Crash()
	s.Restart()
	s.Prepare("aborted", byShop)
	s.Post("/producers/shop/recheck", nil)
	producer := gatewaytest.Await(s.Gateway, "/producers/shop", func(p api.Producer) bool { return p.Failing })
	require.Contains(t, producer.Fence.Error, "read only")
	require.Equal(t, 2, producer.Pending)
	require.Contains(t, s.wantHalfRefused("ordered", keyed("k")), "read only")
	require.Contains(t, string(s.Do(http.MethodGet, "/metrics", nil).Body), `halfway_fence_failing{namespace="default",producer="shop"} 1`)

	standby.Promote()
	s.AwaitState("committed", api.StateCommitted)
	s.AwaitState("aborted", api.StateRolledBack)
	s.awaitFence(working)
}
