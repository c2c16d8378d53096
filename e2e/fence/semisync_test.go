//go:build integration

package fence_test

import (
	"database/sql"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/mysqltest"
)

func TestNothingIsDecidedAheadOfMySQLsStandby(t *testing.T) {
	t.Parallel()
	testSemiSync(t, mysqltest.MySQLPair(t))
}

func TestNothingIsDecidedAheadOfMariaDBsStandby(t *testing.T) {
	t.Parallel()
	testSemiSync(t, mysqltest.MariaDBPair(t))
}

func testSemiSync(t *testing.T, pair *mysqltest.Pair) {
	source := pair.Primary.NewDatabase(t)
	name := source[strings.LastIndex(source, "/"):]
	// The gateway's login has only the rights that docs/fence.md gives it.
	table, err := os.ReadFile("../../client/fence/fencesql/mysql.sql")
	require.NoError(t, err)
	qualified := strings.NewReplacer("halfway_fence", name[1:]+".halfway_fence")
	pair.Primary.Exec(qualified.Replace(string(table)))
	pair.Primary.Exec("CREATE USER halfway@'127.0.0.1' IDENTIFIED BY '" + password + "'")
	pair.Primary.Exec(qualified.Replace("GRANT SELECT, INSERT, UPDATE, DELETE ON halfway_fence TO halfway@'127.0.0.1'"))
	s := openShop(t, database{"mysql", source, "mysql://halfway:" + password + "@" + pair.Hosts + name}, "--check-max=1", "--on-exhausted=rollback")
	s.place("first")
	delivered := []string{"first"}

	// order commits a claimed and a carried order, beside a half that has no transaction. Once the rows
	// have got as far as they can without the standby, it wants the fence to fail and to decide nothing.
	order := func(prefix string, awaitRows func()) {
		s.PrepareAll([]string{prefix + "-claimed", prefix + "-aborted"}, byShop)
		tx := s.begin(claim(prefix + "-claimed"))
		s.exec(tx, carry(prefix+"-carried"))
		go func() { _ = tx.Commit() }()
		awaitRows()
		s.Post("/producers/shop/recheck", nil)
		require.Contains(t, s.awaitFence(failing).Error, "synchronous standby", prefix)
		require.ElementsMatch(t, delivered, s.Search("state=committed"), prefix)
		require.Len(t, s.Search("state=pending"), 2, prefix)
	}
	visible := func(prefix string) func() {
		return func() {
			s.eventually("the rows can be seen", func() bool {
				return len(s.column("SELECT tx_id FROM halfway_fence WHERE tx_id = '"+prefix+"-claimed'")) == 1
			})
		}
	}
	// A frozen standby is still connected, as one behind a broken network is.
	whileFrozen := func(prefix string, awaitRows func()) {
		pair.Standby.Signal(syscall.SIGSTOP)
		order(prefix, awaitRows)
		pair.Standby.Signal(syscall.SIGCONT)
		delivered = append(delivered, prefix+"-claimed", prefix+"-carried")
		require.ElementsMatch(t, delivered, s.awaitLog(len(delivered)))
		s.AwaitState(prefix+"-aborted", api.StateRolledBack)
		s.eventually("the row is settled", func() bool { return len(s.column("SELECT tx_id FROM halfway_fence WHERE carried")) == 0 })
		s.awaitFence(working)
		pair.AwaitStatus("wait_sessions", "0")
	}

	pair.Set("wait_point = AFTER_COMMIT") // MariaDB's default
	whileFrozen("after-commit", visible("after-commit"))
	pair.Set("wait_point = AFTER_SYNC") // MySQL's
	whileFrozen("after-sync", func() { pair.AwaitStatus("wait_sessions", "1") })
	pair.Set("timeout = 200") // 10 s by default, after which the primary goes on alone
	whileFrozen("timed-out", visible("timed-out"))

	// A promotion loses these orders, and so their messages must not be out.
	standby, err := sql.Open("mysql", "root@unix("+pair.Standby.Socket+")"+name)
	require.NoError(t, err)
	defer standby.Close()
	s.eventually("the standby has applied its log", func() bool {
		return standby.QueryRow("SELECT seq FROM halfway_fence WHERE tx_id = 'timed-out-carried' AND NOT carried").Scan(new(any)) == nil
	})
	pair.Standby.Exec("STOP REPLICA")
	order("lost", visible("lost"))
	pair.Primary.Signal(syscall.SIGKILL)
	pair.Standby.Exec("SET GLOBAL read_only = OFF")
	s.db = standby
	s.AwaitState("lost-claimed", api.StateRolledBack)
	s.awaitFence(working)
	require.ElementsMatch(t, delivered, s.awaitLog(0))
	require.ElementsMatch(t, delivered, s.column("SELECT tx_id FROM halfway_fence WHERE outcome = 'commit'"))
}
