//go:build integration

package fence_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/halfway/halfway/client/fence"
	"github.com/halfway/halfway/e2e/harness/mysqltest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

func TestPostgreSQL(t *testing.T) {
	server := pgtest.Start(t)
	for _, isolation := range []string{"read%20committed", "serializable"} {
		t.Run(isolation, func(t *testing.T) {
			runSuite(t, database{fence.Postgres, "pgx", func(t *testing.T) string {
				return server.NewDatabase(t) + "&default_transaction_isolation=" + isolation
			}})
		})
	}
	t.Run("the documented recipe on node-postgres", func(t *testing.T) { testRecipeOnNodePostgres(t, server.NewDatabase(t)) })
	t.Run("instances start together", func(t *testing.T) {
		s := openShop(t, database{fence.Postgres, "pgx", func(t *testing.T) string { return server.NewDatabase(t) }}, fence.Options{})
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				f, err := fence.Open(t.Context(), s.db, s.dialect, s.client, fence.Options{TablePrefix: "fresh"})
				if assert.NoError(t, err) {
					f.Close()
				}
			})
		}
		all.Wait()
	})
}

func TestMySQL(t *testing.T) { runMySQLSuite(t, mysqltest.MySQL(t), "transaction_isolation") }

func TestMariaDB(t *testing.T) { runMySQLSuite(t, mysqltest.MariaDB(t), "tx_isolation") }

func runMySQLSuite(t *testing.T, server *mysqltest.Server, isolationVariable string) {
	create := func(t *testing.T) string { return server.NewDatabase(t) }
	odd := "?" + isolationVariable + "=%27READ-UNCOMMITTED%27&clientFoundRows=true&charset=utf8mb3"
	for name, settings := range map[string]string{"defaults": "", "odd settings": odd} {
		t.Run(name, func(t *testing.T) {
			runSuite(t, database{fence.MySQL, "mysql", func(t *testing.T) string { return create(t) + settings }})
		})
	}
	for name, test := range map[string]func(*testing.T, database){
		"work hides that the server rolled back": testHiddenRollback,
		"a check that gave up stops waiting":     testAbandonedCheck,
		"pooled connections keep their settings": testSessionIsLeftAlone,
		"purge waits for no open transaction":    testPurgeBesideOpenWork,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, database{fence.MySQL, "mysql", create})
		})
	}
}
