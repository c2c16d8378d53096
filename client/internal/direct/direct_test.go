package direct_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/client/internal/direct"
)

func serve(t *testing.T, timeout time.Duration, handle http.HandlerFunc) (*httptest.Server, *direct.Pool) {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	base, err := url.Parse(server.URL + "/under")
	require.NoError(t, err)
	pool := direct.NewPool(base, nil, http.Header{"Authorization": {"sesame"}}, timeout, 1)
	t.Cleanup(pool.CloseIdle)
	return server, pool
}

func post(ctx context.Context, pool *direct.Pool, size int) (string, error) {
	_, reply, err := pool.Do(ctx, http.MethodPost, "/half", make([]byte, size)) //nolint:bodyclose // Do closes it
	return string(reply), err
}

func TestConnectionIsKeptUntilTheServerClosesIt(t *testing.T) {
	peers := make(chan string, 3)
	server, pool := serve(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		peers <- r.RemoteAddr
		size, _ := io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusEarlyHints)
		w.(http.Flusher).Flush() // the reply comes in chunks
		fmt.Fprintln(w, r.URL.Path, r.Header.Get("Authorization"), size)
	})
	for n, size := range []int{0, 1 << 20, 5} {
		if n == 2 {
			server.CloseClientConnections()
		}
		reply, err := post(t.Context(), pool, size)
		require.NoError(t, err)
		require.Equal(t, fmt.Sprintln("/under/half sesame", size), reply)
	}
	first := <-peers
	require.Equal(t, first, <-peers)
	require.NotEqual(t, first, <-peers)
}

func TestRefusalBeforeTheWholeRequestIsRead(t *testing.T) {
	_, pool := serve(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusUnauthorized) })
	reply, err := post(t.Context(), pool, 8<<20)
	require.NoError(t, err)
	require.Equal(t, "no\n", reply)
}

func TestSilenceEndsWithTheTimeoutOrTheContext(t *testing.T) {
	_, pool := serve(t, 200*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := post(t.Context(), pool, 0)
	require.True(t, os.IsTimeout(err), "%v", err)

	ctx, cancel := context.WithCancel(t.Context())
	_, pool = serve(t, time.Hour, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	_, err = post(ctx, pool, 0)
	require.ErrorIs(t, err, context.Canceled)
}
