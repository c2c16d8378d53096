//go:build integration && unix

package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

// The README's blocks run as they are written, but for the port and the database.
func TestTheReadmeDeliversTheCommitAndNeverTheRollback(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	address, database := "127.0.0.1:"+pgtest.FreePort(), gatewaytest.NewDatabase(t)
	moved := strings.NewReplacer("127.0.0.1:8080", address, "postgres://localhost/shop", "'"+database+"'")
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```(?:sh|js)\n(.*?)```").FindAllStringSubmatch(string(readme), 6) {
		blocks = append(blocks, moved.Replace(match[1]))
	}
	serve, consumer, commit, rollback, serveFenced, fenced := blocks[0], blocks[1], blocks[2], blocks[3], blocks[4], blocks[5]
	env := append(os.Environ(), "HALFWAY_LISTEN="+address, "HALFWAY_DATA="+t.TempDir(), "no_proxy=*")

	// start runs a program until t ends.
	start := func(t *testing.T, name string, args ...string) *bufio.Scanner {
		command := exec.CommandContext(t.Context(), name, args...)
		command.Dir, command.Env, command.SysProcAttr = "..", env, &syscall.SysProcAttr{Setpgid: true}
		command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
		output, err := command.StdoutPipe()
		require.NoError(t, err)
		command.Stderr = command.Stdout
		require.NoError(t, command.Start())
		t.Cleanup(func() {
			_, _ = io.Copy(io.Discard, output)
			_ = command.Wait()
		})
		return bufio.NewScanner(output)
	}
	paste := func(t *testing.T, lines string) string {
		command := exec.CommandContext(t.Context(), "sh", "-e", "-c", lines)
		command.Env = env
		output, err := command.Output()
		require.NoError(t, err)
		return string(output)
	}
	next := func(t *testing.T, lines *bufio.Scanner) string {
		require.True(t, lines.Scan())
		return lines.Text()
	}

	open := func(t *testing.T, serve string) (page *bufio.Scanner) {
		for log := start(t, "sh", "-c", serve); !strings.Contains(next(t, log), "msg=listening"); {
			t.Log(log.Text())
		}
		return start(t, "node", "--no-warnings", "--experimental-websocket", "-e", `const location = { host: "`+address+`" };`+consumer)
	}

	t.Run("the first message", func(t *testing.T) {
		page := open(t, serve)
		require.Contains(t, paste(t, commit), `"history"`)
		require.Equal(t, "order-8812 { sku: 'A1', qty: 2 }", next(t, page))
		require.Contains(t, paste(t, rollback), `"state":"rolled_back"`)
		paste(t, `curl `+address+`/publish -d '{"topic":"orders","key":"marker","body":1}'`)
		require.Equal(t, "marker 1", next(t, page))
	})
	t.Run("with your database", func(t *testing.T) {
		page := open(t, serveFenced)
		require.Eventually(t, func() bool {
			return exec.CommandContext(t.Context(), "psql", database, "-c", "TABLE halfway_fence").Run() == nil
		}, gatewaytest.Patience, 50*time.Millisecond)
		require.NotContains(t, paste(t, fenced), "no_check_url")
		for _, line := range []string{"order-8812 { sku: 'A1', qty: 2 }", "marker 1", "order-8814 { sku: 'C3', qty: 5 }"} {
			require.Equal(t, line, next(t, page))
		}
	})
}
