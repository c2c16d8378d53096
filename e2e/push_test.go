package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

const (
	pushedGroup = "/topics/orders/groups/hook"
	credential  = "c0ffee-t0ken"
)

func serveEndpoint(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// refuseCredential quotes the credential, as careless endpoints do.
func refuseCredential(w http.ResponseWriter, r *http.Request) {
	http.Error(w, "unknown token "+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), http.StatusUnauthorized)
}

func TestAPushKeepsItsSecretAndHeadersThroughEditsAndARestart(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t)
	type call struct {
		header http.Header
		body   []byte
	}
	calls := make(chan call, 1)
	url := serveEndpoint(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		calls <- call{r.Header, body}
	})
	made := gatewaytest.As[api.Group](g.Put(pushedGroup, fmt.Sprintf(`{"push":{"url":%q,"headers":{"Authorization":"Bearer %s"}}}`, url, credential)))
	shown := gatewaytest.Get[api.Group](g, pushedGroup)
	assert.Equal(t, &api.PushSettings{URL: url, Headers: map[string]string{"Authorization": "(hidden)"}, Concurrency: new(16), Timeout: new("15s")}, shown.Push)
	assert.Equal(t, made.Push, gatewaytest.As[api.Group](g.Put(pushedGroup, shown)).Push)
	g.Do("PATCH", pushedGroup, `{"maxAttempts":3,"push":{"headers":{"X-Region":"eu"}}}`).Expect(200)
	g.Restart()

	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	g.Publish("a", fmt.Sprintf(`"headers":{"traceparent":%q}`, trace))
	gatewaytest.Await(g, pushedGroup, func(group api.Group) bool { return group.Lag == 0 })
	got := <-calls
	verifier, err := standardwebhooks.NewWebhook(made.Push.Secret)
	require.NoError(t, err)
	require.NoError(t, verifier.Verify(got.body, got.header))
	assert.Equal(t, []string{"Bearer " + credential, "eu", trace}, []string{got.header.Get("Authorization"), got.header.Get("X-Region"), got.header.Get("Traceparent")})
	require.NoError(t, gatewaytest.CheckFrame(fmt.Appendf(nil, `{"type":"messages","messages":[%s]}`, got.body)))
	assert.Contains(t, string(g.Do("GET", "/metrics", nil).Body), `halfway_pushes_total{result="acked"} 1`)

	g.Post(pushedGroup+"/pull", nil).Problem(409, api.CodePushGroup)
	socket := g.Dial("topic=orders&group=hook")
	assert.Equal(t, api.CodePushGroup, socket.Expect(api.FrameError).Code)
	assert.Equal(t, 4409, socket.CloseCode())
	g.Do("PATCH", pushedGroup, `{"push":null}`).Expect(200)
	g.Restart()
	g.Publish("b")
	assert.Equal(t, []string{"b"}, gatewaytest.TxIDs(g.Pull(pushedGroup, nil)))
}

func TestBadPushSettingsNameTheirCauseAndChangeNothing(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t)
	const url = `"url":"http://127.0.0.1:9/push"`
	for fields, field := range map[string]string{
		``: "push.url", `"url":"shop/push"`: "push.url", `"url":"http://me:` + credential + `@127.0.0.1/"`: "push.url",
		url + `,"secret":"` + credential + `"`: "push.secret", url + `,"concurrency":0`: "push.concurrency", url + `,"timeout":"1h"`: "push.timeout",
		url + `,"headers":{"Webhook-Id":"a"}`: "push.headers", url + `,"headers":{"a":"1","A":"2"}`: "push.headers",
		url + `,"headers":{"a":"(hidden)"}`: "push.headers", url + `,"headers":{"a":""}`: "push.headers",
		url + `,"headers":{"a":"x\ny` + credential + `"}`: "push.headers", url + `,"headers":{"Key: ` + credential + `":"a"}`: "push.headers",
		url + `,"headers":"Key: ` + credential + `"`: "push.headers", url + `,"timeOut":"1s","uri":"a"`: "push.uri",
	} {
		problem := g.Do("PUT", pushedGroup, `{"push":{`+fields+`}}`).Problem(400, api.CodeInvalidRequest)
		assert.Equal(t, field, problem.Field, fields)
		assert.NotContains(t, problem.Detail, credential)
	}
	g.Do("PUT", pushedGroup, fmt.Sprintf(`{"push":{"url":%q}}`, g.URL+"/publish")).Problem(400, api.CodeTargetRefused)
	g.Do("GET", "/topics/orders", nil).Problem(404, api.CodeTopicNotFound)
}

