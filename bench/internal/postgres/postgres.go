// Package postgres runs a PostgreSQL server for the length of a trial.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/halfway/halfway/bench/internal/site"
)

const (
	// ServiceConnections is a service's usual pool.
	ServiceConnections = 32
	// EagerVacuum suits tables whose rows live for seconds.
	EagerVacuum = "--autovacuum_naptime=1s"
)

// A Database is one on a running server.
type Database struct {
	URL string
	PID int
}

// Start returns once the new server has run firstSQL.
func Start(s *site.Site, firstSQL string, settings ...string) (db Database, err error) {
	address, err := site.FreeAddress()
	if err != nil {
		return db, err
	}
	data := filepath.Join(s.Dir, "postgres")
	command, err := postgresCommands(s, data)
	if err != nil {
		return db, err
	}
	if err := site.Execute(command("initdb", "--username=bench", "--auth=trust", "--no-locale", "--no-sync")); err != nil {
		return db, err
	}
	db.URL = fmt.Sprintf("postgres://bench@%s/postgres?sslmode=disable", address)
	// SIGQUIT skips the last checkpoint, as the data is about to be deleted.
	server, err := s.Start(command("postgres", append(settings, "-h", address.IP.String(), "-p", strconv.Itoa(address.Port),
		"--unix_socket_directories=", "--shared_buffers=1GB", "--max_wal_size=8GB",
	)...), syscall.SIGQUIT, func() error { return db.Run(s.Ctx, firstSQL) })
	if err != nil {
		return db, err
	}
	db.PID = server.PID()
	return db, nil
}

// postgresCommands makes the data directory, and returns a way to run PostgreSQL's programs on it.
func postgresCommands(s *site.Site, data string) (func(name string, args ...string) *exec.Cmd, error) {
	bin := s.Options.PostgresBin
	if bin == "" {
		installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is well formed
		if len(installed) == 0 {
			return nil, errors.New("install PostgreSQL, or pass the directory of its initdb as --postgres-bin")
		}
		bin = filepath.Dir(installed[len(installed)-1])
	}
	if err := os.Mkdir(data, 0o700); err != nil {
		return nil, err
	}
	var owner *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return nil, err
		}
		owner = new(syscall.Credential)
		if _, err := fmt.Sscan(nobody.Uid+" "+nobody.Gid, &owner.Uid, &owner.Gid); err != nil {
			return nil, err
		}
		if err := os.Chown(data, int(owner.Uid), int(owner.Gid)); err != nil {
			return nil, err
		}
	}
	return func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append([]string{"-D", data}, args...)...)
		cmd.Dir, cmd.SysProcAttr = data, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}, nil
}

// Create adds an empty database to the server.
func (db Database) Create(ctx context.Context) (Database, error) {
	name := "x" + strings.ToLower(rand.Text())
	address, _ := url.Parse(db.URL) // Start made it
	address.Path = name
	return Database{address.String(), db.PID}, db.Run(ctx, "CREATE DATABASE "+name)
}

// OpenPool's connections close when ctx ends.
func (db Database) OpenPool(ctx context.Context, size int) (*pgxpool.Pool, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprintf("%s&pool_max_conns=%d", db.URL, size))
	if err == nil {
		context.AfterFunc(ctx, pool.Close)
	}
	return pool, err
}

// Run runs SQL on a connection of its own.
func (db Database) Run(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, db.URL)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}
