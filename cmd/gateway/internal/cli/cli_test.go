package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/webhook"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// shell runs the binary as a user would, with HALFWAY_URL set.
type shell struct {
	*gatewaytest.Gateway
	t     *testing.T
	env   []string
	input string
}

type outcome struct {
	code           int
	stdout, stderr string
}

func newShell(t *testing.T, flags ...string) shell {
	t.Parallel()
	g := gatewaytest.Start(t, flags...)
	return shell{Gateway: g, t: t, env: []string{"HALFWAY_URL=" + g.URL, "HALFWAY_TOKEN=", "GORACE=atexit_sleep_ms=0"}}
}

func (s shell) piping(input string) shell {
	s.input = input
	return s
}

func (s shell) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.t.Context(), gatewaytest.Binary(s.t), args...)
	command.Env = append(os.Environ(), s.env...)
	if s.input != "" {
		command.Stdin = strings.NewReader(s.input)
	}
	return command
}

func (s shell) try(args ...string) outcome {
	var stdout, stderr strings.Builder
	command := s.command(args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	require.NoError(s.t, command.Start())
	_ = command.Wait()
	return outcome{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (s shell) run(args ...string) string {
	s.t.Helper()
	got := s.try(args...)
	require.Zero(s.t, got.code, "%q: %s", args, got.stderr)
	return got.stdout
}

// refuses expects a failure that is told in one line.
func (s shell) refuses(cause string, args ...string) {
	s.t.Helper()
	got := s.try(args...)
	assert.NotZero(s.t, got.code, "%q", args)
	assert.Empty(s.t, got.stdout, "%q", args)
	assert.Regexp(s.t, `^gateway: error: .*\n$`, got.stderr)
	assert.Contains(s.t, got.stderr, cause)
}

func lines[T any](t *testing.T, output string) (values []T) {
	for line := range strings.Lines(output) {
		values = append(values, *new(T))
		require.NoError(t, json.Unmarshal([]byte(line), &values[len(values)-1]), line)
	}
	return values
}

func (s shell) stored(topic string) []api.Delivery {
	return gatewaytest.Get[api.DeliveryList](s.Gateway, "/topics/"+topic+"/messages").Items
}

func (s shell) tx(id string) api.Transaction {
	return gatewaytest.Get[api.Transaction](s.Gateway, "/tx/"+id)
}

func TestSendTakesABodyFromAnywhere(t *testing.T) {
	s := newShell(t)
	file := filepath.Join(t.TempDir(), "order.json")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff{\r\n  \"sku\": \"<é>\"\r\n}\r\n"), 0o600))

	assert.Regexp(t, `^\w+ +committed\n$`, s.run("send", "orders", `{"big": 12345678901234567890}`))
	s.run("send", "orders", "--file", file)
	s.piping("[1]\n").run("send", "orders")
	s.piping("2").run("send", "orders", "-")
	s.run("send", "orders", "--text", `say "注文"`)
	s.piping("\xff\x00").run("send", "orders", "--binary")

	stored := s.stored("orders")
	require.Len(t, stored, 6)
	for i, body := range []string{`{"big": 12345678901234567890}`, "{\r\n  \"sku\": \"<é>\"\r\n}", `[1]`, `2`, `"say \"注文\""`} {
		assert.Equal(t, body, string(stored[i].Body))
	}
	assert.Equal(t, []byte{0xff, 0}, stored[5].BodyBase64)

	tailed := s.run("tail", "orders", "--from", "earliest", "-n", "6", "--json")
	assert.Len(t, lines[api.Delivery](t, tailed), 6)
	assert.Contains(t, tailed, `"body":{"big":12345678901234567890}`)
	assert.Contains(t, s.run("tail", "orders", "--from", "earliest", "-n", "1", "--filter", "body.big == 12345678901234567890u"), `{"big":`)
}

func TestSendCarriesEveryFieldAndIsSafeToRepeat(t *testing.T) {
	s := newShell(t)
	for range 2 {
		s.run("send", "orders", "{}", "--tx-id", "once", "--key", "k", "--ordering-key", "o", "--tag", "t", "-H", "a=1,b=2", "-H", "c=")
	}
	stored := s.stored("orders")
	require.Len(t, stored, 1)
	assert.Equal(t, []string{"once", "k", "o", "t"}, []string{stored[0].TxID, stored[0].Key, stored[0].OrderingKey, stored[0].Tag})
	assert.Equal(t, api.Headers{"a": "1,b=2", "c": ""}, stored[0].Headers)

	s.run("send", "orders", "{}", "--tx-id", "later", "--delay", "1h")
	assert.NotZero(t, s.tx("later").Messages[0].DueAt)
}

func TestBadInputIsOneLineAndStoresNothing(t *testing.T) {
	s := newShell(t)
	s.refuses("--text", "send", "orders", "hello")
	s.refuses("there is no body", "send", "orders")
	s.refuses("give one", "send", "orders", "1", "--file", "order.json")
	s.refuses("missing.json", "send", "orders", "--file", filepath.Join(t.TempDir(), "missing.json"))
	s.refuses("NAME=VALUE", "send", "orders", "1", "-H", "a: 1")
	s.refuses("each name once", "send", "orders", "1", "-H", "a=1", "-H", "a=2")
	s.refuses("topic", "send", "no spaces", "1")
	s.refuses("delay", "send", "orders", "1", "--delay", "5")
	s.refuses("not UTF-8", "send", "orders", "--text", "caf\xe9")
	s.piping("\xff\xfe{\x00}\x00").refuses("not UTF-8", "send", "orders")
	s.piping(strings.Repeat("1", api.MaxRequestBytes+1)).refuses("too large", "send", "orders")
	s.refuses("--key is empty", "tx", "list", "--key", "")
	s.refuses("state", "tx", "list", "--state", "stuck")
	s.refuses(`"nothing"`, "tx", "show", "nothing")
	s.refuses("and then the ids", "tx", "resolve", "some-id", "commit")
	s.refuses("either ids or --producer", "tx", "recheck")
	s.refuses("from", "tail", "orders", "--from", "yesterday")
	s.refuses("column 14", "tail", "orders", "--filter", "body.amount >")
	s.refuses("http://HOST:PORT", "health", "--url", strings.TrimPrefix(s.URL, "http://"))
	assert.Zero(t, gatewaytest.Get[api.Stats](s.Gateway, "/stats").Halves)
}

func TestAMistakeInUsageExits80AndPointsToHelp(t *testing.T) {
	s := newShell(t)
	s.env = append(s.env, "HALFWAY_DATA=", "HALFWAY_POSTGRES=")
	for typed, command := range map[string]string{
		"bogus":                     "gateway",
		"--listen 19732":            "gateway",
		"--listen 127.0.0.1:99999":  "gateway",
		"--check-max 0":             "gateway",
		"--admin-token=":            "gateway",
		"restore nightly.backup":    "gateway restore",
		"verify":                    "gateway verify",
		"send orders 1 --file a":    "gateway send",
		"tx resolve some-id commit": "gateway tx resolve",
		"tx recheck":                "gateway tx recheck",
	} {
		got := s.try(strings.Fields(typed)...)
		assert.Equal(t, 80, got.code, typed)
		assert.Contains(t, got.stderr, "(see '"+command+" --help')\n")
	}
}

func TestStrayVariablesChangeNothing(t *testing.T) {
	s := newShell(t)
	s.env = append(s.env, "HALFWAY_KEY=stray", "HALFWAY_TOPIC=stray", "HALFWAY_PRODUCER=stray", "HALFWAY_HALF=true", "HALFWAY_JSON=true", "HALFWAY_TX_ID=stray")
	assert.Regexp(t, `^\w{20,} +committed\n$`, s.run("send", "orders", "1"))
	assert.Empty(t, s.stored("orders")[0].Key)
	assert.Contains(t, s.run("tx", "list"), "orders")
}

func TestFindAStuckOrderAndCommitIt(t *testing.T) {
	s := newShell(t)
	assert.Contains(t, s.try("send", "orders", `{"qty":2}`, "--half", "--tx-id", "stuck", "--key", "order-8812").stderr, "no check URL")
	s.run("send", "orders", "1", "--key", "order-8813")

	assert.Regexp(t, `^ID +STATE +PRODUCER +CREATED +CHECKS +TOPIC +KEY\nstuck +pending\S* +default +\S+Z +0 +orders +order-8812\n$`,
		s.run("tx", "list", "--key", "order-8812"))
	assert.Equal(t, "stuck  committed\n", s.run("tx", "resolve", "COMMIT", "stuck", "--reason", "it is paid"))
	s.Do(http.MethodPut, "/topics/orders/groups/inventory", "{}").Expect(http.StatusOK)

	shown := s.run("tx", "show", "stuck")
	for _, line := range []string{`State +committed`, `Z +decision +commit, by operator, token root, reason: it is paid`, `Topic +orders, offset 2`, `Body +\{"qty":2\}`, `Group +inventory: waiting`} {
		assert.Regexp(t, line, shown)
	}
	assert.Equal(t, []api.Transaction{s.tx("stuck")}, lines[api.Transaction](t, s.run("tx", "show", "stuck", "--json")))
	assert.Regexp(t, `\nTIME +EVENT {5}DETAIL\n\S+  half\n\S+  decision  commit`, shown, "a row with no detail keeps the columns")
	assert.Equal(t, shown, s.run("tx", "show", "stuck:0"))
	assert.Equal(t, outcome{0, "", "gateway: no transaction matches\n"}, s.try("tx", "list", "--state", "pending"))
}

func TestHeldMessagesAndTimersAreFoundAndCancelled(t *testing.T) {
	s := newShell(t)
	s.run("send", "orders", "1", "--half", "--tx-id", "created", "--ordering-key", "k")
	s.run("send", "orders", "1", "--tx-id", "paid", "--ordering-key", "k")
	s.run("send", "orders", "1", "--tx-id", "timer", "--deliver-at", time.Now().Add(time.Hour).Format(time.RFC3339))
	assert.Regexp(t, `Held by\W+created`, s.run("tx", "show", "paid"))
	assert.Regexp(t, `KEY\ncreated .*\n$`, s.run("tx", "list", "--holding"))
	assert.Regexp(t, `KEY\npaid +committed,held .*\n$`, s.run("tx", "list", "--held"))
	assert.Regexp(t, `KEY\ntimer .*\n$`, s.run("tx", "list", "--delayed"))
	assert.Equal(t, "timer  committed,cancelled\n", s.run("tx", "cancel", "timer", "--reason", "paid"))
	assert.Contains(t, s.try("tx", "cancel", "paid").stderr, "no message that is still delayed")
}

func TestConflictsAreRepairedOrDismissed(t *testing.T) {
	s := newShell(t)
	for _, id := range []string{"a", "b", "c"} {
		s.run("send", "orders", "1", "--half", "--tx-id", id)
	}
	s.run("tx", "resolve", "rollback", "a", "b", "--as-producer")
	assert.Equal(t, api.DecidedByProducer, s.tx("a").DecidedBy)

	partly := s.try("tx", "resolve", "commit", "a", "b", "c", "--as-producer")
	assert.Equal(t, 1, partly.code)
	assert.Equal(t, "c  committed\n", partly.stdout)
	assert.Contains(t, partly.stderr, "2 of 3")
	assert.Equal(t, 2, strings.Count(s.run("tx", "list", "--conflict"), "rolled_back,conflict"))

	assert.Equal(t, "a  committed\n", s.run("tx", "repair", "a"))
	assert.Equal(t, "b  rolled_back\n", s.run("tx", "dismiss", "b"))
	assert.Len(t, s.stored("orders"), 2)

	assert.Contains(t, s.try("tx", "repair", "b").stderr, "--overturn")
	assert.Equal(t, "b  committed\n", s.run("tx", "repair", "b", "--overturn"))
	assert.Len(t, s.stored("orders"), 3)
}

func TestRecheckAsksTheProducer(t *testing.T) {
	s := newShell(t, "--check-after", "1h")
	producer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "commit") }))
	defer producer.Close()
	s.Do(http.MethodPut, "/producers/shop", api.ProducerSettings{CheckURL: producer.URL}).Expect(http.StatusOK)
	byCheck := func(tx api.Transaction) bool { return tx.DecidedBy == api.DecidedByCheck }
	for _, id := range []string{"a", "b"} {
		s.run("send", "orders", "1", "--half", "--producer", "shop", "--tx-id", id)
	}

	s.run("tx", "recheck", "a")
	gatewaytest.Await(s.Gateway, "/tx/a", byCheck)
	assert.Equal(t, "1 rechecked\n", s.run("tx", "recheck", "--producer", "shop"))
	gatewaytest.Await(s.Gateway, "/tx/b", byCheck)
}

