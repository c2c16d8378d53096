package gatewaytest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a test waits for an event before it fails.
const Patience = 60 * time.Second

// RootToken is the root admin token of a gateway from NewWithLogin. Stored fixtures name it.
const RootToken = "the-admin-token-of-these-tests"

// Patiently returns a context that lasts for Patience.
func Patiently(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Gateway is one gateway, which keeps its address and its data across restarts.
// Its exported fields may be changed before a start.
type Gateway struct {
	URL  string
	Data string
	// Postgres, if set, is the URL of a database that takes the place of Data.
	Postgres string
	// Command is the binary, after any wrapper that execs it.
	Command []string
	Args    []string
	Env     []string
	// Token, if set, is sent with every request.
	Token string

	t       testing.TB
	address string
	client  *http.Client
	process *exec.Cmd
	exited  chan struct{}
	log     *logBuffer
}

// Start runs a gateway with the given flags, until the test ends.
func Start(t testing.TB, args ...string) *Gateway {
	t.Helper()
	g := New(t, args...)
	g.Start()
	return g
}

// New prepares a gateway without starting it.
func New(t testing.TB, args ...string) *Gateway {
	t.Helper()
	g := &Gateway{
		Data: t.TempDir(), Postgres: chosenDatabase(t), Command: []string{Binary(t)}, Args: args, t: t, log: &logBuffer{},
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}, Timeout: Patience},
	}
	t.Cleanup(func() {
		g.Kill()
		if strings.Contains(g.Log(), "DATA RACE") || strings.Contains(g.Log(), "panic") {
			t.Error("the gateway raced or panicked")
		}
		if t.Failed() {
			t.Logf("the gateway's log:\n%s", g.Log())
		}
	})
	return g
}

// NewWithLogin is New for a gateway that demands a token, and is sent RootToken.
func NewWithLogin(t testing.TB, args ...string) *Gateway {
	t.Helper()
	g := New(t, append(args, "--admin-token", RootToken)...)
	g.Token = RootToken
	return g
}

// Holding is the same gateway, as someone with another token meets it.
func (g *Gateway) Holding(token string) *Gateway {
	other := *g
	other.Token = token
	return &other
}

// Start runs the process, and returns once it listens.
func (g *Gateway) Start() {
	g.t.Helper()
	require.NoError(g.t, g.TryStart())
}

// TryStart is Start for a gateway that may refuse. The error holds what it printed.
func (g *Gateway) TryStart() error {
	for first := g.address == ""; ; {
		if first {
			// Below the ports that the system hands out, so that it is still free at a restart.
			g.address = fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(22000))
			g.URL = "http://" + g.address
		}
		if err := g.launch(); err == nil || !first || !strings.Contains(err.Error(), "already in use") {
			return err
		}
	}
}

func (g *Gateway) launch() error {
	args := append(append(append([]string{}, g.Command[1:]...), "--listen", g.address, "--data", g.Data), g.Args...)
	if g.Postgres != "" {
		args = append(args, "--postgres", g.Postgres)
	}
	process, exited := exec.CommandContext(context.Background(), g.Command[0], args...), make(chan struct{})
	process.Env = append(append(os.Environ(), "GORACE=atexit_sleep_ms=0"), g.Env...)
	process.Stdout, process.Stderr = g.log, g.log
	before, listening := len(g.Log()), g.log.await("listening")
	if err := process.Start(); err != nil {
		return err
	}
	g.process, g.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	select {
	case <-listening:
		return nil
	case <-exited:
		return fmt.Errorf("the gateway exited with %d: %s", process.ProcessState.ExitCode(), g.Log()[before:])
	case <-time.After(Patience):
		return fmt.Errorf("the gateway did not start: %s", g.Log()[before:])
	}
}

// PID is the process's id.
func (g *Gateway) PID() int { return g.process.Process.Pid }

// Signal sends the process a signal.
func (g *Gateway) Signal(signal os.Signal) { _ = g.process.Process.Signal(signal) }

// Exited is closed once the latest process has ended.
func (g *Gateway) Exited() <-chan struct{} { return g.exited }

// Wait returns the process's exit code, once it has one.
func (g *Gateway) Wait() int {
	g.t.Helper()
	select {
	case <-g.exited:
	case <-time.After(Patience):
		require.FailNow(g.t, "the gateway did not exit")
	}
	g.client.CloseIdleConnections()
	return g.process.ProcessState.ExitCode()
}

// Kill is kill -9.
func (g *Gateway) Kill() {
	if g.process != nil {
		g.Signal(os.Kill)
		g.Wait()
	}
}

// Stop sends SIGTERM, and expects a clean exit.
func (g *Gateway) Stop() {
	g.t.Helper()
	g.Signal(syscall.SIGTERM)
	require.Zero(g.t, g.Wait(), "exit code")
}

// Restart is Stop, then Start.
func (g *Gateway) Restart() {
	g.t.Helper()
	g.Stop()
	g.Start()
}

// Log is all that the gateway has printed, over all its starts.
func (g *Gateway) Log() string { return g.log.String() }

type logBuffer struct {
	mutex  sync.Mutex
	text   bytes.Buffer
	from   int
	wanted string
	found  chan struct{}
}

// await returns a channel that is closed when the word is next printed as a log message.
func (l *logBuffer) await(word string) <-chan struct{} {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.from, l.wanted, l.found = l.text.Len(), word, make(chan struct{})
	return l.found
}

func (l *logBuffer) Write(text []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.text.Write(text)
	if l.found != nil {
		if fresh := l.text.String()[l.from:]; strings.Contains(fresh, "msg="+l.wanted) || strings.Contains(fresh, `"msg":"`+l.wanted) {
			close(l.found)
			l.found = nil
		}
	}
	return len(text), nil
}

func (l *logBuffer) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.String()
}
