package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/halfway/halfway/bench/internal/proc"
)

// cacheDir holds what the benchmark builds or fetches, so that the next run need not.
const cacheDir = ".cache"

var loopback = net.IPv4(127, 0, 0, 1)

// A site is a fresh directory and the processes that work in it. None of them outlasts it.
type site struct {
	opts      *options
	ctx       context.Context // ends on a signal, or when one of the processes dies
	fail      context.CancelCauseFunc
	dir       string
	processes *[]*proc.Process
}

// within runs work on a new site inside this one.
func (s *site) within(work func(*site) error) (err error) {
	inner := &site{opts: s.opts, processes: new([]*proc.Process)}
	if inner.dir, err = os.MkdirTemp(s.dir, "halfway-bench-"); err != nil {
		return err
	}
	inner.ctx, inner.fail = context.WithCancelCause(s.ctx)
	defer func() {
		if err != nil {
			// A server's death breaks its sockets just before we hear of it, and explains more.
			if cause := sleep(inner.ctx, 100*time.Millisecond); cause != nil && !errors.Is(err, cause) {
				err = cause
			}
		}
		inner.fail(nil)
		for _, p := range slices.Backward(*inner.processes) {
			_ = p.Stop() // peers differ in the status that they exit with, and the figures are taken
		}
		err = errors.Join(err, os.RemoveAll(inner.dir))
	}()
	// PostgreSQL may run as another user, who must be able to pass through.
	if err := os.Chmod(inner.dir, 0o711); err != nil {
		return err
	}
	return work(inner)
}

// with is the same site, under other options.
func (s *site) with(change func(*options)) *site {
	twin, opts := *s, *s.opts
	change(&opts)
	twin.opts = &opts
	return &twin
}

// secured is the same site, with gateways that demand a token and speak TLS.
func (s *site) secured() *site {
	return s.with(func(o *options) { o.Token, o.TLS = cmp.Or(o.Token, string(appendRandomID(nil))), true })
}

// start runs a process, and waits until ready succeeds. The signal stop will end it.
func (s *site) start(cmd *exec.Cmd, stop syscall.Signal, ready func() error) (*proc.Process, error) {
	p, err := proc.Start(cmd, stop, s.dir, s.fail)
	if err != nil {
		return nil, err
	}
	*s.processes = append(*s.processes, p)
	if err := s.await(ready); err != nil {
		return nil, fmt.Errorf("start %s: %w", filepath.Base(cmd.Path), err)
	}
	return p, nil
}

// await tries until check succeeds. Its pauses stay near 2% of the wait, so that it can be timed.
func (s *site) await(check func() error) error {
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		}
		if time.Since(began) > s.opts.Patience {
			return fmt.Errorf("after %s: %w", s.opts.Patience, err)
		}
		if err := sleep(s.ctx, time.Millisecond+time.Since(began)/50); err != nil {
			return err
		}
	}
}

// execute runs a command to its end, and shows its output only if it fails.
func execute(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// built remembers binaries, so that every round measures the same one.
var built = map[string]string{}

// build compiles a package of the module in moduleDir, and returns the binary's path.
func (s *site) build(name, moduleDir, pkg string) (string, error) {
	if binary, done := built[name]; done {
		return binary, nil
	}
	binary, err := filepath.Abs(filepath.Join(cacheDir, name))
	if err != nil {
		return "", err
	}
	progress("building %s", name)
	cmd := exec.CommandContext(s.ctx, "go", "build", "-C", moduleDir, "-o", binary, pkg)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := execute(cmd); err != nil {
		return "", err
	}
	built[name] = binary
	return binary, nil
}

func freeAddress() (*net.TCPAddr, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback})
	if err != nil {
		return nil, err
	}
	return listener.Addr().(*net.TCPAddr), listener.Close()
}

// listening is a readiness check for a server that has no better one.
func listening(address *net.TCPAddr) func() error {
	return func() error {
		conn, err := net.DialTCP("tcp", nil, address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
