//go:build integration

package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

func bothHosts(first, second *pgtest.Server) string {
	return strings.Replace(first.URL("postgres"), first.Address, first.Address+","+second.Address, 1)
}

// awaitSQL waits until a query answers true.
func awaitSQL(t *testing.T, server *pgtest.Server, query string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), server.URL("postgres"))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	eventually(t, query, func() (done bool) { return conn.QueryRow(t.Context(), query).Scan(&done) == nil && done })
}

func TestPromotingTheSynchronousStandbyLosesNothing(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t, "synchronous_standby_names=standby", "synchronous_commit=off")
	standby := primary.Standby()
	awaitSQL(t, primary, `SELECT sync_state = 'sync' FROM pg_stat_replication`)
	f := startFleet(t, 3, bothHosts(primary, standby))
	assert.NotContains(t, f[0].Log(), "no synchronous standby")
	l, epoch := f.load(t, rootToken), epochOf(f[0])

	primary.Crash()
	standby.Promote()
	awaitWrite(t, f[0], "the promotion", time.Now())
	l.finish()
	f.requireNoRewind(t)
	assert.Equal(t, epoch, epochOf(f[0]))
}

func TestNothingIsAcknowledgedWithoutTheSynchronousStandby(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t, "synchronous_standby_names=standby", "client_min_messages=error")
	standby := primary.Standby()
	g := start(t, primary.URL("postgres"), steadyLease)
	awaitWrite(t, g, "the start", time.Now())

	standby.Stop()
	status := queue(t, g, "POST", "/publish", message)
	// PostgreSQL answers a cancelled wait as it answers a commit.
	awaitSQL(t, primary, `SELECT bool_or(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
	assert.Equal(t, 503, status())
	standby.Start()
	awaitWrite(t, g, "the standby's return", time.Now())
	fleet{g}.requireNoRewind(t)
}

func TestPromotingAStandbyThatIsBehindIsDetected(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t)
	standby := primary.Standby()
	f := startFleet(t, 3, bothHosts(primary, standby), steadyLease)
	assert.Contains(t, f[0].Log(), "no synchronous standby")
	quiet := f[0].Holding(newNamespace(f[0], "quiet"))
	l, epoch, quietEpoch := f.load(t, rootToken), epochOf(f[0]), epochOf(quiet)
	f[0].Do("POST", "/publish", `{"txId":"kept","topic":"orders","body":1}`).Expect(201)
	f.settle(t)
	l.stop()
	awaitSQL(t, primary, `SELECT flush_lsn >= pg_current_wal_flush_lsn() FROM pg_stat_replication`)
	standby.Stop()
	f[0].Do("POST", "/publish", `{"txId":"lost","topic":"orders","body":2}`).Expect(201)

	primary.Crash()
	standby.Start()
	standby.Promote()
	eventually(t, "rewoundAt", func() bool { return !f.settle(t).Namespaces[0].RewoundAt.IsZero() })
	for _, g := range f {
		awaitWrite(t, g, "the rewind was noticed", time.Now())
	}
	assert.Contains(t, f[0].Log()+f[1].Log()+f[2].Log(), `level=ERROR msg="`+rewound)
	assert.NotEqual(t, epoch, epochOf(f[0]))
	assert.NotContains(t, string(f[0].Do("GET", "/metrics", nil).Body), "last_rewind_timestamp_seconds 0\n")
	f[0].Do("GET", "/tx/kept", nil).Expect(200)
	f[0].Do("GET", "/tx/lost", nil).Expect(404)
	tail, _ := f[1].Subscribe(fmt.Sprintf("topic=orders&from=3&epoch=%s", epoch))
	assert.Equal(t, "epoch", tail.Expect(api.FrameGap).Reason)

	awaitWrite(t, quiet, "that, in a namespace that lost nothing", time.Now())
	assert.Equal(t, quietEpoch, epochOf(quiet))
	assert.Zero(t, f.settle(t).Namespaces[1].RewoundAt)
}

func TestGatewaysOutlastTheirDatabase(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	requireDown := func(f fleet) {
		for _, g := range f {
			awaitStatus(t, g, "/readyz", 503)
			g.Do("GET", "/healthz", nil).Expect(200)
			for _, path := range []string{"/topics", "/tx/any", "/cluster", "/backup"} {
				requireUnavailable(t, g.Do("GET", path, nil))
			}
			requireUnavailable(t, g.Do("POST", "/half", message))
			requireUnavailable(t, g.Do("PUT", "/namespaces/new", nil))
			assert.Contains(t, string(g.Do("GET", "/metrics", nil).Expect(200).Body), "halfway_database_reachable 0")
		}
	}

	server.Stop()
	f := fleet{start(t, server.URL("postgres")), start(t, server.URL("postgres"))}
	requireDown(f)
	server.Start()
	l := f.load(t, rootToken)
	tail, _ := f.owner(t).Subscribe("topic=probe")

	server.Crash()
	requireDown(f)
	assert.Equal(t, 1001, tail.CloseCode())
	server.Start()
	awaitWrite(t, f[0], "PostgreSQL's restart", time.Now())
	l.finish()
	f.requireNoRewind(t)
	for _, g := range f {
		g.Do("GET", "/readyz", nil).Expect(200)
	}
}

func TestUnusableDatabaseIsNamedAtStart(t *testing.T) {
	t.Parallel()
	database := gatewaytest.NewDatabase(t)
	for url, cause := range map[string]string{
		strings.Replace(database, "/test", "/absent", 1):                    "does not exist",
		strings.Replace(database, "postgres@", "stranger:the-password@", 1): "stranger",
		"postgres://user:the-password@127.0.0.1:port/database":              "malformed",
	} {
		g := gatewaytest.New(t)
		g.Postgres = url
		require.ErrorContains(t, g.TryStart(), cause)
		assert.NotContains(t, g.Log(), "the-password")
	}
}

// A machine that loses power closes no connection, and answers no new one.
func TestFailoverFromAPrimaryThatFallsSilent(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t, "synchronous_standby_names=standby")
	standby := primary.Standby()
	toPrimary := newLink(t, primary.URL("postgres"))
	// One write in progress takes up the whole pool, as a dozen busy namespaces would.
	f := startFleet(t, 2, strings.Replace(toPrimary.URL, "/postgres?", ","+standby.Address+"/postgres?pool_max_conns=1&", 1))
	l := f.load(t, rootToken)

	toPrimary.cut()
	silent := time.Now()
	primary.Crash()
	standby.Promote()
	awaitWrite(t, f[0], "the primary fell silent", silent)
	l.finish()
	f.requireNoRewind(t)
}
