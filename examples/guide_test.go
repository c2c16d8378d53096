//go:build integration && unix

package examples

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/doctest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

// Every block of the guide runs as it is written, but for the gateway's port. The first check comes sooner, to save time.
func TestTheGuideDeliversACrashedOrderAndNeverARolledBackOne(t *testing.T) {
	t.Parallel()
	address := "127.0.0.1:" + pgtest.FreePort()
	blocks := doctest.Blocks(t, "../docs/guide.md", strings.NewReplacer("127.0.0.1:8080", address))
	require.Len(t, blocks, 11)
	install, prepare, serve, producer, consumer, consume := blocks[0], blocks[1], blocks[2], blocks[3], blocks[4], blocks[5]
	order, rollBack, crash, replay, compare := blocks[6], blocks[7], blocks[8], blocks[9], blocks[10]

	bin := t.TempDir()
	doctest.Terminal{Dir: "..", Env: []string{"GOBIN=" + bin, "GOFLAGS=" + os.Getenv("GOFLAGS") + " -pgo=off"}}.Paste(t, install)

	// pip finds the libraries where the Python example has them, so the test downloads nothing.
	libraries := doctest.Terminal{Dir: "python"}.Paste(t, `.venv/bin/python -c 'import site; print(site.getsitepackages()[0], end="")'`)
	_, port, err := net.SplitHostPort(pgtest.Start(t).Address)
	require.NoError(t, err)
	shop := doctest.Terminal{Dir: t.TempDir(), Env: []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "PYTHONPATH=" + libraries, "PIP_NO_INDEX=1", "PGPORT=" + port, "PGUSER=postgres",
		"HALFWAY_LISTEN=" + address, "HALFWAY_URL=http://" + address, "HALFWAY_CHECK_AFTER=2s",
	}}
	shop.Paste(t, prepare)
	require.NoError(t, os.WriteFile(filepath.Join(shop.Dir, "producer.py"), []byte(producer), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(shop.Dir, "consumer.py"), []byte(consumer), 0o600))
	shop.Serve(t, serve)
	shop.Await(t, "psql postgres://localhost/shop -c 'TABLE halfway_fence'")
	nextLine := shop.Start(t, "sh", "-c", consume)

	shop.Paste(t, order)
	require.Equal(t, "reserved order-1", nextLine())

	output, err := shop.Try(t, rollBack)
	require.Error(t, err)
	require.Contains(t, output, "CheckViolation")
	shop.Await(t, "gateway tx list --state rolled_back | grep order-2")

	_, err = shop.Try(t, crash)
	require.Error(t, err)
	require.Equal(t, "reserved order-3", nextLine())
	var crashed api.Transaction
	require.NoError(t, json.Unmarshal([]byte(shop.Paste(t, "gateway tx list --key order-3 --json")), &crashed))
	require.Greater(t, crashed.DecidedAt.Sub(crashed.CreatedAt), 1500*time.Millisecond, "the schedule decided it, and no recheck")

	shop.Paste(t, replay)
	require.Equal(t, "ignored order-1", nextLine())
	require.Equal(t, "ignored order-3", nextLine())
	require.Regexp(t, `\s7 \| +7\s`, shop.Paste(t, compare))
}
