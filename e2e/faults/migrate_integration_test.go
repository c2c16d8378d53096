//go:build integration && linux

package faults_test

import (
	"compress/gzip"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

// database is a test's own connection.
type database struct {
	*pgx.Conn
	t   *testing.T
	url string
}

func connectTo(t *testing.T, url string) database {
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return database{conn, t, url}
}

func (d database) exec(sql string) {
	d.t.Helper()
	_, err := d.Exec(d.t.Context(), sql)
	require.NoError(d.t, err)
}

func (d database) text(query string) (text string) {
	d.t.Helper()
	require.NoError(d.t, d.QueryRow(d.t.Context(), `SELECT (`+query+`)::text`).Scan(&text))
	return text
}

// fingerprint covers the tables' columns, and the records of format 1.
func (d database) fingerprint() string {
	return d.text(`SELECT string_agg(table_name || '.' || column_name, ' ' ORDER BY table_name, column_name) FROM information_schema.columns WHERE table_schema = 'public'`) +
		d.text(`SELECT md5(string_agg(key || value, '' ORDER BY key)) FROM halfway_records`) + d.text(`SELECT version FROM halfway_schema`)
}

// loadReleasedTables fills a database as the released gateway left one when it was killed.
func loadReleasedTables(t *testing.T, url string) database {
	file, err := os.Open(releasedTables)
	require.NoError(t, err)
	defer file.Close()
	archive, err := gzip.NewReader(file)
	require.NoError(t, err)
	dump, err := io.ReadAll(archive)
	require.NoError(t, err)
	d := connectTo(t, url)
	d.exec(string(dump) + `UPDATE halfway_nodes SET expires_at = now()`)
	return d
}

// gateway prepares one for the fixture's tables.
func (d database) gateway() *gatewaytest.Gateway {
	g := gatewaytest.NewWithLogin(d.t, "--retention", century, "--lease", "2s")
	g.Postgres = d.url
	return g
}

func servesTheReleasedTables(t *testing.T, g *gatewaytest.Gateway) {
	ledgers := ledgersOf(t, releasedTables)
	for _, was := range recordedAnswers(t) {
		awaitServing(t, g, &ledger{Token: was.Token})
	}
	awaitServing(t, g, ledgers...)
	checkLedgers(t, g, ledgers)
	opensWhole(t, g)
}

// beginStart starts a gateway without waiting for it to listen.
func beginStart(t *testing.T, g *gatewaytest.Gateway) <-chan error {
	data, postgres := g.Data, g.Postgres
	g.Data, g.Postgres = t.TempDir(), ""
	g.Start() // which settles its address
	g.Stop()
	g.Data, g.Postgres = data, postgres
	started := make(chan error, 1)
	go func() { started <- g.TryStart() }()
	return started
}

// awaitUnready waits until /readyz gives a reason. /healthz must answer then.
func awaitUnready(t *testing.T, g *gatewaytest.Gateway, why string) {
	t.Helper()
	require.Eventually(t, func() bool {
		answer, err := g.Try(g.Request("GET", "/readyz", nil))
		return err == nil && answer.Status == 503 && strings.Contains(string(answer.Body), why)
	}, gatewaytest.Patience, 10*time.Millisecond, why)
	g.Do("GET", "/healthz", nil).Expect(200)
}

// holdUp makes a file's first reader wait until resume is called.
func holdUp(t *testing.T, path string) (resume func()) {
	require.NoError(t, os.Rename(path, path+".held"))
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	return func() {
		content, err := os.ReadFile(path + ".held")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, content, 0o600))
		require.NoError(t, os.Rename(path+".held", path))
	}
}

func TestTheProbesAnswerWhileADirectoryIsMigratedAndWhileItLoads(t *testing.T) {
	g := onKilledDirectory(t)
	for _, stage := range []struct{ file, why string }{{"0.journal", "migrating to format 2"}, {"MANIFEST", "loading its data"}} {
		resume := holdUp(t, filepath.Join(g.Data, stage.file))
		started := beginStart(t, g)
		awaitUnready(t, g, stage.why)
		g.Do("POST", "/publish", `{"topic":"orders","body":1}`).Problem(503, api.CodeUnavailable)
		resume()
		require.NoError(t, <-started)
		g.Do("GET", "/readyz", nil).Expect(200)
		g.Stop()
	}
}

