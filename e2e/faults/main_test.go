// Package faults_test holds the real binary to its promises while it is killed,
// starved, damaged, overloaded, backed up and restored.
package faults_test

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

var kills = flag.Int("kills", 8, "rounds of kill -9")

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// load is an audit that fails its test.
type load struct {
	*audit.Audit
	t *testing.T
}

func newLoad(t *testing.T, g *gatewaytest.Gateway, config audit.Config) load {
	t.Helper()
	config.URLs, config.Token = []string{g.URL}, g.Token
	a, err := audit.New(gatewaytest.Patiently(t), config)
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
	require.NoError(l.t, l.Await(gatewaytest.Patiently(l.t), commits))
}

func (l load) run(commits int) {
	l.t.Helper()
	defer l.start()()
	l.await(commits)
}

func (l load) check() {
	l.t.Helper()
	require.NoError(l.t, l.Check(gatewaytest.Patiently(l.t)))
}

func mustTool(t *testing.T, args ...string) string {
	t.Helper()
	output, err := gatewaytest.Tool(t, args...)
	require.NoError(t, err, output)
	return output
}

// refused requires a command to fail, and to say why.
func refused(t *testing.T, why string, args ...string) {
	t.Helper()
	output, err := gatewaytest.Tool(t, args...)
	require.Error(t, err, output)
	require.Regexp(t, why, output)
}

// stopAndVerify ends a test by looking at what the faults left on the disk.
func stopAndVerify(t *testing.T, g *gatewaytest.Gateway) {
	t.Helper()
	g.Stop()
	mustTool(t, "verify", "--data", g.Data)
}
