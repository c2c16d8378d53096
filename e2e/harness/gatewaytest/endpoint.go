package gatewaytest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
)

// Call is a check that an Endpoint got.
type Call struct {
	api.CheckRequest
	At      time.Time
	Request *http.Request
}

// Answer replies to a check.
type Answer func(w http.ResponseWriter, call Call)

// Says is the Answer that always gives one decision.
func Says(decision api.Decision) Answer {
	return func(w http.ResponseWriter, _ Call) { fmt.Fprintf(w, `{"decision":%q}`, decision) }
}

// Hangs is the Answer that never comes.
func Hangs(_ http.ResponseWriter, call Call) { <-call.Request.Context().Done() }

// Endpoint is a producer's check URL. It fails the test if a call is not signed
// with the producer's secret, or departs from the spec.
type Endpoint struct {
	URL string

	t      testing.TB
	mutex  sync.Mutex
	secret string
	answer Answer
	calls  []Call
}

// Producer registers a producer whose check URL is a new Endpoint. Each of
// settings is further fields, as in `"checkMax":3`.
func (g *Gateway) Producer(name string, answer Answer, settings ...string) *Endpoint {
	g.t.Helper()
	e := &Endpoint{t: g.t, answer: answer}
	server := httptest.NewServer(http.HandlerFunc(e.serve))
	g.t.Cleanup(func() {
		_ = server.Listener.Close()
		_ = server.Config.Close() // Server.Close would wait for answers that hang
	})
	e.URL = server.URL + "/check"
	e.mutex.Lock() // a call may come before the secret does
	defer e.mutex.Unlock()
	fields := append([]string{fmt.Sprintf(`"checkUrl":%q`, e.URL)}, settings...)
	e.secret = As[api.Producer](g.Put("/producers/"+name, "{"+strings.Join(fields, ",")+"}")).Secret
	return e
}

func (e *Endpoint) serve(w http.ResponseWriter, request *http.Request) {
	call := Call{At: time.Now(), Request: request}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the gateway was killed, or gave up
	}
	assert.NoError(e.t, checkJSON(Spec().Components.Schemas["CheckRequest"].Value, body))
	assert.NoError(e.t, json.Unmarshal(body, &call.CheckRequest))
	e.mutex.Lock()
	e.calls = append(e.calls, call)
	secret, answer := e.secret, e.answer
	e.mutex.Unlock()
	assert.NoError(e.t, must(standardwebhooks.NewWebhook(secret)).Verify(body, request.Header))
	answer(w, call)
}

// Answer changes how later calls are answered.
func (e *Endpoint) Answer(answer Answer) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.answer = answer
}

// Calls returns the calls so far, oldest first.
func (e *Endpoint) Calls() []Call {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Clone(e.calls)
}

// CallsAbout is Calls for one transaction.
func (e *Endpoint) CallsAbout(txID string) []Call {
	return slices.DeleteFunc(e.Calls(), func(call Call) bool { return call.TxID != txID })
}

// AwaitCalls is Calls, once there have been count or more.
func (e *Endpoint) AwaitCalls(count int) []Call {
	e.t.Helper()
	require.Eventually(e.t, func() bool { return len(e.Calls()) >= count }, Patience, 5*time.Millisecond, "%d calls never came", count)
	return e.Calls()
}
