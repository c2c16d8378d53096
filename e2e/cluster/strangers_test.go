//go:build integration

package cluster

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestAWrongTokenKeepsNoPlaceOnTheGatewayThatForwardsIt(t *testing.T) {
	t.Parallel()
	const wrong = "hw_default.id.secret"
	f := startFleet(t, 2, gatewaytest.NewDatabase(t), steadyLease, "--max-connections=40")
	other := f.without(f.owner(t))[0]
	other.Holding(wrong).Do("GET", "/stats", nil).Problem(401, api.CodeUnauthorized)
	other.Holding(wrong).Do("GET", "/metrics", nil).Problem(401, api.CodeUnauthorized)
	assert.Equal(t, 4401, other.Holding(wrong).Dial("topic=orders").CloseCode())
	assert.Contains(t, other.Log(), "wrong token")

	member, _ := other.Subscribe("topic=orders&group=stock")
	for range 80 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(other.URL, "http://"))
		require.NoError(t, err)
		defer conn.Close()
		_, _ = io.WriteString(conn, "POST /half HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer "+wrong+"\r\nContent-Length: 100\r\n\r\n{")
	}
	output, err := gatewaytest.Tool(t, "send", "orders", "1", "--url", other.URL, "--token", rootToken)
	require.NoError(t, err, output)
	member.Receive(1)
}

func TestGatewaysWithNoLoginForwardToEachOtherButTakeNoProxy(t *testing.T) {
	t.Parallel()
	database := gatewaytest.NewDatabase(t)
	f := fleet{gatewaytest.New(t, steadyLease), gatewaytest.New(t, steadyLease)}
	for _, g := range f {
		g.Postgres = database
		g.Start()
	}
	f.settle(t)
	for _, g := range f {
		g.Do("POST", "/publish", message).Expect(201)
		request := g.Request("POST", "/publish", message)
		request.Header.Set("X-Forwarded-For", "203.0.113.7")
		g.Send(request).Problem(403, api.CodeHostRefused)
	}
}
