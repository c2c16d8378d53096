package webhook

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestASilentHandshakeEndsWithItsCall(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	call := Call{URL: "https://" + silent.Addr().String(), Secret: "whsec_c2VjcmV0", Timeout: 500 * time.Millisecond}
	reply, err := NewClient(Guard{}, 1).Do(t.Context(), call)
	require.ErrorContains(t, err, "timeout")
	require.True(t, reply.Tried)

	conn, err := silent.Accept()
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(20*time.Second)))
	_, err = io.Copy(io.Discard, conn)
	require.NoError(t, err, "the socket was left open")
}