func TestListSaysWhenItIsCutShort(t *testing.T) {
	s := newShell(t)
	half := `{"half":{"topic":"orders","body":1}}`
	for range 2 {
		s.Do(http.MethodPost, "/batch", `{"operations":[`+strings.Repeat(half+",", 599)+half+`]}`).Expect(http.StatusOK)
	}
	cut := s.try("tx", "list", "--json")
	assert.Len(t, lines[api.Transaction](t, cut.stdout), 100)
	assert.Contains(t, cut.stderr, "--limit 0")
	for _, limit := range []string{"0", "1200"} {
		whole := s.try("tx", "list", "--limit", limit)
		assert.Equal(t, 1200, strings.Count(whole.stdout, "orders"))
		assert.Empty(t, whole.stderr)
	}
}

func TestUsersTextCannotSteerTheTerminal(t *testing.T) {
	s := newShell(t)
	const text = "a\x1b[2J\r\n\t\u009b\u202e\U000e0001 注文 می\u200cشود"
	s.run("send", "orders", "--text", text, "--half", "--tx-id", "x", "--key", text, "--tag", text, "-H", "h="+text)
	s.run("tx", "resolve", "commit", "x", "--reason", text)

	for _, args := range [][]string{{"tx", "list"}, {"tx", "show", "x"}, {"tail", "orders", "--from", "1", "-n", "1"}} {
		for _, format := range []string{"--json=false", "--json"} {
			shown := s.run(append(args, format)...)
			assert.False(t, strings.ContainsAny(shown, "\x1b\r\t\u009b\u202e\U000e0001"), "%q", shown)
			assert.Contains(t, shown, " 注文 می\u200cشود")
		}
	}
	assert.Equal(t, text, lines[api.Transaction](t, s.run("tx", "show", "x", "--json"))[0].Messages[0].Key)
}

