//go:build integration

// Package fence_test holds the gateway's fence to real databases. Its producer is what one
// in any language is: plain SQL, and HTTP calls.
package fence_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/mysqltest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

type tests = map[string]func(*testing.T, database)

// everywhere is what every kind of database must pass.
var everywhere = tests{
	"races":                 testRaces,
	"races at random":       testRandomRaces,
	"outage":                testOutage,
	"refused rows":          testRefusedRows,
	"purge":                 testPurge,
	"restore and reconcile": testRestore,
	"an old table is kept":  testOldTable,
}

func run(t *testing.T, all tests, create func(*testing.T) database) {
	for name, test := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, create(t))
		})
	}
}

func TestPostgreSQL(t *testing.T) {
	server := pgtest.Start(t, "max_connections=300")
	direct := func(t *testing.T) database { return postgres(server.NewDatabase(t)) }
	run(t, everywhere, direct)
	run(t, tests{
		"an operator is contradicted": testOperator,
		"a login for the table alone": testLeastRights,
		"beside the service":          testBesideTheService,
		"the database loses a commit": testMissing,
		"a commit after the restore":  testStraggler,
		"a half under a lock":         testRowIsYoungerThanItsHalf,
		"a backup past retention":     testOldBackup,
		"a refused row in a backlog":  testRefusedRowInABacklog,
		"a namespace's own":           testNamespace,
		"a takeover":                  func(t *testing.T, db database) { testTakeover(t, db, server.NewDatabase(t)) },
	}, direct)
	t.Run("behind PgBouncer", func(t *testing.T) {
		pooler := server.Pooler()
		run(t, everywhere, func(t *testing.T) database {
			db := postgres(strings.Replace(server.NewDatabase(t), server.Address, pooler, 1))
			db.source += "&default_query_exec_mode=exec"
			return db
		})
	})
}

func TestMySQL(t *testing.T) { runOnMySQL(t, mysqltest.MySQL(t)) }

func TestMariaDB(t *testing.T) { runOnMySQL(t, mysqltest.MariaDB(t)) }

func runOnMySQL(t *testing.T, server *mysqltest.Server) {
	create := func(t *testing.T) database {
		source := server.NewDatabase(t)
		return database{"mysql", source, "mysql://root@" + source[strings.LastIndex(source, "/"):] + "?socket=" + server.Socket}
	}
	// It comes first and alone, since it stops the whole server's writes.
	t.Run("a replica decides nothing", func(t *testing.T) { testReadOnly(t, create(t)) })
	run(t, everywhere, create)
}

// database is an empty one, as the producer's driver and as the gateway name it.
type database struct{ driver, source, url string }

func postgres(url string) database { return database{"pgx", url, url} }

// shop is a producer, its database and its gateway.
type shop struct {
	*gatewaytest.Gateway
	t  *testing.T
	db *sql.DB
	database
}

// newShop has not started its gateway. No check comes unless the test asks for it.
func newShop(t *testing.T, db database, args ...string) *shop {
	s := &shop{t: t, database: db, Gateway: gatewaytest.New(t, append([]string{"--check-after=1h"}, args...)...)}
	var err error
	s.db, err = sql.Open(db.driver, db.source)
	require.NoError(t, err)
	t.Cleanup(func() { s.db.Close() })
	return s
}

func openShop(t *testing.T, db database, args ...string) *shop {
	s := newShop(t, db, append(args, "--fence", "shop="+db.url)...)
	s.Start()
	s.awaitTable()
	return s
}

func (s *shop) eventually(what string, done func() bool) {
	s.t.Helper()
	require.Eventually(s.t, done, gatewaytest.Patience, 10*time.Millisecond, what)
}

func (s *shop) awaitTable() {
	s.t.Helper()
	s.eventually("the table", func() bool {
		return s.db.QueryRow("SELECT seq FROM halfway_fence WHERE tx_id = '(purged)'").Scan(new(any)) == nil
	})
}

func (s *shop) awaitFence(done func(api.Fence) bool) api.Fence {
	s.t.Helper()
	return *gatewaytest.Await(s.Gateway, "/producers/shop", func(p api.Producer) bool { return p.Fence != nil && done(*p.Fence) }).Fence
}

func failing(f api.Fence) bool { return f.Error != "" }
func working(f api.Fence) bool { return f.Error == "" }

type executor interface {
	ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error)
}

func (s *shop) exec(on executor, statement string) {
	s.t.Helper()
	_, err := on.ExecContext(s.t.Context(), statement)
	require.NoError(s.t, err, statement)
}

func (s *shop) column(query string) (values []string) {
	s.t.Helper()
	rows, err := s.db.QueryContext(s.t.Context(), query)
	require.NoError(s.t, err)
	defer rows.Close()
	for rows.Next() {
		values = append(values, "")
		require.NoError(s.t, rows.Scan(&values[len(values)-1]))
	}
	require.NoError(s.t, rows.Err())
	return values
}

const byShop = `"producer":"shop"`

func keyed(key string) string { return fmt.Sprintf(`"orderingKey":%q`, key) }

func claim(id string) string {
	return fmt.Sprintf("INSERT INTO halfway_fence (tx_id, outcome) VALUES ('%s', 'commit')", id)
}

func carry(id string, more ...string) string { return carryText(id, gatewaytest.Half(id, more...)) }

func carryText(id, half string) string {
	return fmt.Sprintf("INSERT INTO halfway_fence (tx_id, outcome, half) VALUES ('%s', 'commit', '%s')", id, half)
}

// begin opens a business transaction with its first statement.
func (s *shop) begin(statement string) *sql.Tx {
	s.t.Helper()
	tx, err := s.db.BeginTx(s.t.Context(), nil)
	require.NoError(s.t, err)
	s.exec(tx, statement)
	return tx
}

func (s *shop) recheck(id string) { s.Post("/tx/"+id+"/recheck", nil) }

// place follows the documented recipe, and waits for its end.
func (s *shop) place(id string, more ...string) {
	s.t.Helper()
	s.Prepare(id, append(more, byShop)...)
	s.exec(s.db, claim(id))
	s.recheck(id)
	s.AwaitState(id, api.StateCommitted)
}

// awaitLog waits for that many messages, and returns the txIds of all that there are.
func (s *shop) awaitLog(count int) []string {
	s.t.Helper()
	s.Put("/topics/orders", "{}")
	gatewaytest.Await(s.Gateway, "/topics/orders", func(topic api.Topic) bool { return topic.Next > int64(count) })
	return gatewaytest.TxIDs(s.Browse("orders"))
}

func (s *shop) wantHalfRefused(id string, more ...string) string {
	s.t.Helper()
	return s.Post("/half", gatewaytest.Half(id, append(more, byShop)...)).Problem(http.StatusServiceUnavailable, api.CodeUnavailable).Detail
}

// tool runs a subcommand against the gateway.
func (s *shop) tool(args ...string) (stdout, stderr string, exit int) {
	s.t.Helper()
	var out, errs strings.Builder
	command := exec.CommandContext(gatewaytest.Patiently(s.t), gatewaytest.Binary(s.t), args...)
	command.Env = append(command.Environ(), "HALFWAY_URL="+s.URL, "HALFWAY_TOKEN="+s.Token)
	command.Stdout, command.Stderr = &out, &errs
	_ = command.Run() // the exit code says it
	return out.String(), errs.String(), command.ProcessState.ExitCode()
}
