// Package proc starts and stops child processes on Linux, and reads what they use.
package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	stopGrace    = time.Minute
	logTailBytes = 2000
)

// Process is a running child.
type Process struct {
	stopSignal syscall.Signal
	cmd        *exec.Cmd
	logPath    string
	stopping   atomic.Bool
	exited     chan struct{}
}

// Start runs cmd with its output in a file in logDir. It calls died if the process ends before Stop.
func Start(cmd *exec.Cmd, stopSignal syscall.Signal, logDir string, died func(error)) (*Process, error) {
	log, err := os.CreateTemp(logDir, "*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// In a group of its own it misses the terminal's Ctrl-C, so that we stop things in order.
	cmd.SysProcAttr.Setpgid = true
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{stopSignal: stopSignal, cmd: cmd, logPath: log.Name(), exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the exit status is in ProcessState
		if !p.stopping.Load() {
			died(p.exitError())
		}
	}()
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop asks the process to end, kills it if it will not, and waits. It reports an exit that was
// not clean, and is safe to repeat.
func (p *Process) Stop() error {
	p.stopping.Store(true)
	_ = p.cmd.Process.Signal(p.stopSignal) // fails only if it has ended
	kill := time.AfterFunc(stopGrace, func() { _ = syscall.Kill(-p.PID(), syscall.SIGKILL) })
	<-p.exited
	kill.Stop()
	if !p.cmd.ProcessState.Success() {
		return p.exitError()
	}
	return nil
}

func (p *Process) exitError() error {
	log, _ := os.ReadFile(p.logPath) // without the log there is still the exit status to tell
	log = log[max(0, len(log)-logTailBytes):]
	return fmt.Errorf("%s ended (%s); its log ends:\n%s", filepath.Base(p.cmd.Path), p.cmd.ProcessState, log)
}

// FollowGoRun passes the death of a parent `go run` on to this process as SIGTERM: the go command
// dies of that signal without forwarding it.
func FollowGoRun() error {
	parent, err := procfs.NewProc(os.Getppid())
	if err != nil {
		return nil //nolint:nilerr // a parent that we cannot see is not our go command
	}
	if name, _ := parent.Comm(); name != "go" {
		return nil
	}
	return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGTERM), 0, 0, 0)
}