func TestTailFollowsAcrossARestartUntilInterrupted(t *testing.T) {
	s := newShell(t)
	tail := s.command("tail", "orders", "--from", "earliest", "--tag", "paid")
	output, err := tail.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, tail.Start())
	printed := bufio.NewScanner(output)

	s.run("send", "orders", `"first"`, "--tag", "paid", "--key", "k")
	require.True(t, printed.Scan())
	assert.Regexp(t, `^1  \S+Z  \w+:0  key k, tag paid, "first"$`, printed.Text())
	s.Restart()
	s.run("send", "orders", `"unpaid"`)
	s.run("send", "orders", `"second"`, "--tag", "paid")
	require.True(t, printed.Scan())
	assert.Regexp(t, `^3 .*"second"$`, printed.Text())

	require.NoError(t, tail.Process.Signal(os.Interrupt))
	assert.NoError(t, tail.Wait())
}

func TestAStoppedGatewayIsReported(t *testing.T) {
	s := newShell(t)
	assert.Equal(t, "ok\n", s.run("health"))
	s.Stop()
	assert.Equal(t, 1, s.try("health").code)
	s.refuses("check --url", "health")
	s.refuses("check --url", "tx", "resolve", "commit", "a")
	s.refuses("repeat with --tx-id mine", "send", "orders", "1", "--tx-id", "mine")
}

