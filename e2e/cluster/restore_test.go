//go:build integration

package cluster

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

func TestBackupMovesFromBadgerToPostgresAndBack(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	shop := moveIn(g, "shop", 1)
	l := fleet{g}.load(t, rootToken)
	l.finish()
	file := filepath.Join(t.TempDir(), "halfway.backup")

	for _, flag := range []string{"--postgres", "--data"} {
		epoch := epochOf(g.Holding(shop.admin))
		before := records(t, g)
		output, err := gatewaytest.Tool(t, "backup", "--url", g.URL, "--token", rootToken, "--out", file)
		require.NoError(t, err, output)
		g.Stop()

		g.Postgres, g.Data = "", t.TempDir()
		target := g.Data
		if flag == "--postgres" {
			target = gatewaytest.NewDatabase(t)
			g.Postgres = target
		}
		output, err = gatewaytest.Tool(t, "restore", flag, target, file)
		require.NoError(t, err, output)
		_, err = gatewaytest.Tool(t, "restore", flag, target, file)
		require.Error(t, err, "a restore over data is refused")
		g.Start()

		restored := g.Holding(shop.admin)
		awaitStatus(t, restored, "/topics", 200)
		assert.NotEqual(t, epoch, epochOf(restored))
		var changed []string
		after := records(t, g)
		for stored, value := range before {
			if _, key := store.SplitKey(stored); after[stored] != value && key != record.RestoredKey {
				changed = append(changed, key)
			}
		}
		assert.Equal(t, []string{record.EpochKey, record.EpochKey}, changed, "besides the time of the restore, only each namespace's epoch changes")
		assert.Equal(t, api.StatePending, gatewaytest.Get[api.Transaction](restored, "/tx/open").State)
		restored.Do("POST", "/publish", message).Expect(201)
	}
}
