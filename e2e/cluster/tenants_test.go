package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

const message = `{"topic":"probe","body":1}`

var kilobyte = fmt.Sprintf(`"headers":{"padding":%q}`, strings.Repeat("x", 1000))

func TestDeletingANamespaceOnBadger(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	deletesANamespace(t, g, g)
}

// deletesANamespace works through two gateways, which may be the same one.
func deletesANamespace(t *testing.T, a, b *gateway) {
	neighbour := a.Holding(newNamespace(a, "shop0"))
	neighbour.Publish("theirs")
	old := a.Holding(newNamespace(a, "shop"))
	old.PublishAll(gatewaytest.Names("old", 3000), kilobyte)
	old.Put("/producers/orders", "{}")
	a.Do("PATCH", "/namespaces/shop", `{"maxBytes":"1GB"}`).Expect(200)
	socket, _ := old.Subscribe("topic=orders")

	b.Delete("/namespaces/shop")
	for _, g := range []*gateway{a, b} {
		g.Holding(old.Token).Do("GET", "/me", nil).Problem(401, api.CodeUnauthorized)
		g.Do("GET", "/namespaces/shop", nil).Problem(404, api.CodeNamespaceNotFound)
	}
	for err := error(nil); err == nil; {
		_, _, err = socket.Conn.ReadMessage()
	}

	fresh := b.Holding(newNamespace(b, "shop"))
	assert.Equal(t, api.NamespaceUsage{Name: "shop"}, gatewaytest.Get[api.NamespaceUsage](a, "/namespaces/shop"))
	assert.Empty(t, fresh.Search(""))
	assert.Empty(t, gatewaytest.List[api.Topic](fresh, "/topics"))
	assert.Len(t, gatewaytest.List[api.Token](fresh, "/tokens"), 1)
	fresh.Do("GET", "/producers/orders", nil).Expect(404)
	old.Do("GET", "/me", nil).Expect(401)
	fresh.Publish("old-0")
	assert.Len(t, neighbour.Browse("orders"), 1)
	assert.Equal(t, []api.ListedNamespace{{Name: "default"}, {Name: "shop"}, {Name: "shop0"}}, gatewaytest.Get[api.NamespaceList](b, "/namespaces").Items)

	a.Do("DELETE", "/namespaces/default", nil).Problem(400, api.CodeInvalidRequest)
	a.Do("DELETE", "/namespaces/absent", nil).Problem(404, api.CodeNamespaceNotFound)
}

func TestANamespacesLimitOnBadger(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	limitsANamespace(t, g, g)
}

func limitsANamespace(t *testing.T, a, b *gateway) {
	shop := a.Holding(gatewaytest.As[api.Namespace](a.Put("/namespaces/shop", `{"maxBytes":"3 KB"}`)).Token)
	newNamespace(b, "shop") // another token, and the same limit
	shop.Prepare("open", kilobyte)
	shop.Publish("first", kilobyte)
	shop.Publish("second", kilobyte)
	a.Restart()
	usage := gatewaytest.Get[api.NamespaceUsage](a, "/namespaces/shop")
	require.EqualValues(t, 3000, usage.MaxBytes)
	assert.InDelta(t, 3300, usage.Bytes, 300)

	shop.Post("/publish", gatewaytest.Half("third")).Problem(507, api.CodeNamespaceFull)
	shop.Post("/half", gatewaytest.Half("open", kilobyte)).Expect(200)
	shop.Commit("open")
	shop.Do("PATCH", "/namespaces/shop", `{"maxBytes":null}`).Problem(403, api.CodeForbidden)
	a.Publish("elsewhere", kilobyte)

	shop.Delete("/topics/orders")
	gatewaytest.Await(a, "/namespaces/shop", func(usage api.NamespaceUsage) bool { return usage.Bytes == 0 })
	shop.Publish("third")
	for _, g := range []*gateway{a, b} {
		g.Do("PATCH", "/namespaces/shop", `{"maxBytes":1}`).Expect(200)
		shop.Post("/publish", message).Expect(507)
		g.Do("PATCH", "/namespaces/shop", `{"maxBytes":0}`).Expect(400)
		g.Do("PATCH", "/namespaces/shop", `{"maxBytes":null}`).Expect(200)
		shop.Post("/publish", message).Expect(201)
	}
}