func TestTheTablesOfFormat1OpenWholeAfterAMigrationThatWasKilled(t *testing.T) {
	d := loadReleasedTables(t, gatewaytest.NewDatabase(t))
	before := d.fingerprint()
	d.exec(`BEGIN; LOCK halfway_records IN ACCESS SHARE MODE`) // which holds up the last step
	g := d.gateway()
	g.Postgres += "&pool_max_conns=1"
	started := beginStart(t, g)
	awaitUnready(t, g, "migrating to format 2: committing")
	d.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'halfway' AND datname = current_database()`)
	require.NoError(t, <-started, "a lost connection is waited out")
	awaitUnready(t, g, "migrating to format 2: committing")
	g.Kill()
	d.exec(`ROLLBACK`)
	require.Equal(t, before, d.fingerprint())

	g.Start()
	servesTheReleasedTables(t, g)
	const columns = `SELECT string_agg(concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default), ', ' ORDER BY table_name, ordinal_position)
		FROM information_schema.columns WHERE table_schema = 'public'`
	fresh := connectTo(t, gatewaytest.NewDatabase(t))
	fresh.gateway().Start()
	require.Equal(t, fresh.text(columns), d.text(columns))
}

func TestNewGatewaysWaitForTheOldOnesWhichCannotComeBack(t *testing.T) {
	const oldHeartbeat = `INSERT INTO halfway_nodes VALUES ('old', 'http://127.0.0.1:1', now(), now() + interval '1 hour')
		ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at`
	d := loadReleasedTables(t, gatewaytest.NewDatabase(t))
	d.exec(oldHeartbeat)
	before, gateways := d.fingerprint(), []*gatewaytest.Gateway{d.gateway(), d.gateway()}
	for _, g := range gateways {
		g.Start()
		awaitUnready(t, g, "gateways of the earlier version are still running")
	}
	require.Equal(t, before, d.fingerprint())

	gateways[1].Signal(syscall.SIGSTOP) // so that it finds the work done
	d.exec(`UPDATE halfway_nodes SET expires_at = now()`)
	d.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'halfway' AND datname = current_database()`)
	servesTheReleasedTables(t, gateways[0])
	_, err := d.Exec(t.Context(), oldHeartbeat)
	require.Error(t, err, "with a lease it would take namespaces that it cannot serve")

	gateways[1].Signal(syscall.SIGCONT)
	awaitServing(t, gateways[1], ledgersOf(t, releasedTables)...)
	d.exec(`DROP TABLE halfway_nodes`)
	awaitUnready(t, gateways[1], "cannot reach its database")
}

func TestANewGatewayWaitsForAReleasedOne(t *testing.T) {
	d := loadReleasedTables(t, gatewaytest.NewDatabase(t))
	old, g, ledgers := d.gateway(), d.gateway(), ledgersOf(t, releasedTables)
	asReleased(t, old)
	startServing(t, old, ledgers)
	g.Start()
	awaitUnready(t, g, "gateways of the earlier version are still running")
	checkLedgers(t, old, ledgers)

	old.Signal(syscall.SIGSTOP) // its lease lapses, as if it were cut off
	awaitServing(t, g, ledgers...)
	old.Signal(syscall.SIGCONT)
	awaitUnready(t, old, "cannot reach its database")
	servesTheReleasedTables(t, g)
}

// releasedStillOpens has the released gateway serve a store, if one was given.
func releasedStillOpens(t *testing.T, g *gatewaytest.Gateway, ledgers []*ledger) {
	if *released != "" {
		defer asReleased(t, g)()
		startServing(t, g, ledgers)
		checkLedgers(t, g, ledgers)
		g.Stop()
	}
}

func TestADirectoryWithNoRoomIsNotMigrated(t *testing.T) {
	v, ledgers := newVolume(t, 512), ledgersOf(t, killedDirectory)
	g := gatewaytest.NewWithLogin(t, "--retention", century, "--min-free-disk", "1MiB")
	g.Data = filepath.Join(v.dir, "data")
	unpackKilled(t, g.Data)
	before := fingerprint(t, g.Data)
	// With the last there is room to begin, and none for the records.
	for _, free := range []int64{0, 100 << 20, 160<<20 + 64<<10} {
		remove := v.crowd(free)
		require.Regexp(t, "no room: the migration needs .* free.* go on with the earlier gateway", g.TryStart())
		require.Equal(t, before, fingerprint(t, g.Data))
		remove()
	}
	releasedStillOpens(t, g, ledgers)
	g.Start()
	checkLedgers(t, g, ledgers)
}

func TestADatabaseWithNoRoomIsNotMigrated(t *testing.T) {
	server, v, ledgers := pgtest.Start(t), newVolume(t, 64), ledgersOf(t, releasedTables)
	space := filepath.Join(v.dir, "space")
	v.run("chmod", "a+x", filepath.Dir(v.dir))
	v.run("mkdir", space)
	v.run("chown", "--reference", server.Data, space)
	defer server.Crash() // or the volume would be busy
	admin := connectTo(t, server.URL("postgres"))
	admin.exec(`CREATE TABLESPACE small LOCATION '` + space + `'`)
	admin.exec(`CREATE DATABASE crowded TABLESPACE small`)
	d := loadReleasedTables(t, server.URL("crowded"))
	before, g := d.fingerprint(), d.gateway()
	for _, free := range []int64{0, 128 << 10} {
		remove := v.crowd(free)
		require.ErrorContains(t, g.TryStart(), "no room for a second copy")
		require.Equal(t, before, d.fingerprint())
		remove()
	}
	releasedStillOpens(t, g, ledgers)
	g.Start()
	servesTheReleasedTables(t, g)
}
