// Package gatewaytest runs the real gateway binary for tests, and holds every
// response that passes through it to the OpenAPI spec.
package gatewaytest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var builds struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

// Main is the TestMain of a package that uses this one. It removes the binaries afterwards.
func Main(m *testing.M) {
	var err error
	if builds.dir, err = os.MkdirTemp("", "gatewaytest"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	builds.paths = map[string]string{}
	m.Run()
	for _, cleanup := range afterTests {
		cleanup()
	}
	_ = os.RemoveAll(builds.dir)
}

// Binary builds the gateway with the given build tags, once, and returns its path.
func Binary(t testing.TB, tags ...string) string {
	t.Helper()
	return Build(t, "github.com/halfway/halfway/cmd/gateway", tags...)
}

// Tool runs one of the gateway's commands to its end, and returns all that it printed.
func Tool(t testing.TB, args ...string) (output string, err error) {
	t.Helper()
	binary := Binary(t) // building it does not count against the patience
	text, err := exec.CommandContext(Patiently(t), binary, args...).CombinedOutput()
	require.NotContains(t, string(text), "goroutine ", "it panicked")
	return string(text), err
}

// Build builds a command once, with the race detector if the test has it.
func Build(t testing.TB, command string, tags ...string) string {
	t.Helper()
	builds.Lock()
	defer builds.Unlock()
	require.NotNil(t, builds.paths, "TestMain must call gatewaytest.Main")
	name := strings.Join(append([]string{filepath.Base(command)}, tags...), "-")
	if builds.paths[name] == "" {
		path := filepath.Join(builds.dir, name+".exe") // Windows needs the ending, and nothing else minds it
		args := []string{"build", "-o", path, "-ldflags=-w", "-pgo=off", "-tags=" + strings.Join(tags, ",")}
		if Racing() {
			args = append(args, "-race")
		}
		output, err := exec.CommandContext(context.Background(), "go", append(args, command)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		builds.paths[name] = path
		touchSources(t, command)
	}
	return builds.paths[name]
}

// touchSources makes a change to the command outdate cached test results. The go
// command notes each file that a test looks at, but not what a child process reads.
func touchSources(t testing.TB, command string) {
	const ownFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	files, err := exec.CommandContext(context.Background(), "go", "list", "-pgo=off", "-deps", "-f", ownFiles, command).Output()
	require.NoError(t, err)
	for file := range strings.Lines(string(files)) {
		_, _ = os.Stat(strings.TrimSpace(file))
	}
}

// Racing reports whether the race detector is on.
func Racing() bool {
	build, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