func TestOnlyAnAdminSetsAPushAndNobodySeesItsHeaders(t *testing.T) {
	t.Parallel()
	g := gatewaytest.NewWithLogin(t)
	g.Start()
	holding := func(rights string) *gatewaytest.Gateway {
		return g.Holding(gatewaytest.As[api.Token](g.Post("/tokens", `{"name":"t",`+rights+`}`)).Token)
	}
	consumer, viewer := holding(`"consume":["orders/*"]`), holding(`"viewer":true`)
	url := serveEndpoint(t, refuseCredential)
	settings := fmt.Sprintf(`{"maxAttempts":1,"push":{"url":"%s/?code=sesame","headers":{"Authorization":"Bearer %s"}}}`, url, credential)
	secret := gatewaytest.As[api.Group](g.Put(pushedGroup, settings)).Push.Secret
	g.Publish("a")
	group := gatewaytest.Await(viewer, pushedGroup, func(group api.Group) bool { return group.Dead == 1 })
	assert.Equal(t, url+"/?hidden", group.Push.URL)
	assert.Equal(t, "status 401; the body begins: unknown token (hidden)", group.PushStatus.RecentCalls[0].Error)
	assert.NotContains(t, string(consumer.Do("GET", pushedGroup, nil).Expect(200).Body), "push")

	for _, other := range []*gatewaytest.Gateway{consumer, viewer} {
		other.Do("PUT", pushedGroup, settings).Problem(403, api.CodeForbidden)
		other.Do("PATCH", pushedGroup, settings).Problem(403, api.CodeForbidden)
	}
	seen := g.Log()
	for _, path := range []string{pushedGroup, pushedGroup + "/dead", "/groups", "/topics/orders/groups", "/tx/a", "/metrics"} {
		seen += string(viewer.Do("GET", path, nil).Expect(200).Body)
	}
	for _, hidden := range []string{credential, secret, "sesame"} {
		assert.NotContains(t, seen, hidden)
	}
}

func TestAPushEndpointThatBreaksOffIsDownAndOneThatHangsOrRedirectsIsNot(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t)
	url := serveEndpoint(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/breaks":
			panic(http.ErrAbortHandler)
		case "/hangs":
			<-r.Context().Done()
		case "/redirects":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	})
	g.Publish("a")
	for name, want := range map[string]api.PushResult{"breaks": api.PushResultUnavailable, "hangs": api.PushResultNacked, "redirects": api.PushResultNacked} {
		path := "/topics/orders/groups/" + name
		g.Put(path, fmt.Sprintf(`{"maxAttempts":1,"push":{"url":"%s/%s","timeout":"1s"}}`, url, name))
		group := gatewaytest.Await(g, path, func(group api.Group) bool { return len(group.PushStatus.RecentCalls) > 0 })
		down := want == api.PushResultUnavailable
		assert.Equal(t, []any{want, down, down}, []any{group.PushStatus.RecentCalls[0].Result, group.PushStatus.Down, group.Dead == 0}, name)
	}
	assert.Contains(t, string(g.Do("GET", "/metrics", nil).Body), `halfway_group_push_down{group="breaks",namespace="default",topic="orders"} 1`)
}

func TestCheckHeadersAreSentKeptAndNeverShown(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t)
	endpoint := g.Producer("shop", func(w http.ResponseWriter, call gatewaytest.Call) { refuseCredential(w, call.Request) },
		`"checkAfter":"1ms","checkMax":1,"checkHeaders":{"authorization":"Bearer `+credential+`"}`)
	shown := gatewaytest.Get[api.Producer](g, "/producers/shop")
	assert.Equal(t, map[string]string{"authorization": "(hidden)"}, shown.CheckHeaders)
	g.Put("/producers/shop", shown)
	g.Restart()
	g.Prepare("a", `"producer":"shop"`)
	g.AwaitChecks("a", 1)
	assert.Equal(t, "Bearer "+credential, endpoint.Calls()[0].Request.Header.Get("Authorization"))
	seen := g.Log() + string(g.Do("GET", "/tx/a", nil).Body) + string(g.Do("GET", "/producers", nil).Body)
	assert.Contains(t, seen, "unknown token (hidden)")
	assert.NotContains(t, seen, credential)
}
