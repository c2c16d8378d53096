// Package site gives each trial a fresh directory, and ends the processes that it starts.
package site

import (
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

	"github.com/halfway/halfway/bench/internal/options"
	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
)

// cacheDir holds what the benchmark builds or fetches, so that the next run need not.
const cacheDir = ".cache"

var loopback = net.IPv4(127, 0, 0, 1)

// A Site is a fresh directory and the processes that work in it. None of them outlasts it.
type Site struct {
	Options   *options.Options
	Ctx       context.Context // ends on a signal, or when one of the processes dies
	fail      context.CancelCauseFunc
	Dir       string
	processes *[]*proc.Process
}

// New is the outermost one, in --dir. It runs nothing itself.
func New(ctx context.Context, opts *options.Options) *Site {
	return &Site{Ctx: ctx, Options: opts, Dir: opts.Dir}
}

// Within runs work on a new site inside this one.
func (s *Site) Within(work func(*Site) error) (err error) {
	inner := &Site{Options: s.Options, processes: new([]*proc.Process)}
	if inner.Dir, err = os.MkdirTemp(s.Dir, "halfway-bench-"); err != nil {
		return err
	}
	inner.Ctx, inner.fail = context.WithCancelCause(s.Ctx)
	defer func() {
		if err != nil {
			// A server's death breaks its sockets just before we hear of it, and explains more.
			if cause := Sleep(inner.Ctx, 100*time.Millisecond); cause != nil && !errors.Is(err, cause) {
				err = cause
			}
		}
		inner.fail(nil)
		for _, p := range slices.Backward(*inner.processes) {
			_ = p.Stop() // peers differ in the status that they exit with, and the figures are taken
		}
		err = errors.Join(err, os.RemoveAll(inner.Dir))
	}()
	// PostgreSQL may run as another user, who must be able to pass through.
	if err := os.Chmod(inner.Dir, 0o711); err != nil {
		return err
	}
	return work(inner)
}

// With is the same site, under other options.
func (s *Site) With(change func(*options.Options)) *Site {
	twin, opts := *s, *s.Options
	change(&opts)
	twin.Options = &opts
	return &twin
}

// Start runs a process, and waits until ready succeeds. The signal stop will end it.
func (s *Site) Start(cmd *exec.Cmd, stop syscall.Signal, ready func() error) (*proc.Process, error) {
	p, err := proc.Start(cmd, stop, s.Dir, s.fail)
	if err != nil {
		return nil, err
	}
	*s.processes = append(*s.processes, p)
	if err := s.Await(ready); err != nil {
		return nil, fmt.Errorf("start %s: %w", filepath.Base(cmd.Path), err)
	}
	return p, nil
}

// Await tries until check succeeds. Its pauses stay near 2% of the wait, so that it can be timed.
func (s *Site) Await(check func() error) error {
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		}
		if time.Since(began) > s.Options.Patience {
			return fmt.Errorf("after %s: %w", s.Options.Patience, err)
		}
		if err := Sleep(s.Ctx, time.Millisecond+time.Since(began)/50); err != nil {
			return err
		}
	}
}

// Execute runs a command to its end, and shows its output only if it fails.
func Execute(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// built remembers what Once has made, so that every round measures the same build.
var built = map[string]string{}

// Once makes something in the cache, the first time that a run needs it. Create gets a path to use, and returns what callers need.
func Once(name string, create func(path string) (string, error)) (string, error) {
	if result, done := built[name]; done {
		return result, nil
	}
	path, err := filepath.Abs(filepath.Join(cacheDir, name))
	if err != nil {
		return "", err
	}
	report.Progress("building %s", name)
	result, err := create(path)
	if err == nil {
		built[name] = result
	}
	return result, err
}

// Build compiles a package of the module in moduleDir, and returns the binary's path.
func (s *Site) Build(name, moduleDir, pkg string) (string, error) {
	return Once(name, func(binary string) (string, error) {
		cmd := exec.CommandContext(s.Ctx, "go", "build", "-C", moduleDir, "-o", binary, pkg)
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
		return binary, Execute(cmd)
	})
}

// FreeAddress is a port on loopback that nothing listens on.
func FreeAddress() (*net.TCPAddr, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback})
	if err != nil {
		return nil, err
	}
	return listener.Addr().(*net.TCPAddr), listener.Close()
}

// Listening is a readiness check for a server that has no better one.
func Listening(address *net.TCPAddr) func() error {
	return func() error {
		conn, err := net.DialTCP("tcp", nil, address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// Sleep fails if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
