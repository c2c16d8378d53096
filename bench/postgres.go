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
)

// startPostgres returns once the new server has run firstSQL.
func startPostgres(s *site, firstSQL string, settings ...string) (url string, pid int, err error) {
	address, err := freeAddress()
	if err != nil {
		return "", 0, err
	}
	data := filepath.Join(s.dir, "postgres")
	command, err := postgresCommands(s, data)
	if err != nil {
		return "", 0, err
	}
	if err := execute(command("initdb", "--username=bench", "--auth=trust", "--no-locale", "--no-sync")); err != nil {
		return "", 0, err
	}
	url = fmt.Sprintf("postgres://bench@%s/postgres?sslmode=disable", address)
	// SIGQUIT skips the last checkpoint, as the data is about to be deleted.
	server, err := s.start(command("postgres", append(settings, "-h", address.IP.String(), "-p", strconv.Itoa(address.Port),
		"--unix_socket_directories=", "--shared_buffers=1GB", "--max_wal_size=8GB",
	)...), syscall.SIGQUIT, func() error { return runSQL(s.ctx, url, firstSQL) })
	if err != nil {
		return "", 0, err
	}
	return url, server.PID(), nil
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

func runSQL(ctx context.Context, url, sql string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}
