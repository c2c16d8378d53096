//go:build integration && unix

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/doctest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

// The README's blocks run as they are written, but for the port and the database.
func TestTheReadmeDeliversTheCommitAndNeverTheRollback(t *testing.T) {
	t.Parallel()
	address, database := "127.0.0.1:"+pgtest.FreePort(), "'"+gatewaytest.NewDatabase(t)+"'"
	blocks := doctest.Blocks(t, "../README.md", strings.NewReplacer("127.0.0.1:8080", address, "postgres://localhost/shop", database))
	serve, consumer, commit, rollback, serveFenced, fenced := blocks[0], blocks[1], blocks[2], blocks[3], blocks[4], blocks[5]
	clone := doctest.Terminal{Dir: "..", Env: []string{"HALFWAY_LISTEN=" + address, "HALFWAY_DATA=" + t.TempDir()}}

	open := func(t *testing.T, serve string) (nextLine func() string) {
		clone.Serve(t, serve)
		return clone.Start(t, "node", "--no-warnings", "--experimental-websocket", "-e", `const location = { host: "`+address+`" };`+consumer)
	}

	t.Run("the first message", func(t *testing.T) {
		nextLine := open(t, serve)
		require.Contains(t, clone.Paste(t, commit), `"history"`)
		require.Equal(t, "order-8812 { sku: 'A1', qty: 2 }", nextLine())
		require.Contains(t, clone.Paste(t, rollback), `"state":"rolled_back"`)
		clone.Paste(t, `curl `+address+`/publish -d '{"topic":"orders","key":"marker","body":1}'`)
		require.Equal(t, "marker 1", nextLine())
	})
	t.Run("with your database", func(t *testing.T) {
		nextLine := open(t, serveFenced)
		clone.Await(t, "psql "+database+" -c 'TABLE halfway_fence'")
		require.NotContains(t, clone.Paste(t, fenced), "no_check_url")
		for _, line := range []string{"order-8812 { sku: 'A1', qty: 2 }", "marker 1", "order-8814 { sku: 'C3', qty: 5 }"} {
			require.Equal(t, line, nextLine())
		}
	})
}
