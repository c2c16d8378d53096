package main

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOneRefusedOperationFailsABatchSentOverTLS(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pem")
	trust, err := writeCertificate(file)
	require.NoError(t, err)
	certificate, err := tls.LoadX509KeyPair(file, file)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"results":[{"status":201},{"status":507,"problem":{"code":"disk_full"}}]}`)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	defer server.Close()

	s := &site{ctx: t.Context(), opts: &options{Patience: time.Minute}}
	g := &gateway{endpoint: newEndpoint(s, &url.URL{Scheme: "https", Host: server.Listener.Addr().String()}, trust)}
	err = g.fill(s, shape{bodyBytes: 100, topics: 1}, 2)
	require.ErrorContains(t, err, "only 1 of a batch's 2 results")
	require.ErrorContains(t, err, "disk_full")
}
