// Package faults_test holds the real binary to its promises while it is killed,
// starved, damaged, overloaded, backed up and restored.
package faults_test

import (
	"context"
	"flag"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/internal/gatewaytest"
	"github.com/halfway/halfway/internal/gatewaytest/audit"
)

var kills = flag.Int("kills", 8, "rounds of kill -9")

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), gatewaytest.Patience)
	t.Cleanup(cancel)
	return ctx
}

// load is an audit that fails its test.
type load struct {
	*audit.Audit
	t *testing.T
}

func newLoad(t *testing.T, g *gatewaytest.Gateway, config audit.Config) load {
	t.Helper()
	config.URLs, config.Token = []string{g.URL}, g.Token
	a, err := audit.New(patiently(t), config)
	require.NoError(t, err)
	return load{a, t}
}

func (l load) start() (stop func()) {
	stop = l.Start()
	l.t.Cleanup(stop)
	return stop
}

func (l load) await(commits int) {
	l.t.Helper()
	require.NoError(l.t, l.Await(patiently(l.t), commits))
}

func (l load) run(commits int) {
	l.t.Helper()
	defer l.start()()
	l.await(commits)
}

func (l load) check() {
	l.t.Helper()
	require.NoError(l.t, l.Check(patiently(l.t)))
}

// tool runs one of the gateway's other commands.
func tool(t *testing.T, args ...string) (output string, err error) {
	t.Helper()
	text, err := exec.CommandContext(patiently(t), gatewaytest.Binary(t), args...).CombinedOutput()
	require.NotContains(t, string(text), "goroutine ", "it panicked")
	return string(text), err
}

func mustTool(t *testing.T, args ...string) string {
	t.Helper()
	output, err := tool(t, args...)
	require.NoError(t, err, output)
	return output
}

// refused requires a command to fail, and to say why.
func refused(t *testing.T, why string, args ...string) {
	t.Helper()
	output, err := tool(t, args...)
	require.Error(t, err, output)
	require.Regexp(t, why, output)
}

// stopAndVerify ends a test by looking at what the faults left on the disk.
func stopAndVerify(t *testing.T, g *gatewaytest.Gateway) {
	t.Helper()
	g.Stop()
	mustTool(t, "verify", "--data", g.Data)
}
