// Package testtools finds and runs what .ci/install-tools installs.
package testtools

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// The tools, by their place in the cache.
const (
	Python         = "python/bin/python"
	Schemathesis   = "python/bin/schemathesis"
	WebhooksPython = "webhooks/bin/python"
	Generator      = "generator/openapi-generator-cli.jar"
	JavaLibraries  = "java"
	TypeScript     = "typescript/node_modules/.bin/tsc"
	NodeTypes      = "typescript/node_modules/@types"
	NodePostgres   = "postgres-driver/node_modules"
	MySQLServer    = "mysql/env/bin/mysqld"
	PgBouncer      = "pgbouncer/usr/sbin/pgbouncer"
	Compose        = "compose/env/bin/docker-compose"
	Etcd           = "kubernetes/env/bin/etcd"
	KubeAPIServer  = "kubernetes/env/bin/kube-apiserver"
	Kubectl        = "kubernetes/env/bin/kubectl"
	Promtool       = "prometheus/usr/bin/promtool"
)

// Path fails the test if the tool is not installed.
func Path(t testing.TB, tool string) string {
	t.Helper()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	path := filepath.Join(cache, "halfway-tools", tool)
	_, err := os.Stat(path)
	require.NoError(t, err, "run .ci/install-tools")
	return path
}

// Run requires a command to succeed in dir, with env added to the test's own, and returns all that it printed.
func Run(t testing.TB, dir string, env []string, command string, args ...string) string {
	t.Helper()
	process := exec.CommandContext(t.Context(), command, args...)
	process.Dir = dir
	process.Env = append(process.Environ(), env...)
	output, err := process.CombinedOutput()
	require.NoError(t, err, "%s %q:\n%s", command, args, output)
	return string(output)
}
