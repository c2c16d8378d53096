//go:build unix

// Package mysqltest runs a real MySQL or MariaDB for tests, in a temporary directory and
// on a socket there. Only a [Pair] has ports, on loopback. It fails the test if the server is not installed.
package mysqltest

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql" // the "mysql" driver
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/testtools"
)

// Server is one server, which runs until its test ends.
type Server struct {
	// Socket is where it listens.
	Socket string

	t         testing.TB
	process   *os.Process
	source    string
	db        *sql.DB
	databases atomic.Int64
}

// MySQL starts the server that .ci/install-tools installs.
func MySQL(t testing.TB, flags ...string) *Server {
	t.Helper()
	program := testtools.Path(t, testtools.MySQLServer)
	// The X plugin would listen on every address.
	own := []string{"--mysqlx=OFF", "--performance-schema=OFF", "--innodb-redo-log-capacity=32M"}
	return start(t, []string{program, "--initialize-insecure"}, program, own, flags)
}

// MariaDB starts the system's server.
func MariaDB(t testing.TB, flags ...string) *Server {
	t.Helper()
	program, err := exec.LookPath("mariadbd")
	if err != nil {
		program = "/usr/sbin/mariadbd" // not on a Debian user's PATH
	}
	install := []string{"mariadb-install-db", "--auth-root-authentication-method=normal", "--skip-test-db"}
	return start(t, install, program, []string{"--innodb-log-file-size=8M"}, flags)
}

// start gives flags to the installer and the server, and serverFlags to the server alone.
func start(t testing.TB, install []string, program string, flags, serverFlags []string) *Server {
	t.Helper()
	me, err := user.Current()
	require.NoError(t, err)
	// Not t.TempDir, whose path may be too long for a socket.
	dir, err := os.MkdirTemp("", "mysqltest")
	require.NoError(t, err)
	socket, log := filepath.Join(dir, "socket"), filepath.Join(dir, "server.err")
	t.Cleanup(func() {
		if logged, _ := os.ReadFile(log); t.Failed() {
			t.Logf("the end of the server's log:\n%s", logged[max(0, len(logged)-2000):])
		}
		_ = os.RemoveAll(dir)
	})
	flags = append([]string{
		"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--user=" + me.Username,
		"--skip-networking", "--socket=" + socket, "--log-error=" + log,
	}, flags...)
	testtools.Run(t, dir, nil, install[0], append(flags, install[1:]...)...)
	server := exec.CommandContext(t.Context(), program, append(flags, serverFlags...)...)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	s := &Server{Socket: socket, t: t, process: server.Process, source: "root@unix(" + socket + ")/"}
	s.db, err = sql.Open("mysql", s.source)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.db.Close() })
	require.Eventually(t, func() bool { return s.db.PingContext(t.Context()) == nil }, time.Minute, 50*time.Millisecond, "the server did not start")
	return s
}

// Signal can freeze the server (SIGSTOP), let it go on (SIGCONT) or crash it (SIGKILL).
func (s *Server) Signal(signal os.Signal) { require.NoError(s.t, s.process.Signal(signal)) }

// Exec runs a statement as root.
func (s *Server) Exec(statement string) {
	s.t.Helper()
	_, err := s.db.ExecContext(s.t.Context(), statement)
	require.NoError(s.t, err, statement)
}

// NewDatabase makes an empty database, and returns its data source name.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	_, err := s.db.ExecContext(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	return s.source + name
}
