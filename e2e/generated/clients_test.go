//go:build integration

// Package generated tests the gateway with tools that know only its OpenAPI spec.
package generated

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/testtools"
)

const adminToken = gatewaytest.RootToken

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func start(t *testing.T, args ...string) *gatewaytest.Gateway {
	g := gatewaytest.NewWithLogin(t, args...)
	g.Start()
	return g
}

// workspace is a new directory with the spec and the files of testdata.
func workspace(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "openapi.yaml"), api.OpenAPI, 0o600))
	return dir
}

// quickJVM skips the optimising compiler, which a short run never repays.
const quickJVM = "-XX:TieredStopAtLevel=1"

func generate(t *testing.T, options ...string) (dir string) {
	dir = workspace(t)
	generator := []string{quickJVM, "-jar", testtools.Path(t, testtools.Generator), "generate", "-i", "openapi.yaml", "-o", "."}
	testtools.Run(t, dir, nil, "java", append(generator, options...)...)
	return dir
}

// roundTrip runs a program of testdata, which checks what its client saw, and then checks what the gateway saw.
func roundTrip(t *testing.T, dir, command string, args ...string) {
	g := start(t)
	testtools.Run(t, dir, nil, command, append(args, g.URL, adminToken, "orders")...)

	var bodies []json.RawMessage
	for _, message := range gatewaytest.Get[api.DeliveryList](g, "/topics/orders/messages").Items {
		bodies = append(bodies, message.Body)
	}
	stored, err := json.Marshal(bodies)
	require.NoError(t, err)
	assert.JSONEq(t, `[{"sku":"A1","qty":2}, [1,"two",{"three":3}], "naïve 注文"]`, string(stored))
	assert.EqualValues(t, 3, gatewaytest.Get[api.Stats](g, "/stats").Acks)
	assert.Zero(t, gatewaytest.Get[api.Group](g, "/topics/orders/groups/inventory").Lag)
}

func TestPython(t *testing.T) {
	t.Parallel()
	roundTrip(t, generate(t, "-g", "python"), testtools.Path(t, testtools.Python), "round_trip.py")
}

func TestTypeScript(t *testing.T) {
	t.Parallel()
	dir := generate(t, "-g", "typescript-fetch")
	testtools.Run(t, dir, nil, testtools.Path(t, testtools.TypeScript), "--strict", "--skipLibCheck", "--target", "es2022", "--module", "commonjs",
		"--typeRoots", testtools.Path(t, testtools.NodeTypes), "--types", "node", "--outDir", "out", "roundTrip.ts")
	roundTrip(t, dir, "node", "out/roundTrip.js")
}

func TestJava(t *testing.T) {
	t.Parallel()
	dir := generate(t, "-g", "java", "--library", "native")
	libraries := filepath.Join(testtools.Path(t, testtools.JavaLibraries), "*")
	testtools.Run(t, dir, nil, "javac", "-J"+quickJVM, "-encoding", "UTF-8", "-cp", libraries, "-sourcepath", "src/main/java", "-d", "out", "RoundTrip.java")
	roundTrip(t, dir, "java", quickJVM, "-cp", "out"+string(filepath.ListSeparator)+libraries, "RoundTrip")
}
