//go:build integration

// Package packaging tests the ways in which the gateway reaches its users.
package packaging

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/testtools"
)

const (
	checkout = "../.."
	owner    = "github.com/halfway"
	module   = owner + "/halfway"

	commitAll = "git init --quiet; git add .; git -c user.name=test -c user.email=test@localhost commit --quiet -m Release"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// export copies those of the files that a commit would hold for which keep is true.
func export(t *testing.T, keep func(path string) bool) (dir string) {
	dir = t.TempDir()
	listed := testtools.Run(t, checkout, nil, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for path := range strings.SplitSeq(strings.TrimSuffix(listed, "\x00"), "\x00") {
		content, err := os.ReadFile(filepath.Join(checkout, path))
		if os.IsNotExist(err) || !keep(path) { // a deleted file is listed until it is staged
			continue
		}
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, path), content, 0o600))
	}
	return dir
}

func everything(string) bool { return true }

func TestArchive(t *testing.T) {
	repository, source, home := export(t, everything), t.TempDir(), t.TempDir()
	// The source is as a release's download has it, with no .git.
	commit := testtools.Run(t, repository, []string{"SOURCE=" + source}, "sh", "-ec", commitAll+`; git archive HEAD | tar -xC "$SOURCE"; git rev-parse HEAD`)
	printed := strings.Split(strings.TrimSpace(testtools.Run(t, source, nil, "bash", "deploy/build-archive", home)), "\n")
	require.NoError(t, os.RemoveAll(source))

	testtools.Run(t, home, nil, "tar", "-xzf", printed[len(printed)-1])
	for _, linked := range []string{"deploy/alerts.yml", "api/openapi.yaml", "README.md", "halfway-client-1.0.0.tgz"} {
		assert.FileExists(t, filepath.Join(home, "halfway", linked))
	}
	assert.Contains(t, testtools.Run(t, home, nil, "halfway/gateway", "--version"), commit[:12])
	useAsANewcomer(t, filepath.Join(home, "halfway/gateway"))
}

func TestGoInstall(t *testing.T) {
	repository, home, modules := export(t, everything), t.TempDir(), t.TempDir()
	goEnv := strings.Fields(testtools.Run(t, ".", nil, "go", "env", "GOMODCACHE", "GOPROXY"))
	env := []string{
		// Git finds the module in the local repository, and may use no network.
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		// A module cache of its own keeps the made-up version out of the real one, which supplies the dependencies.
		"GOMODCACHE=" + modules, "GOPROXY=file://" + goEnv[0] + "/cache/download," + goEnv[1], "GOPRIVATE=" + owner, "GOSUMDB=off",
		// As in the other builds here, so that they share compiled packages.
		"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw", "GOBIN=" + home,
	}
	testtools.Run(t, repository, env, "sh", "-ec", commitAll+"; git tag v0.1.0")
	testtools.Run(t, home, env, "go", "install", module+"/cmd/gateway@latest")
	require.NoError(t, os.RemoveAll(repository))
	require.NoError(t, os.RemoveAll(modules))

	binary := filepath.Join(home, "gateway")
	assert.Equal(t, "halfway v0.1.0\n", testtools.Run(t, home, nil, binary, "--version"))
	useAsANewcomer(t, binary)
}

func useAsANewcomer(t *testing.T, binary string) {
	script, err := filepath.Abs("testdata/first-steps.sh")
	require.NoError(t, err)
	g := gatewaytest.New(t)
	g.Command = []string{binary}
	t.Chdir(t.TempDir())
	g.Start()

	console := string(g.Do(http.MethodGet, "/", nil).Expect(http.StatusOK).Body)
	assert.Contains(t, console, "<title>Halfway</title>")
	linked := regexp.MustCompile(`(?:href|src)="([^"]+)"`).FindAllStringSubmatch(console, -1)
	require.NotEmpty(t, linked)
	for _, link := range linked {
		assert.NotEmpty(t, g.Do(http.MethodGet, "/"+link[1], nil).Expect(http.StatusOK).Body, link[1])
	}
	for _, path := range []string{"/halfway.js", "/docs", "/openapi.yaml"} {
		assert.NotEmpty(t, g.Do(http.MethodGet, path, nil).Expect(http.StatusOK).Body, path)
	}

	answers := strings.Split(testtools.Run(t, ".", nil, "sh", script, g.URL), "\n")
	require.Len(t, answers, 5)
	assert.Contains(t, answers[0], `"state":"pending"`)
	assert.Contains(t, answers[1], `"messages":[]`)
	assert.Contains(t, answers[2], `"state":"committed"`)
	assert.Contains(t, answers[3], `"body":{"sku":"A1","qty":2}`)
}
