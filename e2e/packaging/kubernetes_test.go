//go:build integration

package packaging

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
	"github.com/halfway/halfway/e2e/harness/testtools"
)

// startKubernetes runs an API server on loopback, with no node, and returns a kubectl for it.
func startKubernetes(t *testing.T) (kubectl func(args ...string) string) {
	dir := t.TempDir()
	background := func(tool string, args ...string) {
		var log strings.Builder
		process := exec.CommandContext(t.Context(), testtools.Path(t, tool), args...)
		process.Dir, process.Stdout, process.Stderr = dir, &log, &log
		require.NoError(t, process.Start())
		t.Cleanup(func() {
			if _ = process.Wait(); t.Failed() {
				t.Logf("%s: %s", tool, log.String()[max(0, log.Len()-3000):])
			}
		})
	}
	clients, peers, port := "http://127.0.0.1:"+pgtest.FreePort(), "http://127.0.0.1:"+pgtest.FreePort(), pgtest.FreePort()
	background(testtools.Etcd, "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "tokens.csv"), []byte("test-token,admin,1,system:masters\n"), 0o600))
	testtools.Run(t, dir, nil, "openssl", "genrsa", "-out", "accounts.key", "2048")
	// By default it listens on every interface, and advertises the machine's own address.
	background(testtools.KubeAPIServer, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--secure-port="+port, "--etcd-servers="+clients, "--cert-dir=.", "--token-auth-file=tokens.csv", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key", "--service-account-issuer=test")

	program := testtools.Path(t, testtools.Kubectl)
	login := []string{
		"--kubeconfig", os.DevNull, "--cache-dir", dir, "--server", "https://127.0.0.1:" + port, "--token", "test-token",
		"--certificate-authority", filepath.Join(dir, "apiserver.crt"),
	}
	require.Eventually(t, func() bool {
		return exec.CommandContext(t.Context(), program, append(login, "get", "--raw", "/readyz")...).Run() == nil
	}, 2*gatewaytest.Patience, 500*time.Millisecond, "the API server never became ready")
	return func(args ...string) string {
		return testtools.Run(t, checkout, nil, program, append(login, args...)...)
	}
}

type probe struct{ HTTPGet struct{ Path string } }

type container struct {
	Env []struct {
		Name, Value string
		ValueFrom   struct{ SecretKeyRef struct{ Key string } }
	}
	LivenessProbe, ReadinessProbe probe
}

func TestKubernetesTakesTheManifestsAndTheGatewayTheirSettings(t *testing.T) {
	kubectl := startKubernetes(t)
	for name, workload := range map[string]string{"single": "statefulset", "postgres": "deployment"} {
		kubectl("create", "namespace", name)
		kubectl("label", "namespace", name, "pod-security.kubernetes.io/warn=restricted")
		kubectl("--namespace", name, "apply", "--validate=strict", "--warnings-as-errors", "--filename", "deploy/kubernetes/"+name+".yaml")
		var stored container
		require.NoError(t, json.Unmarshal([]byte(
			kubectl("--namespace", name, "get", workload, "halfway", "--output", "jsonpath={.spec.template.spec.containers[0]}")), &stored))

		// There is no node, so the container runs as a plain process, with the test's address and directory.
		address := "127.0.0.1:" + pgtest.FreePort()
		g := gatewaytest.New(t, "--listen", address)
		secret := map[string]string{"admin-token": gatewaytest.RootToken}
		if name == "postgres" {
			secret["postgres-url"] = pgtest.Start(t).URL("postgres")
		}
		for _, variable := range stored.Env {
			value := strings.ReplaceAll(variable.Value, "$(POD_IP):8080", address) + secret[variable.ValueFrom.SecretKeyRef.Key]
			g.Env = append(g.Env, variable.Name+"="+value)
		}
		g.Start()
		g.URL = "http://" + address
		g.Do("GET", stored.LivenessProbe.HTTPGet.Path, nil).Expect(200)
		g.Do("GET", stored.ReadinessProbe.HTTPGet.Path, nil).Expect(200)
		g.Do("GET", "/stats", nil).Expect(401)
		g.Token = gatewaytest.RootToken
		g.Publish("first")
		assert.NotContains(t, g.Log(), "are ignored")
		if name == "postgres" {
			assert.Equal(t, g.URL, gatewaytest.Get[api.Cluster](g, "/cluster").Nodes[0].URL)
			g.Signal(syscall.SIGTERM)
			require.Eventually(t, func() bool { return g.Do("GET", "/readyz", nil).Status == 503 }, gatewaytest.Patience, 10*time.Millisecond)
			g.Publish("while-stopping")
		}
	}
}
