//go:build integration

package fence_test

import (
	"context"
	"database/sql"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	t.Run("work hides that the server rolled back", func(t *testing.T) {
		s := openShop(t, database{fence.MySQL, "mysql", create}, fence.Options{CheckWait: time.Minute})
		s.answerChecks(s.Check)
		half := order("a")
		half.CheckAfter = new("1s")
		_, err := s.Send(t.Context(), half, func(ctx context.Context, tx *sql.Tx) error {
			require.NoError(t, insert("a")(ctx, tx))
			_, err := tx.ExecContext(ctx, "ROLLBACK") // as a deadlock does
			return err
		})
		require.ErrorContains(t, err, "ended before its commit")
		s.wantBoth()
	})
}
