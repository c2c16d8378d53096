//go:build integration

package fence_test

import (
	"context"
	"database/sql"
	"fmt"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/client/fence"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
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

func TestMariaDB(t *testing.T) {
	create := startMariaDB(t)
	for name, settings := range map[string]string{"defaults": "", "dirty reads": "?tx_isolation=%27READ-UNCOMMITTED%27&clientFoundRows=true"} {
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

func startMariaDB(t *testing.T) (create func(*testing.T) string) {
	me, err := user.Current()
	require.NoError(t, err)
	dir, port := t.TempDir(), pgtest.FreePort()
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--user=" + me.Username, "--innodb-log-file-size=8M"}
	output, err := exec.Command("mariadb-install-db", append(common, "--auth-root-authentication-method=normal", "--skip-test-db")...).CombinedOutput()
	require.NoError(t, err, "install MariaDB's server: %s", output)
	program, err := exec.LookPath("mariadbd")
	if err != nil {
		program = "/usr/sbin/mariadbd" // not on a Debian user's PATH
	}
	server := exec.CommandContext(t.Context(), program, append(common, "--bind-address=127.0.0.1", "--port="+port, "--socket="+filepath.Join(dir, "socket"))...)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	source := "root@tcp(127.0.0.1:" + port + ")/"
	db, err := sql.Open("mysql", source)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	require.Eventually(t, func() bool { return db.Ping() == nil }, gatewaytest.Patience, 50*time.Millisecond)
	var databases atomic.Int64
	return func(t *testing.T) string {
		name := fmt.Sprint("shop", databases.Add(1))
		_, err := db.Exec("CREATE DATABASE " + name)
		require.NoError(t, err)
		return source + name
	}
}
