//go:build integration

package generated

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/testtools"
	"github.com/halfway/halfway/internal/strictjson"
)

func TestSchemathesis(t *testing.T) {
	t.Parallel()
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"decision":"unknown"}`)
	}))
	t.Cleanup(mock.Close)
	g := start(t, "--allow-target", "127.0.0.1/32")
	// The id in the spec's examples, so that calls about a transaction find one.
	g.Do(http.MethodPost, "/half", `{"txId":"01KDXR5Z8Q3M7V2B9C4N6T1HGA","topic":"orders","body":1}`).Expect(http.StatusCreated)
	front, registered := screen(t, g, mock.URL)

	report := testtools.Run(t, workspace(t), []string{"SCHEMATHESIS_HOOKS=hooks.py", "MOCK_CHECK_URL=" + mock.URL},
		testtools.Path(t, testtools.Schemathesis), "run", "openapi.yaml", "--url", front, "--header", "Authorization: Bearer "+adminToken, "--no-color")
	t.Log(report)

	assert.Positive(t, registered.Load(), "no check URL was tried")
	assert.Positive(t, gatewaytest.Get[api.Stats](g, "/stats").Commits, "nothing got past validation")
}

// screen stands in front of the gateway, and holds back any check or push URL that the
// hook has missed. --allow-target is not enough: it judges an address, so a
// generated host name would be resolved first.
func screen(t *testing.T, g *gatewaytest.Gateway, allowed string) (front string, passed *atomic.Int64) {
	target, err := url.Parse(g.URL)
	require.NoError(t, err)
	proxy, passed := httputil.NewSingleHostReverseProxy(target), new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var settings struct {
			CheckURL string `json:"checkUrl"`
			Push     struct {
				URL string `json:"url"`
			} `json:"push"`
		}
		_ = strictjson.DecodeKnown(body, &settings) // what this cannot read, the gateway cannot either
		for _, called := range []string{settings.CheckURL, settings.Push.URL} {
			if called == allowed {
				passed.Add(1)
			} else if err != nil || strings.TrimSpace(called) != "" {
				t.Errorf("held back %s %s with the URL %q (%v)", r.Method, r.URL, called, err)
				w.WriteHeader(http.StatusBadGateway)
				return
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, passed
}
