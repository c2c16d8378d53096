//go:build integration

package web_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// TestJavaScript runs each file in test/ against the real gateway. It needs Node, Chromium and `npm ci`.
func TestJavaScript(t *testing.T) {
	files, err := filepath.Glob("test/*.test.js")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return filepath.Base(file) == needsCluster }) {
		runNode(t, filepath.Base(file))
	}
}

// needsCluster is run by TestConsoleInCluster alone.
const needsCluster = "console-cluster.test.js"

func TestConsoleInFirefox(t *testing.T) {
	for _, file := range []string{"console-forms.test.js", "console-sign-in.test.js"} {
		runNode(t, file, "BROWSER_NAME=firefox")
	}
}

func runNode(t *testing.T, file string, env ...string) {
	t.Helper()
	require.DirExists(t, "node_modules", "run `npm ci` in web/ first")
	t.Run(file, func(t *testing.T) {
		node := exec.CommandContext(t.Context(), "node", "--test", "--test-timeout=240000", "--test-reporter=spec", "test/"+file)
		node.Env = slices.Concat(os.Environ(), env, []string{"GATEWAY_BINARY=" + gatewaytest.Binary(t)})
		output, err := node.CombinedOutput()
		t.Logf("%s", output)
		require.NoError(t, err)
	})
}
