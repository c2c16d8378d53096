package e2e

import (
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/badgerstore"
	"github.com/halfway/halfway/store/record"
)

func TestSIGTERMClosesSocketsAndSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Put(stockPath, `{"maxAttempts":1}`)
	g.Publish("a")
	member, _ := g.Subscribe(stockQuery)
	tail, _ := g.Subscribe("topic=orders")
	member.Take("a")
	g.Signal(syscall.SIGTERM)
	assert.Equal(t, 1001, member.CloseCode())
	assert.Equal(t, 1001, tail.CloseCode())
	assert.Zero(t, g.Wait())
	g.Start()
	member, _ = g.Subscribe(stockQuery)
	assert.Equal(t, 1, member.Take("a")[0].Attempt)
}

func TestFlagsAreAlsoEnvironmentVariables(t *testing.T) {
	t.Parallel()
	g := gt.New(t, "--check-after=9s")
	g.Env = []string{"HALFWAY_CHECK_MAX=4", "HALFWAY_CHECK_AFTER=1s", "HALFWAY_ON_EXHAUSTED=rollback"}
	g.Start()
	producer := gt.Get[api.Producer](g, "/producers/default")
	assert.Equal(t, []any{4, "9s", api.OnExhaustedRollback}, []any{producer.CheckMax, producer.CheckAfter, producer.OnExhausted})
}

func TestAGatewayLimitsItsGarbage(t *testing.T) {
	t.Parallel()
	g := gt.New(t)
	g.Env = []string{"GOMEMLIMIT="}
	g.Start()
	assert.Contains(t, string(g.Do("GET", "/metrics", nil).Body), fmt.Sprintln("go_gc_gomemlimit_bytes", float64(256<<20)))
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	help, err := exec.CommandContext(t.Context(), gt.Binary(t), "--help").Output()
	require.NoError(t, err)
	for _, text := range []string{"127.0.0.1:8080", "./halfway-data", "--check-after=6s", "--check-max=15", "HALFWAY_CHECK_MAX", "--retention=72h", "--min-free-disk=1GiB"} {
		assert.Contains(t, string(help), text)
	}
	version, err := exec.CommandContext(t.Context(), gt.Binary(t), "--version").Output()
	require.NoError(t, err)
	assert.Regexp(t, `^halfway \S+\n$`, string(version))
}

func TestAGatewayThatCannotStartSaysWhyInOneLine(t *testing.T) {
	gt.NeedsBadger(t)
	t.Parallel()
	g := gt.Start(t)
	refusal := func(args ...string) string {
		output, err := gt.Tool(t, append([]string{"--listen=127.0.0.1:0", "--data", t.TempDir()}, args...)...)
		require.Error(t, err)
		assert.Equal(t, 1, strings.Count(output, "\n"), output)
		return output
	}
	assert.Contains(t, refusal("--listen", strings.TrimPrefix(g.URL, "http://")), "already in use")
	assert.Contains(t, refusal("--data", g.Data), g.Data)
	assert.Contains(t, refusal("--check-after=6"), "--check-after")
	assert.Contains(t, refusal("--check-max=0"), "--check-max")
	g.Publish("unharmed")

	g.Stop()
	data, err := badgerstore.Open(g.Data, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	require.NoError(t, data.Apply([]store.Write{{Key: record.FormatKey, Value: record.Number(99)}}))
	require.NoError(t, data.Close())
	assert.Contains(t, refusal("--data", g.Data), "format 99")
}

func TestWithNoLoginAForeignPageIsRefused(t *testing.T) {
	t.Parallel()
	g := gt.Start(t, "--allow-origin=https://shop.example")
	from := func(origin, method, path string) gt.Response {
		request := g.Request(method, path, gt.Half("a"))
		request.Header.Set("Origin", origin)
		return g.Send(request)
	}
	for _, origin := range []string{"https://other.example", "null", "http://localhost:1", "https://shop.example.other.example"} {
		from(origin, "POST", "/publish").Problem(403, api.CodeOriginRefused)
		from(origin, "GET", "/ws?topic=orders").Problem(403, api.CodeOriginRefused)
	}
	renamed := g.Request("POST", "/publish", gt.Half("a"))
	renamed.Host = "other.example"
	g.Send(renamed).Problem(403, api.CodeHostRefused)
	assert.Equal(t, "https://shop.example", from("https://shop.example", "POST", "/publish").Expect(201).Header.Get("Access-Control-Allow-Origin"))
	from(g.URL, "POST", "/publish").Expect(200)
}

func TestOnALowDiskOnlyNewMessagesAreRefused(t *testing.T) {
	gt.NeedsBadger(t)
	t.Parallel()
	g := gt.Start(t)
	g.Publish("a")
	g.Prepare("b")
	g.Args = []string{"--min-free-disk=1EiB"}
	g.Restart()
	assert.Contains(t, g.Post("/half", gt.Half("c")).Problem(507, api.CodeDiskLow).Detail, "orders")
	g.Commit("b")
	member, _ := g.Subscribe(stockQuery)
	member.Ack(member.Take("a", "b")...)
}
