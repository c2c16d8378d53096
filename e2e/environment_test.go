package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestVariablesWorkAsEnvFilesAndKubernetesPassThem(t *testing.T) {
	t.Parallel()
	g := gt.New(t)
	g.Env = []string{
		"\ufeffHALFWAY_ADMIN_TOKEN=\"a#secret\"\r", "HALFWAY_CHECK_MAX=010 \r", "HALFWAY_CHECK_AFTER='9s'", "HALFWAY_ON_EXHAUSTED=Rollback",
		"HALFWAY_RETENTION=", `HALFWAY_TLS_CERT=""`, "HALFWAY_ALLOW_TARGET=\r", "HALFWAY_LOG_FORMAT=JSON\n", "HALFWAY_LOG_LEVEL =Info",
		"HALFWAY_MAX_CONNECTIONS=1e+02", "HALFWAY_MIN_FREE_DISK=1.5Mi", `HALFWAY_ALLOW_ORIGIN="https://a.example, https://b.example/,"`,
		"HALFWAY_PORT=tcp://10.0.0.7:8080", "HALFWAY_SERVICE_HOST=10.0.0.7", "HALFWAY_SERVICE_PORT_HTTP=8080", "HALFWAY_POSTGRES_PORT_5432_TCP_ADDR=10.0.0.8",
		"HALFWAY_RETENTON=30d",
	}
	g.Start()
	g.Do("GET", "/stats", nil).Expect(401)
	g.Token = "a#secret"
	producer := gt.Get[api.Producer](g, "/producers/default")
	assert.Equal(t, []any{10, "9s", api.OnExhaustedRollback}, []any{producer.CheckMax, producer.CheckAfter, producer.OnExhausted})
	assert.Contains(t, string(g.Do("GET", "/metrics", nil).Body), "halfway_connections_limit 100\n")
	assert.Contains(t, g.Log(), `"names":["HALFWAY_RETENTON"]`)

	list := exec.CommandContext(t.Context(), gt.Binary(t), "tx", "list")
	list.Env = append(os.Environ(), `HALFWAY_URL="`+g.URL+"\"\r", "HALFWAY_TOKEN='a#secret'\r")
	output, err := list.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestASettingThatCouldBeMisreadIsToldTheCause(t *testing.T) {
	t.Parallel()
	binary := gt.Binary(t)
	refusal := func(dir, variable string) string {
		gateway := exec.CommandContext(gt.Patiently(t), binary, "--listen=127.0.0.1:0")
		gateway.Dir, gateway.Env = dir, append(os.Environ(), variable)
		output, _ := gateway.CombinedOutput()
		assert.Equal(t, 80, gateway.ProcessState.ExitCode(), variable)
		assert.NotContains(t, string(output), "hunter2")
		return string(output)
	}
	for variable, cause := range map[string]string{
		"HALFWAY_ADMIN_TOKEN=${TOKEN}":                  "nothing has expanded",
		"HALFWAY_ADMIN_TOKEN=\"\"\r":                    "is empty",
		"HALFWAY_POSTGRES=postgres://u:hunter2@$(DB)/d": "nothing has expanded",
		"HALFWAY_DATA=":                                 "is empty",
		"HALFWAY_DATA=data # the volume":                "comment",
		"HALFWAY_DATA=~/halfway":                        "full path",
		"HALFWAY_MIN_FREE_DISK=1,5GB":                   "no commas",
		"HALFWAY_MAX_CONNECTIONS=10.000":                "no separators",
		"HALFWAY_RETENTION=3600":                        "with its unit",
		"HALFWAY_LOG_LEVEL=verbose":                     "debug, info, warn or error",
	} {
		assert.Contains(t, refusal(t.TempDir(), variable), cause, variable)
	}
	if dir := t.TempDir(); runtime.GOOS != "windows" {
		require.NoError(t, os.Mkdir(filepath.Join(dir, "data\r"), 0o700))
		assert.Contains(t, refusal(dir, "HALFWAY_DATA=data\r"), `there is a directory "data\r"`)
	}
}
