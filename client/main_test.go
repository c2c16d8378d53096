package client_test

import (
	"context"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func connect(t *testing.T, config client.Config, urls ...string) *client.Client {
	config.URLs, config.Logger = urls, slog.New(slog.DiscardHandler)
	c, err := client.New(config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func start(t *testing.T, args ...string) (*gatewaytest.Gateway, *client.Client) {
	t.Parallel()
	g := gatewaytest.Start(t, args...)
	return g, connect(t, client.Config{}, g.URL)
}

func order(key string) api.Half { return api.Half{Topic: "orders", Key: key, Body: []byte(`{}`)} }

func publish(t *testing.T, c *client.Client, keys ...string) {
	for _, key := range keys {
		_, err := c.Publish(t.Context(), order(key))
		require.NoError(t, err)
	}
}

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(gatewaytest.Patience):
		require.FailNow(t, "nothing came")
	}
	return value
}

// background runs a consumer or a tail, and returns a way to stop it and get its result.
func background(t *testing.T, run func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- run(ctx) }()
	return func() error {
		cancel()
		return next(t, result)
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func through(f transport) client.Config { return client.Config{HTTPClient: &http.Client{Transport: f}} }
