package gatewaytest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
)

var router = sync.OnceValue(func() routers.Router { return must(legacy.NewRouter(Spec())) })

// Response is an answer, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	t testing.TB
}

// Request builds a request with the gateway's token. A string or []byte body is
// sent as it is, and anything else but nil as JSON.
func (g *Gateway) Request(method, path string, body any) *http.Request {
	g.t.Helper()
	var text []byte
	switch body := body.(type) {
	case nil:
	case string:
		text = []byte(body)
	case []byte:
		text = body
	default:
		var err error
		text, err = json.Marshal(body)
		require.NoError(g.t, err)
	}
	request, err := http.NewRequestWithContext(context.Background(), method, g.URL+path, bytes.NewReader(text))
	require.NoError(g.t, err)
	if g.Token != "" {
		request.Header.Set("Authorization", "Bearer "+g.Token)
	}
	return request
}

// Try sends a request, and fails the test if the answer departs from the spec.
// It is safe on any goroutine.
func (g *Gateway) Try(request *http.Request) (Response, error) {
	g.t.Helper()
	response, err := g.client.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Response{}, err
	}
	if route, params, notInSpec := router().FindRoute(request); notInSpec == nil {
		assert.NoError(g.t, openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route},
			Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(body)),
		}), "%s %s departs from the spec", request.Method, request.URL.Path)
		if status := response.StatusCode; route.Operation.Responses.Status(status) == nil {
			assert.Contains(g.t, []int{404, 405, 408, 500}, status, "%s %s has no such status in the spec", request.Method, route.Path)
		}
	}
	return Response{Status: response.StatusCode, Header: response.Header, Body: body, t: g.t}, nil
}

// Send is Try for a request that must get an answer.
func (g *Gateway) Send(request *http.Request) Response {
	g.t.Helper()
	response, err := g.Try(request)
	require.NoError(g.t, err)
	return response
}

// Do builds a request and sends it.
func (g *Gateway) Do(method, path string, body any) Response {
	g.t.Helper()
	return g.Send(g.Request(method, path, body))
}

// Expect requires a status.
func (r Response) Expect(status int) Response {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "%.2000s", r.Body)
	return r
}

// Problem requires a status and an error code.
func (r Response) Problem(status int, code string) api.Problem {
	r.t.Helper()
	problem := As[api.Problem](r.Expect(status))
	require.Equal(r.t, code, problem.Code, "%s", r.Body)
	return problem
}

// As decodes an answer.
func As[T any](r Response) (value T) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal(r.Body, &value), "%.2000s", r.Body)
	return value
}

// Get requires a 200, and decodes it.
func Get[T any](g *Gateway, path string) T {
	g.t.Helper()
	return As[T](g.Do(http.MethodGet, path, nil).Expect(http.StatusOK))
}

// Await gets a path until its answer satisfies done, for state that no event announces.
func Await[T any](g *Gateway, path string, done func(T) bool) T {
	g.t.Helper()
	poll, deadline := time.NewTicker(10*time.Millisecond), time.After(Patience)
	defer poll.Stop()
	for {
		value := Get[T](g, path)
		if done(value) {
			return value
		}
		select {
		case <-poll.C:
		case <-deadline:
			require.FailNow(g.t, "the awaited state never came", "GET %s last gave %+v", path, value)
		}
	}
}
