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

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/pgtest"
)

// The README's blocks run as they are written, but for the port.
func TestTheReadmeDeliversTheCommitAndNeverTheRollback(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	address := "127.0.0.1:" + pgtest.FreePort()
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```(?:sh|js)\n(.*?)```").FindAllStringSubmatch(string(readme), 4) {
		blocks = append(blocks, strings.ReplaceAll(match[1], "127.0.0.1:8080", address))
	}
	serve, consumer, commit, rollback := blocks[0], blocks[1], blocks[2], blocks[3]
	env := append(os.Environ(), "HALFWAY_LISTEN="+address, "HALFWAY_DATA="+t.TempDir(), "no_proxy=*")

	start := func(name string, args ...string) *bufio.Scanner {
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
	paste := func(lines string) string {
		command := exec.CommandContext(t.Context(), "sh", "-e", "-c", lines)
		command.Env = env
		output, err := command.Output()
		require.NoError(t, err)
		return string(output)
	}
	next := func(lines *bufio.Scanner) string {
		require.True(t, lines.Scan())
		return lines.Text()
	}

	for log := start("sh", "-c", serve); !strings.Contains(next(log), "msg=listening"); {
		t.Log(log.Text())
	}
	page := start("node", "--no-warnings", "--experimental-websocket", "-e", `const location = { host: "`+address+`" };`+consumer)
	require.Contains(t, paste(commit), `"history"`)
	require.Equal(t, "order-8812 { sku: 'A1', qty: 2 }", next(page))
	require.Contains(t, paste(rollback), `"state":"rolled_back"`)
	paste(`curl ` + address + `/publish -d '{"topic":"orders","key":"marker","body":1}'`)
	require.Equal(t, "marker 1", next(page))
}
