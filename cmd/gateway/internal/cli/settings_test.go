package cli

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/webhook"
)

const shopSettings = `producers:
  orders:
    checkUrl: http://127.0.0.1:9/check?key=${KEY}
    checkAfter: 60s
    secret: ${SECRET}
    checkHeaders: {Authorization: "Bearer ${KEY}"}
  billing:
topics:
  orders:
    maxBytes: 2 GB
    groups:
      inventory: &retries
        maxAttempts: 5
        retryDelays: [1s, 1m]
      mail:
        <<: *retries
        from: latest
        filter: body.note == '$${x}'
        push:
          url: ${PUSH_URL}
          secret: ${SECRET}
          headers:
            X-Api-Key: ${KEY}
`

func (s shell) setting(variables ...string) shell {
	s.env = append(slices.Clone(s.env), variables...)
	return s
}

func TestExportAndApply(t *testing.T) {
	pushes := make(chan *http.Request, 1)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		pushed := r.Clone(t.Context())
		pushed.Body = io.NopCloser(bytes.NewReader(body))
		pushes <- pushed
	}))
	defer endpoint.Close()
	first, second := webhook.NewSecret(), webhook.NewSecret()
	plain := newShell(t)
	s := plain.setting("KEY=key-one", "SECRET="+first, "PUSH_URL="+endpoint.URL).piping("\ufeff" + strings.ReplaceAll(shopSettings, "\n", "\r\n"))

	planned := s.run("apply", "-", "--dry-run")
	assert.Contains(t, planned, "create producer orders\n    checkAfter: 1m\n")
	assert.Equal(t, "producers: {}\ntopics: {}\n", s.run("export"))
	assert.Equal(t, planned, s.run("apply", "-"))
	assert.Empty(t, s.run("apply", "-"))

	exported := s.run("export")
	assert.Contains(t, exported, "maxBytes: 2000000000")
	for _, secret := range []string{"key-one", first} {
		assert.NotContains(t, exported+planned+s.Log(), secret)
	}
	assert.Empty(t, plain.piping(exported).run("apply", "-"), "an export needs no variable where it came from")

	const inventory = "/topics/orders/groups/inventory"
	s.Do("PATCH", inventory, `{"paused":true,"tags":["a"],"maxAttempts":9}`).Expect(200)
	s.Put("/topics/other", "{}")
	s = s.setting("KEY=key-two", "SECRET="+second)
	assert.Equal(t, `change producer orders
    checkHeaders.Authorization: (changed)
    checkUrl: (changed)
    secret: (changed)
change group orders/inventory
    maxAttempts: 9 -> 5
    tags: ["a"] -> (not set)
change group orders/mail
    push.headers.X-Api-Key: (changed)
    push.secret: (changed)
`, s.run("apply", "-"))
	assert.Empty(t, s.run("apply", "-"))
	assert.True(t, gatewaytest.Get[api.Group](s.Gateway, inventory).Paused)
	s.Do("GET", "/topics/other", nil).Expect(200)

	s.Restart()
	for _, path := range []string{"/producers/orders/secret", "/topics/orders/groups/mail/secret"} {
		secret := gatewaytest.Get[api.Secret](s.Gateway, path)
		assert.Equal(t, second, secret.Secret)
		assert.WithinDuration(t, time.Now().Add(24*time.Hour), secret.PreviousUntil, time.Hour)
	}
	s.Post("/publish", `{"topic":"orders","body":{"note":"${x}"}}`).Expect(201)
	select {
	case push := <-pushes:
		assert.Equal(t, "key-two", push.Header.Get("X-Api-Key"))
		body, _ := io.ReadAll(push.Body)
		for _, secret := range []string{first, second} {
			verifier, _ := standardwebhooks.NewWebhook(secret)
			assert.NoError(t, verifier.Verify(body, push.Header))
		}
	case <-gatewaytest.Patiently(t).Done():
		require.FailNow(t, "nothing was pushed")
	}
}

func TestApplyGivesTheDefaultProducerItsFirstSecret(t *testing.T) {
	secret := webhook.NewSecret()
	s := newShell(t).setting("SECRET=" + secret).piping("producers:\n  default:\n    secret: ${SECRET}\n")
	assert.Equal(t, "change producer default\n    secret: (changed)\n", s.run("apply", "-"))
	assert.Equal(t, secret, gatewaytest.Get[api.Secret](s.Gateway, "/producers/default/secret").Secret)
	assert.Empty(t, s.run("apply", "-"))
}

func TestApplyReadsUTF16(t *testing.T) {
	saved := "\xff\xfe" + strings.Join(strings.Split("topics:\r\n  orders:\r\n", ""), "\x00") + "\x00"
	assert.Equal(t, "create topic orders\n", newShell(t).piping(saved).run("apply", "-"))
}

func TestABadFileChangesNothingAndNamesItsLine(t *testing.T) {
	s := newShell(t)
	const sound = "producers:\n  orders: {}\ntopics:\n  orders:\n    groups:\n      mail:\n        ackTimeout: 5s\n"
	for line, cause := range map[string]string{
		"        maxAtempts: 3":              "maxAtempts",
		"        maxAttempts: many":          "maxAttempts",
		"        ackTimeout: 6s":             "already on line 7",
		"        retryDelays: [soon]":        "retryDelays[0]",
		"        filter: body.a ==":          "filter",
		"        from: 2999-01-01T00:00:00Z": "from",
		"        push: {url: 'ftp://x'}":     "push.url",
		"        push: {url: 'http://127.0.0.1:9/', headers: {X-Key: in-clear}}": "does not belong in a file",
		"        push: {url: 'http://127.0.0.1:9/', secret: '${UNSET}'}":         "${UNSET}",
		"        push: {url: 'http://127.0.0.1:9/?hidden'}":                      "keeps a stored query",
		"      no/slash: {}": "its name",
		"      other: 5":     "name: value",
		"\ttags: [a]":        "",
		"# caf\xe9":          "not UTF-8",
		"groups:":            "not a section",
	} {
		got := s.piping(sound+line+"\n").try("apply", "-")
		assert.Equal(t, 1, got.code, line)
		assert.Regexp(t, "line 8", got.stderr, line)
		assert.Contains(t, got.stderr, cause)
		assert.NotContains(t, got.stderr, "in-clear")
	}
	assert.Equal(t, "producers: {}\ntopics: {}\n", s.run("export"))
}
