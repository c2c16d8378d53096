//go:build integration

package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/pgtest"
)

// awaitHeartbeats waits until every gateway has renewed its lease a few more times, and so has seen the database as it is now.
func awaitHeartbeats(t *testing.T, server *pgtest.Server) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), server.URL("postgres"))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	for range 3 {
		var latest string
		require.NoError(t, conn.QueryRow(t.Context(), `SELECT max(expires_at)::text FROM halfway_nodes`).Scan(&latest))
		awaitSQL(t, server, fmt.Sprintf(`SELECT min(expires_at) > '%s' FROM halfway_nodes`, latest))
	}
}

func TestLosingAnUnacknowledgedWriteIsNoRewind(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t, "synchronous_standby_names=standby")
	standby := primary.Standby()
	f := startFleet(t, 2, bothHosts(primary, standby), steadyLease)
	owner := f.owner(t)
	awaitWrite(t, owner, "the start", time.Now())
	epoch := epochOf(owner)

	standby.Stop()
	status := queue(t, owner, "POST", "/publish", `{"txId":"unacknowledged","topic":"orders","body":1}`)
	// A cancelled wait leaves the write visible on the primary, as the gateway's own time-out does.
	awaitSQL(t, primary, `SELECT bool_or(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query NOT LIKE '%halfway_nodes%'`)
	require.Equal(t, 503, status())
	awaitHeartbeats(t, primary)

	primary.Crash()
	standby.Start()
	standby.Promote()
	awaitWrite(t, owner, "the promotion", time.Now())
	f.requireNoRewind(t)
	owner.Do("GET", "/tx/unacknowledged", nil).Expect(404)
	assert.Equal(t, epoch, epochOf(owner))
}

func TestARewindIsNoticedThoughTheOwnerDiesWithTheDatabase(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t)
	standby := primary.Standby()
	f := startFleet(t, 2, bothHosts(primary, standby))
	owner := f.owner(t)
	survivor := f.without(owner)[0]
	awaitWrite(t, owner, "the start", time.Now())
	epoch := epochOf(owner)
	awaitSQL(t, primary, `SELECT flush_lsn >= pg_current_wal_flush_lsn() FROM pg_stat_replication`)

	standby.Stop()
	owner.Do("POST", "/publish", `{"txId":"lost","topic":"orders","body":1}`).Expect(201)
	awaitHeartbeats(t, primary)
	primary.Crash()
	owner.Kill()
	standby.Start()
	standby.Promote()
	awaitWrite(t, survivor, "the promotion", time.Now())
	assert.Contains(t, survivor.Log(), rewound)
	assert.NotEqual(t, epoch, epochOf(survivor))
}
