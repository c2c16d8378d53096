//go:build integration

package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
	"github.com/halfway/halfway/store/pgstore"
)

func TestDeletingAndLimitingANamespaceOnPostgres(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	f := startFleet(t, 2, server.URL("postgres"))
	deletesANamespace(t, f[0], f[1])

	// The next deletion is left half done, as by a gateway that died.
	f[0].Holding(newNamespace(f[0], "shop")).PublishAll(gatewaytest.Names("more", 100), kilobyte)
	f[0].Kill()
	database, err := pgstore.Open(server.URL("postgres"))
	require.NoError(t, err)
	defer database.Close()
	_, err = database.Delete(t.Context(), "shop0")
	require.NoError(t, err)
	f[1].Delete("/namespaces/shop")
	awaitSQL(t, server, `SELECT NOT EXISTS (SELECT FROM halfway_blocks WHERE namespace <> 'default')
		AND NOT EXISTS (SELECT FROM halfway_log WHERE namespace <> 'default') AND count(*) = 1 FROM halfway_namespaces`)
	f[0].Start()
	f.settle(t)

	limitsANamespace(t, f[0], f[1])
	f.requireNoRewind(t)
}

func TestDurabilityIsCheckedAgainAfterAFailover(t *testing.T) {
	t.Parallel()
	primary := pgtest.Start(t, "synchronous_standby_names=standby")
	standby := primary.Standby("fsync=off")
	g := start(t, bothHosts(primary, standby), "--lease=2s")
	awaitWrite(t, g, "the start", time.Now())
	awaitCause := func(cause string) {
		eventually(t, cause, func() bool { return strings.Contains(string(g.Do("GET", "/readyz", nil).Body), cause) })
	}

	standby.Stop()
	awaitCause("cannot commit")
	standby.Start()
	awaitStatus(t, g, "/readyz", 200)
	awaitWrite(t, g, "the standby's return", time.Now())

	primary.Crash()
	standby.Promote()
	awaitCause("--allow-fsync-off")
	requireUnavailable(t, g.Do("POST", "/publish", message))
	g.Stop()
	require.ErrorContains(t, g.TryStart(), "--allow-fsync-off")
	g.Args = append(g.Args, "--allow-fsync-off")
	g.Start()
	awaitWrite(t, g, "being allowed", time.Now())
	assert.Contains(t, g.Log(), "no synchronous standby")
}

// balancer sends each request, once, to a gateway that was ready when it last looked.
type balancer struct {
	fleet fleet
	ready [2]atomic.Bool
	turn  atomic.Int64
}

func (b *balancer) call(ctx context.Context, gateway int, token, method, path, body string) (int, string) {
	request, _ := http.NewRequestWithContext(ctx, method, b.fleet[gateway].URL+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

func (b *balancer) look(ctx context.Context) {
	for i := range b.ready {
		status, _ := b.call(ctx, i, "", "GET", "/readyz", "")
		b.ready[i].Store(status == 200)
	}
}

func (b *balancer) pick() int {
	next := int(b.turn.Add(1) % 2)
	if !b.ready[next].Load() {
		return 1 - next
	}
	return next
}

func TestRotationsAndARollingRestartFailNoSendAndNoCheck(t *testing.T) {
	const newRoot = "the-next-admin-token"
	f := startFleet(t, 2, pgtest.Start(t).URL("postgres"), "--shutdown-delay=2s", "--check-after=20ms")
	var secret, token atomic.Value
	var checks, sends atomic.Int64
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		verifier, _ := standardwebhooks.NewWebhook(secret.Load().(string))
		if body, err := io.ReadAll(r.Body); err == nil { // a handover cuts calls short, and makes them again
			assert.NoError(t, verifier.Verify(body, r.Header))
			checks.Add(1)
			fmt.Fprint(w, "commit")
		}
	}))
	defer endpoint.Close()
	secret.Store(gatewaytest.As[api.Producer](f[0].Put("/producers/default", fmt.Sprintf(`{"checkUrl":%q}`, endpoint.URL))).Secret)
	token.Store(rootToken)

	b := &balancer{fleet: f}
	b.look(t.Context())
	running, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	repeat := func(gap time.Duration, work func()) {
		load.Go(func() {
			for ticks := time.Tick(gap); running.Err() == nil; <-ticks {
				work()
			}
		})
	}
	repeat(100*time.Millisecond, func() { b.look(t.Context()) })
	for range 4 {
		repeat(10*time.Millisecond, func() {
			status, answer := b.call(t.Context(), b.pick(), token.Load().(string), "POST", "/half", message)
			assert.Equal(t, 201, status, answer)
			sends.Add(1)
		})
	}
	advance := func() {
		sent, checked := sends.Load(), checks.Load()
		eventually(t, "more sends and checks", func() bool { return sends.Load() > sent+50 && checks.Load() > checked+50 })
	}
	roll := func(args ...string) {
		for i, g := range f {
			g.Signal(syscall.SIGTERM)
			require.Zero(t, g.Wait())
			g.Args = append([]string{"--shutdown-delay=2s", "--check-after=20ms"}, args...)
			g.Start()
			eventually(t, "readiness", b.ready[i].Load)
			advance()
		}
	}

	advance()
	rotated := gatewaytest.As[api.Secret](f[0].Post("/producers/default/rotate", nil).Expect(200))
	require.NotEqual(t, secret.Load(), rotated.Secret)
	roll("--admin-token", newRoot, "--previous-admin-token", rootToken)
	secret.Store(rotated.Secret)
	token.Store(newRoot)
	advance()
	roll("--admin-token", newRoot)
	stop()
	load.Wait()

	f[0].Do("GET", "/me", nil).Expect(401)
	root := f[1].Holding(newRoot)
	gatewaytest.Await(root, "/stats", func(stats api.Stats) bool { return stats.Pending == 0 })
	assert.Equal(t, sends.Load(), gatewaytest.Get[api.Topic](root, "/topics/probe").Messages)
	t.Logf("%d sends, %d checks", sends.Load(), checks.Load())
}
