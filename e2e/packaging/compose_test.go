//go:build integration

package packaging

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
	"github.com/halfway/halfway/e2e/harness/testtools"
)

const developmentToken = "halfway-development-token"

type volume struct{ Type, Source, Target string }

type service struct {
	Build       struct{ Context, Target string }
	Command     []string
	Environment map[string]string
	NetworkMode string `json:"network_mode"`
	Volumes     []volume
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
}

// services has Compose itself validate and resolve the file.
func services(t *testing.T, flags ...string) map[string]service {
	resolved := testtools.Run(t, checkout, []string{"HALFWAY_ADMIN_TOKEN=", "HALFWAY_PORT=", "COMPOSE_PROFILES="},
		testtools.Path(t, testtools.Compose), append(flags, "config", "--format", "json")...)
	var project struct{ Services map[string]service }
	require.NoError(t, json.Unmarshal([]byte(resolved), &project), resolved)
	return project.Services
}

// environment is the service's on top of its image's, with the container's addresses moved to the test's.
func (s service) environment(image *stage, moved *strings.Replacer) (env []string) {
	merged := maps.Clone(image.env)
	maps.Copy(merged, s.Environment)
	for name, value := range merged {
		env = append(env, name+"="+moved.Replace(value))
	}
	return env
}

func TestNothingIsPublishedBeyondLoopback(t *testing.T) {
	all := services(t, "--profile", "cluster")
	assert.ElementsMatch(t, []string{"gateway", "database", "producer", "consumer", "orders", "postgres", "node1", "node2", "node3"}, slices.Collect(maps.Keys(all)))
	for name, service := range all {
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
	manual, err := os.ReadFile(filepath.Join(checkout, "docs/docker.md"))
	require.NoError(t, err)
	assert.Contains(t, string(manual), developmentToken)
}

func TestDefaultServicesAsPlainProcesses(t *testing.T) {
	bin, stages := buildImages(t)
	defaults := services(t)
	require.Len(t, defaults, 5)
	gateway, orders := defaults["gateway"], defaults["orders"]
	gatewayImage, ordersImage := stages[gateway.Build.Target], stages[orders.Build.Target]
	assertRunsOnScratch(t, bin, gatewayImage)
	assertRunsOnScratch(t, bin, ordersImage)
	assert.Contains(t, testtools.Run(t, bin, nil, "./gateway", "--version"), imageCommit[:12])

	// The test picks the address and the directory, so the container's are only compared.
	inside := fmt.Sprintf("http://127.0.0.1:%d", gateway.Ports[0].Target)
	assert.Equal(t, fmt.Sprintf(":%d", gateway.Ports[0].Target), gatewayImage.env["HALFWAY_LISTEN"])
	require.Equal(t, inside, gatewayImage.env["HALFWAY_URL"])
	require.Equal(t, inside, orders.Environment["HALFWAY_URL"])
	assert.Equal(t, "service:gateway", orders.NetworkMode)
	assert.Equal(t, []volume{{"volume", "data", gatewayImage.env["HALFWAY_DATA"]}}, gateway.Volumes)
	assert.Equal(t, gatewayImage.env["HALFWAY_DATA"], gatewayImage.volume)

	database := startShopDatabase(t, defaults)
	g := gatewaytest.New(t, slices.Concat(gatewayImage.entrypoint[1:], gateway.Command)...)
	g.Command, g.Env = []string{filepath.Join(bin, gatewayImage.entrypoint[0])}, gateway.environment(gatewayImage, strings.NewReplacer(defaults["producer"].Environment["DATABASE_URL"], database))
	g.Start()
	g.Do(http.MethodGet, "/stats", nil).Expect(http.StatusUnauthorized)
	g.Token = developmentToken
	execute := func(s service, command ...string) string {
		env := s.environment(stages[s.Build.Target], strings.NewReplacer(inside, g.URL))
		return testtools.Run(t, t.TempDir(), env, filepath.Join(bin, command[0]), command[1:]...)
	}

	for range 2 { // a second `docker compose up` finds the first one's data
		execute(gateway, gatewayImage.healthcheck...)
		t.Log(execute(orders, slices.Concat(ordersImage.entrypoint, orders.Command)...))
		stats := gatewaytest.Get[api.Stats](g, "/stats")
		assert.Positive(t, stats.Commits)
		assert.Positive(t, stats.Acks)
		assert.Zero(t, stats.Pending)
		g.Restart()
		assert.Contains(t, execute(gateway, "gateway", "tx", "list"), "committed")
	}
	takeAnOrderThroughAnOutage(t, defaults, g, database)
}

func TestClusterProfileAsPlainProcesses(t *testing.T) {
	all, database := services(t, "--profile", "cluster"), pgtest.Start(t).URL("postgres")
	var nodes []*gatewaytest.Gateway
	for _, name := range []string{"node1", "node2", "node3"} {
		node := all[name]
		named := node.Environment["HALFWAY_POSTGRES"]
		assertNames(t, named, all, "postgres")
		advertised := fmt.Sprintf("http://%s:%d", name, node.Ports[0].Target)
		require.Equal(t, advertised, node.Environment["HALFWAY_ADVERTISE"])

		address := "127.0.0.1:" + pgtest.FreePort()
		g := gatewaytest.New(t, append(node.Command, "--listen", address)...)
		g.Env = node.environment(&stage{env: map[string]string{}}, strings.NewReplacer(named, database, advertised, "http://"+address))
		g.Start()
		g.URL, g.Token = "http://"+address, developmentToken
		nodes = append(nodes, g)
	}

	for _, g := range nodes {
		gatewaytest.Await(g, "/cluster", func(c api.Cluster) bool { return len(c.Nodes) == 3 && c.Namespaces[0].Owner != "" })
	}
	nodes[2].Do(http.MethodPost, "/half", `{"txId":"shared","topic":"orders","body":1}`).Expect(http.StatusCreated)
	nodes[1].Do(http.MethodPut, "/tx/shared", "commit").Expect(http.StatusOK)
	assert.Len(t, gatewaytest.Get[api.DeliveryList](nodes[0], "/topics/orders/messages").Items, 1)
}
