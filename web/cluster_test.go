//go:build integration && unix

package web_test

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

// TestConsoleInCluster runs the console's tests as a company would deploy it: two gateways on PostgreSQL, behind a
// TLS proxy with a path prefix. Each test signs in with the token of a namespace of its own.
func TestConsoleInCluster(t *testing.T) {
	const prefix = "/tools/halfway"
	postgres := pgtest.Start(t)
	database := postgres.NewDatabase(t)
	var gateways [2]*url.URL
	for i := range gateways {
		g := gatewaytest.NewWithLogin(t)
		g.Postgres = database
		g.Start()
		gateways[i], _ = url.Parse(g.URL)
	}

	var turn atomic.Int64
	quiet := log.New(io.Discard, "", 0) // the browser cancels requests, and tries each connection once with the certificate untrusted
	proxy := httptest.NewUnstartedServer(http.StripPrefix(prefix, &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(gateways[turn.Add(1)%2])
			request.SetXForwarded()
			request.Out.Host = request.In.Host
		},
		ErrorLog: quiet,
	}))
	proxy.Config.ErrorLog, proxy.EnableHTTP2 = quiet, true
	proxy.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}} // sockets need the latter
	proxy.StartTLS()
	defer proxy.Close()
	stopDatabase := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { postgres.Stop() }))
	defer stopDatabase.Close()

	cluster, err := json.Marshal(map[string]string{
		"url": proxy.URL + prefix, "direct": gateways[0].String(), "rootToken": gatewaytest.RootToken, "stopDatabase": stopDatabase.URL,
	})
	require.NoError(t, err)
	// The last one stops the database.
	for _, file := range []string{"console.test.js", "console-forms.test.js", "console-sign-in.test.js", "console-truth.test.js", needsCluster} {
		runNode(t, file, "CLUSTER="+string(cluster))
	}
}
