//go:build unix

package pgtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/testtools"
)

// Pooler runs PgBouncer in transaction mode before the server, on loopback, and returns its address.
func (s *Server) Pooler() (address string) {
	s.t.Helper()
	dir, port := filepath.Dir(s.Data), FreePort()
	// Each transaction gets the server connection that has been idle longest, so that none can count on a session.
	settings := fmt.Sprintf("[databases]\n* = host=%s user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\n"+
		"unix_socket_dir =\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\ndefault_pool_size = 40\n", strings.Replace(s.Address, ":", " port=", 1), port)
	require.NoError(s.t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(settings), 0o644))
	command := exec.CommandContext(s.t.Context(), testtools.Path(s.t, testtools.PgBouncer), "--quiet", "pgbouncer.ini")
	if command.Dir = dir; s.owner != nil {
		command.Args = append(command.Args, "--user=nobody")
	}
	require.NoError(s.t, command.Start())
	s.t.Cleanup(func() { _ = command.Wait() })
	address = "127.0.0.1:" + port
	require.Eventually(s.t, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond, "PgBouncer did not start")
	return address
}
