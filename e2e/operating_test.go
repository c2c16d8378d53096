package e2e

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func patch[T any](g *gatewaytest.Gateway, path, body string) T {
	return gatewaytest.As[T](g.Do("PATCH", path, body).Expect(200))
}

func TestPatchChangesOnlyWhatItNames(t *testing.T) {
	g := startWithLogin(t)
	want := gatewaytest.As[api.Producer](g.Put("/producers/orders", `{"checkUrl":"http://127.0.0.1:9/check?key=1","checkMax":3}`))
	assert.Equal(t, want.Secret, gatewaytest.Get[api.Secret](g, "/producers/orders/secret").Secret)
	want.Secret = "whsec_" + "c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"
	assert.Equal(t, want, patch[api.Producer](g, "/producers/orders", fmt.Sprintf(`{"secret":%q}`, want.Secret)))
	producer := patch[api.Producer](g, "/producers/orders", "\ufeff"+`{"check_max":null,"CheckAfter":"6s"}`)
	assert.Contains(t, producer.Defaulted, "checkMax")
	assert.NotContains(t, producer.Defaulted, "checkAfter", "it was given, though as the default")
	assert.Equal(t, want.Secret, producer.Secret)

	g.Put("/topics/orders", `{"retention":"1h"}`)
	assert.NotNil(t, patch[api.Topic](g, "/topics/orders?dryRun=true", `{"retention":"2h"}`).WouldRemove)
	topic := patch[api.Topic](g, "/topics/orders", `{"maxBytes":"2 KiB"}`)
	assert.Equal(t, []any{"1h", int64(2048)}, []any{*topic.Retention, *topic.MaxBytes})

	const path = "/topics/orders/groups/inventory"
	group := gatewaytest.As[api.Group](g.Put(path, `{"from":"latest","tags":["a"],"paused":true}`))
	var colleagues sync.WaitGroup
	for _, change := range []string{`{"maxAttempts":2}`, `{"ackTimeout":"5s"}`, `{"retryDelays":["3s"]}`, `{"tags":null}`} {
		colleagues.Go(func() { g.Do("PATCH", path, change) })
	}
	colleagues.Wait()
	for field, bad := range map[string]string{"maxAttempts": `{"paused":false,"maxAttempts":0}`, "pasued": `{"pasued":null}`, "tags": `{"tags":{}}`} {
		assert.Equal(t, field, g.Do("PATCH", path, bad).Problem(400, api.CodeInvalidRequest).Field)
	}
	g.Restart()
	group.MaxAttempts, group.AckTimeout, group.RetryDelays, group.Tags = 2, "5s", []string{"3s"}, []string{}
	assert.Equal(t, group, gatewaytest.Get[api.Group](g, path))

	for _, gone := range []string{path, "/topics/orders", "/producers/orders"} {
		g.Delete(gone)
		g.Do("PATCH", gone, "{}").Expect(404)
		g.Do("GET", gone, nil).Expect(404)
	}
}

func TestMeShowsTheCallersRights(t *testing.T) {
	g := startWithLogin(t)
	assert.Equal(t, api.Caller{Name: "root", Namespace: "default", Admin: true, Root: true}, gatewaytest.Get[api.Caller](g, "/me"))
	tenant := g.Holding(gatewaytest.As[api.Namespace](g.Put("/namespaces/shop", nil)).Token)
	token := issueToken(tenant, api.Grant{Producer: "orders", Publish: []string{"ord*"}, Consume: []string{"a/b"}})
	assert.Equal(t, api.Caller{ID: token.ID, Name: token.Name, Namespace: "shop", Producer: "orders", Publish: token.Publish, Consume: token.Consume},
		gatewaytest.Get[api.Caller](g.Holding(token.Token), "/me"))
}

func TestHistoryAndLogNameTheOperator(t *testing.T) {
	g := startWithLogin(t)
	token := gatewaytest.As[api.Token](g.Post("/tokens", api.Grant{Name: "on-call", Admin: true}))
	onCall := g.Holding(token.Token)
	g.Prepare("a")
	g.Put("/tx/a", `{"decision":"rollback","operator":true,"reason":"no such order"}`)
	onCall.Post("/tx/a/repair", `{"overturn":true,"reason":"found it"}`).Expect(200)
	g.Decide("a", api.DecisionRollback).Expect(409)
	onCall.Delete("/tx/a/conflict?reason=refunded")
	secret := gatewaytest.As[api.Producer](onCall.Put("/producers/orders", "{}")).Secret
	g.Restart()

	var story []string
	for _, event := range g.Tx("a").History {
		story = append(story, fmt.Sprintf("%s/%s/%s", event.Type, event.Actor, event.Reason))
	}
	require.Equal(t, []string{"half//", "decision/root/no such order", "repair/on-call/found it", "conflict//", "dismissed/on-call/refunded"}, story)
	assert.Contains(t, g.Log(), "operation=putProducer path=/producers/orders namespace=default actor=on-call tokenId="+token.ID)
	assert.Contains(t, g.Log(), "operation=decide path=/tx/a namespace=default actor=root")
	assert.NotContains(t, g.Log(), secret)
}

func TestARenewedCertificateIsServedWithNoRestart(t *testing.T) {
	file, trusted := filepath.Join(t.TempDir(), "both.pem"), x509.NewCertPool()
	renew := func(serial int64) {
		public, private, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
		certificate, badCertificate := x509.CreateCertificate(nil, template, template, public, private)
		key, badKey := x509.MarshalPKCS8PrivateKey(private)
		both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
		require.NoError(t, errors.Join(badCertificate, badKey, os.WriteFile(file, both, 0o600)))
		trusted.AppendCertsFromPEM(both)
	}
	renew(1)
	g := startWithLogin(t, "--tls-cert", file, "--tls-key", file)
	served := func() int64 {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(g.URL, "http://"), &tls.Config{RootCAs: trusted})
		if !assert.NoError(t, err) {
			return 0
		}
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].SerialNumber.Int64()
	}
	require.NoError(t, os.WriteFile(file, []byte("half written"), 0o600))
	require.Eventually(t, func() bool { return served() == 1 && strings.Contains(g.Log(), "cannot be used") }, gatewaytest.Patience, 100*time.Millisecond)
	renew(2)
	require.Eventually(t, func() bool { return served() == 2 }, gatewaytest.Patience, 100*time.Millisecond)
}

func TestThePreviousRootTokenAndItsTicketsLastUntilItIsDropped(t *testing.T) {
	g := startWithLogin(t)
	ticket := issueTicket(g, `{"topic":"orders","wholeTopic":true,"ttl":"1h"}`)
	g.Args = []string{"--admin-token", "next", "--previous-admin-token", rootToken}
	g.Restart()
	for _, token := range []string{"next", rootToken} {
		assert.True(t, gatewaytest.Get[api.Caller](g.Holding(token), "/me").Root)
	}
	g.Holding("").Subscribe("topic=orders&ticket=" + ticket)
	g.Args = g.Args[:2]
	g.Restart()
	g.Do("GET", "/me", nil).Expect(401)
}
