//go:build unix

package mysqltest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/pgtest"
)

// Pair is a primary and its semi-synchronous standby. A commit waits an hour for the standby.
type Pair struct {
	Primary, Standby *Server
	// Hosts is their addresses, as a URL lists them.
	Hosts string

	// words turns MySQL's names for the two roles into the server's own.
	words *strings.Replacer
}

// MySQLPair starts two of [MySQL].
func MySQLPair(t testing.TB) *Pair {
	return startPair(t, MySQL, strings.NewReplacer(), "--plugin-load=semisync_source.so;semisync_replica.so")
}

// MariaDBPair starts two of [MariaDB].
func MariaDBPair(t testing.TB) *Pair {
	return startPair(t, MariaDB, strings.NewReplacer("REPLICATION SOURCE", "MASTER", "SOURCE", "MASTER", "source", "master", "replica", "slave"))
}

func startPair(t testing.TB, start func(testing.TB, ...string) *Server, words *strings.Replacer, flags ...string) *Pair {
	t.Helper()
	listening := func(more ...string) (_ *Server, port string) {
		port = pgtest.FreePort()
		own := []string{"--skip-networking=OFF", "--bind-address=127.0.0.1", "--port=" + port, "--log-bin=binlog"}
		return start(t, append(append(own, flags...), more...)...), port
	}
	primary, port := listening("--server-id=1")
	standby, standbyPort := listening("--server-id=2", "--read-only")
	p := &Pair{Primary: primary, Standby: standby, Hosts: "127.0.0.1:" + port + ",127.0.0.1:" + standbyPort, words: words}
	p.Set("timeout = 3600000")
	p.Set("enabled = ON")
	standby.Exec(words.Replace("SET GLOBAL rpl_semi_sync_replica_enabled = ON"))
	standby.Exec(words.Replace("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_USER = 'root', SOURCE_PORT = " + port))
	standby.Exec("START REPLICA")
	p.AwaitStatus("clients", "1")
	return p
}

// Set changes one of the primary's semi-sync variables, as in "wait_point = AFTER_SYNC".
func (p *Pair) Set(assignment string) {
	p.Primary.Exec(p.words.Replace("SET GLOBAL rpl_semi_sync_source_") + assignment)
}

// AwaitStatus waits until one of the primary's semi-sync statuses has the value.
func (p *Pair) AwaitStatus(name, want string) {
	p.Primary.t.Helper()
	require.Eventually(p.Primary.t, func() bool {
		var value string
		err := p.Primary.db.QueryRow(p.words.Replace("SHOW GLOBAL STATUS LIKE 'rpl_semi_sync_source_")+name+"'").Scan(new(any), &value)
		return err == nil && value == want
	}, time.Minute, 10*time.Millisecond, "%s never became %s", name, want)
}
