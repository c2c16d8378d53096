package leanhttp

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOneConnectionReadsEveryKindOfReply(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "Bearer secret" || r.URL.Path == "/refuse" {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = w.Write(body) // net/http sends a long one in chunks
	}))
	defer server.Close()
	socket, err := net.Dial("tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer socket.Close()
	conn := New(socket, "localhost", "secret")

	for _, size := range []int{10, 100_000, 1, 5000, 0} {
		body := bytes.Repeat([]byte("x"), size)
		reply, err := conn.Do(http.MethodPost, []byte("/echo"), body, http.StatusOK)
		require.NoError(t, err)
		require.Equal(t, string(body), string(reply))
	}
	_, err = conn.Do(http.MethodPost, []byte("/refuse"), []byte("slow down"), http.StatusOK)
	require.EqualError(t, err, "POST /refuse unexpectedly answered 429: slow down")
	_, err = conn.Do(http.MethodPost, []byte("/refuse"), nil, AnySuccess)
	require.ErrorContains(t, err, "429")
}

type repeater struct{ net.Conn }

func (repeater) Write(p []byte) (int, error) { return len(p), nil }
func (repeater) Read(p []byte) (int, error) {
	return copy(p, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"), nil
}

func TestARequestMakesNoGarbage(t *testing.T) {
	conn, path, body := New(repeater{}, "localhost", ""), []byte("/half"), make([]byte, 1024)
	var err error
	require.Zero(t, testing.AllocsPerRun(100, func() { _, err = conn.Do(http.MethodPost, path, body, http.StatusOK) }))
	require.NoError(t, err)
}
