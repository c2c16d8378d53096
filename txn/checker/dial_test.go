package checker

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/txn"
)

func TestASilentHandshakeEndsWithItsCall(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	check := txn.Check{URL: "https://" + silent.Addr().String(), Secret: txn.NewSecret(), Timeout: 500 * time.Millisecond}
	require.Contains(t, New(Guard{}, 1).Call(t.Context(), check, nil).Error, "timeout")

	conn, err := silent.Accept()
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(20*time.Second)))
	_, err = io.Copy(io.Discard, conn)
	require.NoError(t, err, "the socket was left open")
}