func TestAnUntrustedCertificateIsNotBlamedOnTheURL(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	shell{t: t}.refuses("SSL_CERT_FILE", "health", "--url", server.URL)
}

func TestWhatWaitsInAPipeIsNotTakenForItsSize(t *testing.T) {
	files := fstest.MapFS{"file": {Data: []byte("abc")}, "pipe": {Data: []byte("abc"), Mode: fs.ModeNamedPipe}}
	for name, size := range map[string]int64{"file": 3, "pipe": -1} {
		info, err := files.Stat(name)
		require.NoError(t, err)
		assert.Equal(t, size, knownSize(info), name)
	}
}

func TestProbeExitCodes(t *testing.T) {
	t.Parallel()
	s, secret := shell{t: t}, webhook.NewSecret()
	handler, err := client.CheckHandler(secret, func(context.Context, api.CheckRequest) (api.Decision, error) { return api.DecisionRollback, nil })
	require.NoError(t, err)
	producer := httptest.NewServer(handler)
	defer producer.Close()

	assert.Contains(t, s.run("probe", producer.URL, "--secret", secret+"\r\n"), "No test failed")
	unsound := s.try("probe", producer.URL, "--secret", secret, "--committed", "paid")
	assert.Equal(t, 1, unsound.code)
	assert.Regexp(t, `failed +commit for a committed id: .*\n +Record the txId`, unsound.stdout)
	assert.Contains(t, s.try("probe", producer.URL, "--json").stdout, `"sound":false`)
	assert.Equal(t, 2, s.try("probe", strings.Replace(producer.URL, "http", "https", 1)).code)
	assert.Equal(t, 80, s.try("probe", producer.URL, "--secret", "hunter2").code)
	s.refuses("whole http or https URL", "probe", "/check")

	behindLogin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Basic a;b=" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	defer behindLogin.Close()
	assert.Contains(t, s.try("probe", behindLogin.URL, "--secret", secret).stdout, "--header")
	assert.Contains(t, s.run("probe", behindLogin.URL, "--secret", secret, "-H", "Authorization=Basic a;b="), "No test failed")
}

func TestTokens(t *testing.T) {
	s := newShell(t, "--admin-token", "the-admins-own-token")
	assert.Equal(t, "ok\n", s.run("health"))
	s.refuses("--token or HALFWAY_TOKEN", "tx", "list")
	s.refuses("--token or HALFWAY_TOKEN", "tail", "orders", "--token", "wrong")

	s.Token = "the-admins-own-token"
	grant := s.Do(http.MethodPost, "/tokens", `{"name":"shop","producer":"default","publish":["orders"]}`).Expect(http.StatusCreated)
	s.env = append(s.env, "HALFWAY_TOKEN="+gatewaytest.As[api.Token](grant).Token+"\r\n")
	s.run("send", "orders", "1", "--half", "--tx-id", "a")
	s.refuses("admin", "tx", "resolve", "commit", "a")
	assert.Equal(t, "a  committed\n", s.run("tx", "resolve", "commit", "a", "--as-producer"))
}
