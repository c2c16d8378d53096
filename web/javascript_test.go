//go:build integration

package web_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// TestJavaScript runs each file in test/ against the real gateway. It needs Node, Chromium and `npm ci`.
func TestJavaScript(t *testing.T) {
	require.DirExists(t, "node_modules", "run `npm ci` in web/ first")
	files, err := filepath.Glob("test/*.test.js")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			node := exec.CommandContext(t.Context(), "node", "--test", "--test-timeout=240000", "--test-reporter=spec", file)
			node.Env = append(os.Environ(), "GATEWAY_BINARY="+gatewaytest.Binary(t))
			output, err := node.CombinedOutput()
			t.Logf("%s", output)
			require.NoError(t, err)
		})
	}
}
