//go:build integration

package packaging

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
	"github.com/halfway/halfway/e2e/harness/testtools"
)

// assertNames checks that a URL leads to the PostgreSQL service of this name.
func assertNames(t *testing.T, address string, all map[string]service, name string) {
	named, err := url.Parse(address)
	require.NoError(t, err)
	login := all[name].Environment
	assert.Equal(t, url.UserPassword(login["POSTGRES_USER"], login["POSTGRES_PASSWORD"]), named.User)
	assert.Equal(t, name+":5432/"+login["POSTGRES_USER"], named.Host+named.Path) // the image names the database after the user
}

// startShopDatabase stands in for the service "database", and returns its URL.
func startShopDatabase(t *testing.T, all map[string]service) string {
	named := all["producer"].Environment["DATABASE_URL"]
	assertNames(t, named, all, "database")
	require.Equal(t, "orders="+named, all["gateway"].Environment["HALFWAY_FENCE"])
	database := pgtest.Start(t).URL("postgres")
	testtools.Run(t, ".", nil, "psql", database, "-v", "ON_ERROR_STOP=1", "-f", all["database"].Volumes[1].Source)
	return database
}

// takeAnOrderThroughAnOutage follows docs/docker.md.
func takeAnOrderThroughAnOutage(t *testing.T, all map[string]service, g *gatewaytest.Gateway, database string) {
	inside := fmt.Sprintf("http://gateway:%d", all["gateway"].Ports[0].Target)
	moved := strings.NewReplacer(all["producer"].Environment["DATABASE_URL"], database, inside, g.URL, "0.0.0.0", "127.0.0.1")
	port := pgtest.FreePort()
	for _, s := range []service{all["producer"], all["consumer"]} {
		require.Equal(t, inside, s.Environment["HALFWAY_URL"])
		process := exec.CommandContext(t.Context(), filepath.Join(s.Build.Context, ".venv/bin", s.Command[0]), s.Command[1:]...)
		process.Dir, process.Stderr = s.Build.Context, t.Output()
		process.Env = append(append(os.Environ(), "PORT="+port, "no_proxy=*"), s.environment(&stage{env: map[string]string{}}, moved)...)
		require.NoError(t, process.Start(), "run .ci/build-examples")
		t.Cleanup(func() { _ = process.Wait() })
	}
	take := func(step string) {
		testtools.Run(t, ".", []string{"no_proxy=*"}, "curl", "--fail", "--retry-connrefused", "--retry", "60", "--retry-delay", "1",
			"-X", http.MethodPost, "127.0.0.1:"+port+"/orders/order-1/"+step)
	}

	take("placed")
	g.Stop()
	take("paid")
	g.Start()
	require.Eventually(t, func() bool {
		timeline, _ := exec.CommandContext(t.Context(), "psql", database, "-Atc", "SELECT step FROM timeline ORDER BY seq").Output()
		return string(timeline) == "placed\npaid\n"
	}, gatewaytest.Patience, 100*time.Millisecond)
}
