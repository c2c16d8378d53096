// Package cluster tests namespaces, and several gateways on one PostgreSQL.
package cluster

import (
	"testing"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

const rootToken = gatewaytest.RootToken

type gateway = gatewaytest.Gateway

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// start runs a gateway with a login, on a database or, with none, on Badger.
func start(t *testing.T, database string, args ...string) *gateway {
	t.Helper()
	g := gatewaytest.NewWithLogin(t, args...)
	g.Postgres = database
	g.Start()
	return g
}

// newNamespace returns its admin's token.
func newNamespace(g *gateway, name string) string {
	return gatewaytest.As[api.Namespace](g.Do("PUT", "/namespaces/"+name, nil).Expect(200)).Token
}
