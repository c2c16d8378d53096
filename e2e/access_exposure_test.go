package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestOriginsAndHostsWithAndWithoutLogin(t *testing.T) {
	t.Parallel()
	const shop = "https://shop.example"
	open := gatewaytest.Start(t, "--allow-origin", shop+":443/")
	locked := gatewaytest.Start(t, "--allow-origin", shop, "--admin-token", rootToken)
	for _, c := range []struct {
		method, path, token, host, origin, site string
		open, locked                            int
	}{
		{method: "GET", path: "/healthz", host: "10.0.0.7:8080", open: 403, locked: 200},
		{method: "GET", path: "/readyz", host: "halfway.example", open: 403, locked: 200},
		{method: "GET", path: "/openapi.yaml", site: "cross-site", open: 200, locked: 200},
		{method: "GET", path: "/stats", site: "cross-site", open: 403, locked: 401},
		{method: "GET", path: "/stats", host: "halfway.example", origin: "https://halfway.example", token: rootToken, open: 403, locked: 200},
		{method: "GET", path: "/stats", origin: "https://other.example", token: rootToken, open: 403, locked: 403},
		{method: "GET", path: "/ws?topic=orders", origin: "null", token: rootToken, open: 403, locked: 403},
		{method: "GET", path: "/stats", origin: shop, site: "cross-site", open: 200, locked: 401},
		{method: "OPTIONS", path: "/half", origin: shop, open: 204, locked: 204},
		{method: "OPTIONS", path: "/half", origin: "https://other.example", open: 403, locked: 403},
	} {
		for g, status := range map[*gatewaytest.Gateway]int{open: c.open, locked: c.locked} {
			request := g.Holding(c.token).Request(c.method, c.path, nil)
			request.Host = c.host
			request.Header.Set("Origin", c.origin)
			request.Header.Set("Sec-Fetch-Site", c.site)
			response := g.Send(request)
			assert.Equal(t, status, response.Status, "%+v", c)
			assert.Equal(t, c.origin == shop, response.Header.Get("Access-Control-Allow-Origin") != "", "%+v", c)
		}
	}
}

func TestAdminTokenIsGeneratedOnceBeyondLoopback(t *testing.T) {
	gatewaytest.NeedsBadger(t)
	t.Parallel()
	g := gatewaytest.Start(t)
	path := filepath.Join(g.Data, "admin-token")
	assert.NoFileExists(t, path)
	g.Args = []string{"--listen", strings.TrimPrefix(g.URL, "http://127.0.0.1")}
	g.Restart()
	g.Do("GET", "/stats", nil).Problem(401, api.CodeUnauthorized)

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	g.Token = strings.TrimSpace(string(text))
	if info, err := os.Stat(path); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.Equal(t, fs.FileMode(0o600), info.Mode())
	}
	g.Restart()
	g.Do("PUT", "/topics/orders", "{}").Expect(200)
	assert.Contains(t, g.Log(), "admin-token")
	assert.NotContains(t, g.Log(), g.Token)

	require.NoError(t, os.WriteFile(path, []byte("\ufeffedited-by-hand\r\n"), 0o600))
	g.Restart()
	g.Holding("edited-by-hand").Do("GET", "/stats", nil).Expect(200)
	g.Stop()
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	assert.ErrorContains(t, g.TryStart(), "is empty")
}

func TestUnsafeAccessFlagsAreRefused(t *testing.T) {
	t.Parallel()
	for flags, cause := range map[string]string{
		"--admin-token=":                     "is empty",
		"--admin-token=pässword":             "outside ASCII",
		"--tls-cert=absent":                  "go together",
		"--tls-cert=absent --tls-key=absent": "in PEM",
		"--allow-origin=https://*.example":   "not an origin",
	} {
		err := gatewaytest.New(t, strings.Fields(flags)...).TryStart()
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "pässword")
	}
}

func TestServesOverTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "both.pem")
	require.NoError(t, os.WriteFile(file, slices.Concat([]byte("\ufeff"), // as Windows editors save it
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), 0o600))
	g := startWithLogin(t, "--tls-cert", file, "--tls-key", file)
	g.URL = "https" + strings.TrimPrefix(g.URL, "http")
	assert.Contains(t, g.Log(), g.URL)

	request := g.Request("POST", "/publish", `{"topic":"orders","body":1}`)
	response, err := lender.Client().Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, 201, response.StatusCode)

	dialer := websocket.Dialer{TLSClientConfig: lender.Client().Transport.(*http.Transport).TLSClientConfig}
	conn, handshake, err := dialer.Dial("ws"+strings.TrimPrefix(g.URL, "http")+"/ws?topic=orders&from=earliest", request.Header)
	require.NoError(t, err)
	defer handshake.Body.Close()
	defer conn.Close()
	var frame api.GatewayFrame
	require.NoError(t, conn.ReadJSON(&frame))
	require.NoError(t, conn.ReadJSON(&frame))
	assert.Len(t, frame.Messages, 1)
}

func TestNoSecretOrBodyReachesTheLogAndNoTokenTheDisk(t *testing.T) {
	g := startWithLogin(t, "--log-level", "debug", "--check-after", "1ms", "--check-max", "1")
	const private = "PRIVATE-WORDS"
	echoing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer echoing.Close()
	producer := gatewaytest.As[api.Producer](g.Do("PUT", "/producers/orders", api.ProducerSettings{CheckURL: echoing.URL + "?key=" + private}).Expect(200))
	token := issueToken(g, api.Grant{Producer: "orders", Publish: []string{"*"}, Consume: []string{"*/*"}})
	service := g.Holding(token.Token)
	ticket := issueTicket(service, `{"topic":"orders","group":"inventory"}`)

	service.Do("POST", "/half", `{"txId":"t","topic":"orders","headers":{"h":"`+private+`"},"body":"`+private+`"}`).Expect(201)
	gatewaytest.Await(g, "/tx/t", func(tx api.Transaction) bool { return tx.State == api.StateParked })
	service.Do("PUT", "/tx/t", "commit").Expect(200)
	service.Do("PUT", "/tx/t", `{"decision":"rollback","reason":"`+private+`"}`).Expect(409)
	service.Do("POST", "/half", `{"topic":"orders","body":`+private).Expect(400)
	socket, _ := g.Holding("").Subscribe("topic=orders&ticket=" + ticket)
	socket.Settle(api.ConsumerFrame{Type: api.FrameNack, Dead: true, Reason: private}, socket.Receive(1)...)
	require.NoError(t, socket.Conn.WriteMessage(websocket.TextMessage, []byte(private)))
	socket.Expect(api.FrameError)
	assert.Equal(t, 4403, g.Dial("topic=other&ticket="+ticket).CloseCode())
	assert.Equal(t, 4401, g.Dial("topic=orders&ticket="+ticket+"x").CloseCode())
	g.Holding(token.Token+"x").Do("GET", "/stats", nil).Expect(401)
	g.Do("GET", "/absent?ticket="+ticket, nil).Expect(404)
	metrics := g.Do("GET", "/metrics", nil).Expect(200).Body
	g.Stop()

	proof := func(credential string) string { return credential[strings.LastIndex(credential, ".")+1:] }
	require.Contains(t, g.Log(), "opposite decisions")
	for _, secret := range []string{private, rootToken, proof(token.Token), proof(ticket), strings.TrimPrefix(producer.Secret, "whsec_")} {
		assert.NotContains(t, g.Log(), secret)
		assert.NotContains(t, string(metrics), secret)
	}
	var stored strings.Builder
	require.NoError(t, filepath.WalkDir(g.Data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		stored.Write(content)
		return err
	}))
	assert.False(t, strings.Contains(stored.String(), rootToken) || strings.Contains(stored.String(), proof(token.Token)), "a token is stored in clear")
}
