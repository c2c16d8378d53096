package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// serviceConnections is a service's usual pool.
	serviceConnections = 32
	// eagerVacuum suits tables whose rows live for seconds.
	eagerVacuum = "--autovacuum_naptime=1s"
)

// A database is a running PostgreSQL server.
type database struct {
	url string
	pid int
}

// startPostgres returns once the new server has run firstSQL.
func startPostgres(s *site, firstSQL string, settings ...string) (db database, err error) {
	address, err := freeAddress()
	if err != nil {
		return db, err
	}
	data := filepath.Join(s.dir, "postgres")
	command, err := postgresCommands(s, data)
	if err != nil {
		return db, err
	}
	if err := execute(command("initdb", "--username=bench", "--auth=trust", "--no-locale", "--no-sync")); err != nil {
		return db, err
	}
	db.url = fmt.Sprintf("postgres://bench@%s/postgres?sslmode=disable", address)
	// SIGQUIT skips the last checkpoint, as the data is about to be deleted.
	server, err := s.start(command("postgres", append(settings, "-h", address.IP.String(), "-p", strconv.Itoa(address.Port),
		"--unix_socket_directories=", "--shared_buffers=1GB", "--max_wal_size=8GB",
	)...), syscall.SIGQUIT, func() error { return db.run(s.ctx, firstSQL) })
	if err != nil {
		return db, err
	}
	db.pid = server.PID()
	return db, nil
}

// postgresCommands makes the data directory, and returns a way to run PostgreSQL's programs on it.
func postgresCommands(s *site, data string) (func(name string, args ...string) *exec.Cmd, error) {
	bin := s.opts.PostgresBin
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

// openPool's connections close when ctx ends.
func (db database) openPool(ctx context.Context, size int) (*pgxpool.Pool, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprintf("%s&pool_max_conns=%d", db.url, size))
	if err == nil {
		context.AfterFunc(ctx, pool.Close)
	}
	return pool, err
}

func (db database) run(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, db.url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}
