//go:build unix

// Package pgtest runs a real PostgreSQL for tests, on loopback and in a temporary
// directory. It fails the test if PostgreSQL's server programs are not installed.
package pgtest

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver
	"github.com/stretchr/testify/require"
)

// Server is one PostgreSQL server, which keeps its port and its data across restarts.
type Server struct {
	// Address is its host and port.
	Address string
	// Data is its data directory.
	Data string

	t         testing.TB
	bin       string
	owner     *syscall.Credential
	options   string
	databases atomic.Int64
}

// Start runs a new server until the test ends. Each setting is "name=value", with no spaces.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := prepare(t, settings)
	s.Run("initdb", "-D", s.Data, "--username=postgres", "--auth=trust", "--no-locale", "--encoding=UTF8", "--no-sync")
	s.Start()
	return s
}

// Standby runs a streaming copy of the server, whose application_name is "standby".
func (s *Server) Standby(settings ...string) *Server {
	s.t.Helper()
	standby := prepare(s.t, settings)
	standby.Run("pg_basebackup", "-D", standby.Data, "--dbname", s.URL("postgres")+"&application_name=standby",
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.Start()
	return standby
}

func prepare(t testing.TB, settings []string) *Server {
	t.Helper()
	// Not t.TempDir, which another user cannot enter.
	dir, err := os.MkdirTemp("", "pgtest")
	require.NoError(t, err)
	port := FreePort()
	s := &Server{
		Address: "127.0.0.1:" + port, Data: filepath.Join(dir, "data"), t: t, bin: binDir(t),
		options: "-h 127.0.0.1 -p " + port + " -c unix_socket_directories=",
	}
	for _, setting := range settings {
		s.options += " -c " + setting
	}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		nobody, err := user.Lookup("nobody")
		require.NoError(t, err)
		s.owner = new(syscall.Credential)
		_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &s.owner.Uid, &s.owner.Gid)
		require.NoError(t, err)
		require.NoError(t, os.Chown(dir, int(s.owner.Uid), int(s.owner.Gid)))
	}
	t.Cleanup(func() {
		_ = s.command("pg_ctl", "-D", s.Data, "stop", "-m", "immediate").Run() // it may be stopped already
		if t.Failed() {
			log := s.Log()
			t.Logf("the end of PostgreSQL's log:\n%s", log[max(0, len(log)-4000):])
		}
		_ = os.RemoveAll(dir)
	})
	return s
}

// FreePort finds a loopback port below those that the system hands out, so that it is still free at a restart.
func FreePort() string {
	for {
		port := strconv.Itoa(10000 + rand.IntN(22000))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// binDir looks where Debian keeps the programs, and then on the PATH.
func binDir(t testing.TB) string {
	t.Helper()
	if installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(installed) > 0 {
		return filepath.Dir(installed[len(installed)-1])
	}
	initdb, err := exec.LookPath("initdb")
	require.NoError(t, err, "install PostgreSQL's server")
	return filepath.Dir(initdb)
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(context.Background(), filepath.Join(s.bin, program), args...)
	command.Dir, command.SysProcAttr = filepath.Dir(s.Data), &syscall.SysProcAttr{Credential: s.owner}
	return command
}

// Run runs one of PostgreSQL's programs as the server's user.
func (s *Server) Run(program string, args ...string) {
	s.t.Helper()
	output, err := s.command(program, args...).CombinedOutput()
	require.NoError(s.t, err, "%s: %s", program, output)
}

// Start runs a stopped server, and returns once it takes connections.
func (s *Server) Start() {
	s.t.Helper()
	s.Run("pg_ctl", "-D", s.Data, "start", "-l", s.Data+".log", "-o", s.options)
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() { s.Run("pg_ctl", "-D", s.Data, "stop", "-m", "fast") }

// Crash ends the server with no checkpoint, so that its next start must recover.
func (s *Server) Crash() { s.Run("pg_ctl", "-D", s.Data, "stop", "-m", "immediate") }

// Promote makes a standby the primary.
func (s *Server) Promote() { s.Run("pg_ctl", "-D", s.Data, "promote") }

// Log is all that the server has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(s.Data + ".log") // absent before the first start
	return string(log)
}

// URL names one of the server's databases. "postgres" always exists.
func (s *Server) URL(database string) string {
	return "postgres://postgres@" + s.Address + "/" + database + "?sslmode=disable"
}

// NewDatabase makes an empty database, and returns its URL.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	db, err := sql.Open("pgx", s.URL("postgres"))
	require.NoError(t, err)
	defer db.Close()
	name := fmt.Sprint("test", s.databases.Add(1))
	_, err = db.ExecContext(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	return s.URL(name)
}
