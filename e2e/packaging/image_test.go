//go:build integration

package packaging

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/testtools"
)

func TestTheImageBuildsAndServes(t *testing.T) {
	storage := t.TempDir()
	program := []string{"buildah", "--storage-driver=vfs", "--root", filepath.Join(storage, "images"), "--runroot", filepath.Join(storage, "run")}
	buildah := func(args ...string) string {
		lines := strings.Split(strings.TrimSpace(testtools.Run(t, ".", nil, program[0], slices.Concat(program[1:], args)...)), "\n")
		return lines[len(lines)-1]
	}

	// The Go image's stand-in is nearly empty: this machine's programs and caches are mounted into it.
	testtools.Run(t, checkout, nil, "go", "mod", "download")
	goEnv := strings.Fields(testtools.Run(t, ".", nil, "go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"))
	base := buildah("from", "scratch")
	testtools.Run(t, buildah("mount", base), nil, "sh", "-ec", `mkdir -p tmp usr etc/ssl/certs; ln -s usr/bin usr/lib usr/lib64 .
		cp /etc/ssl/certs/ca-certificates.crt etc/ssl/certs`)
	buildah("config", "--env", "PATH=/goroot/bin:/usr/bin", "--env", "GOMODCACHE=/modules", "--env", "GOCACHE=/cache", "--env", "GOPROXY=off",
		"--env", "GOFLAGS="+os.Getenv("GOFLAGS"), base)
	buildah("commit", "--quiet", base, strings.Fields(statements(t, "Dockerfile")[0])[1])

	buildah("build", "--isolation=chroot", "--pull=never", "--format=docker", "--tag=halfway", "--volume=/usr:/usr:ro",
		"--volume="+goEnv[0]+":/goroot:ro", "--volume="+goEnv[1]+":/modules", "--volume="+goEnv[2]+":/cache", export(t, everything))

	// The harness adds --listen, which keeps the gateway on loopback.
	running := slices.Concat(program, []string{"run", "--isolation=chroot", buildah("from", "--pull=never", "halfway"), "--", "gateway"})
	g := gatewaytest.NewWithLogin(t)
	g.Command, g.Data, g.Postgres = running, "/data", ""
	g.Start()
	g.Publish("first")
	assert.Len(t, g.Browse("orders"), 1)
	assert.Equal(t, "ok", buildah(append(running[len(program):], "health", "--url", g.URL)...))
	require.Equal(t, "65532:65532", buildah("inspect", "--type=image", "--format={{.Docker.Config.User}}", "halfway"))
}
