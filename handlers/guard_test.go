package handlers

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/handlers/metrics"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/ws"
)

const (
	rootToken   = "root"
	allowedPage = "https://shop.example"
)

// node is a gateway whose namespaces a test sets: each a broker, a forwarder or an error.
type node struct {
	*httptest.Server
	Namespaces
	t          *testing.T
	namespaces sync.Map
}

func (n *node) Ready() error { return nil }

func (n *node) Route(namespace string) (*broker.Broker, Forwarder, error) {
	found, _ := n.namespaces.Load(namespace)
	local, _ := found.(*broker.Broker)
	forward, _ := found.(Forwarder)
	err, _ := found.(error)
	return local, forward, err
}

func startNode(t *testing.T, version string) *node {
	n := &node{t: t}
	descriptors, err := capacity.NewDescriptors(1024, 100, func() int { return 0 })
	require.NoError(t, err)
	handler, err := New(Config{
		Namespaces: n, AdminToken: rootToken, AllowOrigins: []string{allowedPage}, Log: slog.New(slog.DiscardHandler),
		Sockets: ws.NewServer(time.Minute), Metrics: metrics.New(version), Descriptors: descriptors,
	})
	require.NoError(t, err)
	n.Server = httptest.NewServer(handler)
	t.Cleanup(n.Close)
	return n
}

func (n *node) own(namespace string, data store.Store) *broker.Broker {
	b, err := broker.Open(data, broker.Config{})
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = b.Close() })
	n.namespaces.Store(namespace, b)
	return b
}

func (n *node) forward(namespace string, owner *node) {
	target, err := url.Parse(owner.URL)
	require.NoError(n.t, err)
	n.namespaces.Store(namespace, Forwarder(func(w http.ResponseWriter, r *http.Request) (refusal error) {
		w.Header().Del("Access-Control-Allow-Origin") // the owner's takes its place
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ModifyResponse = func(response *http.Response) error {
			if response.StatusCode == http.StatusUnauthorized {
				w.Header().Set("Access-Control-Allow-Origin", allowedPage)
				return api.Problemf(api.CodeUnauthorized, "the owner does not know it")
			}
			return nil
		}
		proxy.ErrorHandler = func(_ http.ResponseWriter, _ *http.Request, err error) { refusal = err }
		proxy.ServeHTTP(w, r)
		return refusal
	}))
}

func (n *node) request(token, method, path, body string) *http.Request {
	request, err := http.NewRequestWithContext(n.t.Context(), method, n.URL+path, strings.NewReader(body))
	require.NoError(n.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Origin": {allowedPage}}
	return request
}

func (n *node) expect(status int, token, method, path, body string) []byte {
	n.t.Helper()
	response, err := n.Client().Do(n.request(token, method, path, body))
	require.NoError(n.t, err)
	defer response.Body.Close()
	var answer bytes.Buffer
	_, err = answer.ReadFrom(response.Body)
	require.NoError(n.t, err)
	require.Equal(n.t, status, response.StatusCode, "%s %s: %s", method, path, &answer)
	assert.Equal(n.t, []string{allowedPage}, response.Header.Values("Access-Control-Allow-Origin"))
	return answer.Bytes()
}

func (n *node) dial(query string) *websocket.Conn {
	conn, response, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(n.URL, "http")+"/ws?"+query, nil)
	require.NoError(n.t, err)
	_ = response.Body.Close()
	n.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func closeCode(t *testing.T, conn *websocket.Conn) int {
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	for {
		if _, _, err := conn.ReadMessage(); err != nil {
			var closed *websocket.CloseError
			require.ErrorAs(t, err, &closed)
			return closed.Code
		}
	}
}

func tokenOf(t *testing.T, b *broker.Broker, namespace string, grant api.Grant) string {
	grant.Name = "n"
	token, err := b.CreateToken(namespace, grant)
	require.NoError(t, err)
	return token.Token
}

func TestCredentialPicksItsNamespaceWhereverThatIs(t *testing.T) {
	front, owner, data := startNode(t, "front"), startNode(t, "owner"), memstore.New()
	front.own("default", memstore.New())
	front.forward("shop", owner)
	shop := owner.own("shop", data)
	admin := tokenOf(t, shop, "shop", api.Grant{Admin: true})

	front.expect(201, admin, "POST", "/publish", `{"txId":"t","topic":"orders","body":1}`)
	front.expect(404, rootToken, "GET", "/tx/t", "")
	front.expect(401, strings.Replace(admin, "shop", "default", 1), "GET", "/tx/t", "")
	var ticket api.Ticket
	require.NoError(t, json.Unmarshal(front.expect(201, admin, "POST", "/tickets", `{"topic":"orders","wholeTopic":true,"ttl":"1h"}`), &ticket))
	query := "topic=orders&ticket=" + ticket.Ticket
	assert.Equal(t, 4401, closeCode(t, front.dial(strings.Replace(query, "shop", "default", 1))))
	tail := front.dial(query)
	var ready api.GatewayFrame
	require.NoError(t, tail.ReadJSON(&ready))
	assert.EqualValues(t, 2, ready.Next)

	require.NoError(t, shop.Close())
	assert.Equal(t, 1001, closeCode(t, tail))
	front.expect(503, admin, "GET", "/tx/t", "")
	front.namespaces.Store("shop", errors.New("no owner"))
	front.expect(503, admin, "GET", "/tx/t", "")
	assert.Equal(t, 1001, closeCode(t, front.dial(query)))

	front.own("shop", data)
	front.expect(200, admin, "GET", "/tx/t", "")
	require.NoError(t, front.dial(query).ReadJSON(&ready))
	assert.Equal(t, api.FrameReady, ready.Type)
}

func TestMetricsAreThisProcessesAndTakeAViewerOfDefault(t *testing.T) {
	front, owner := startNode(t, "front"), startNode(t, "owner")
	front.namespaces.Store("default", errors.New("no owner"))
	front.expect(200, rootToken, "GET", "/metrics", "")
	front.expect(200, "", "GET", "/readyz", "")

	front.forward("default", owner)
	home := owner.own("default", memstore.New())
	viewer := tokenOf(t, home, "default", api.Grant{Viewer: true})
	assert.Contains(t, string(front.expect(200, viewer, "GET", "/metrics", "")), `version="front"`)
	front.expect(401, viewer+"x", "GET", "/metrics", "")
	front.expect(403, tokenOf(t, home, "default", api.Grant{Producer: "p"}), "GET", "/metrics", "")
	front.expect(403, tokenOf(t, front.own("shop", memstore.New()), "shop", api.Grant{Admin: true}), "GET", "/metrics", "")
	require.NoError(t, home.Close())
	front.expect(503, viewer, "GET", "/metrics", "")
}

func TestOperationWithoutAKnownRuleFailsStartUp(t *testing.T) {
	for _, rule := range []string{"", "x-access: []", "x-access: [anyone]", "x-access: [public, admin]", "x-access: [viewer, monitor]"} {
		_, err := readOperations([]byte("paths: {/new: {patch: {operationId: fresh, " + rule + "}}}"))
		assert.ErrorContains(t, err, "operation fresh", rule)
	}
}
