// Package cluster tests namespaces, and several gateways on one PostgreSQL.
package cluster

import (
	"context"
	"testing"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/gatewaytest"
)

const rootToken = "the-root-admin-token"

type gateway = gatewaytest.Gateway

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// start runs a gateway with a login, on a database or, with none, on Badger.
func start(t *testing.T, database string, args ...string) *gateway {
	t.Helper()
	g := gatewaytest.New(t, append(args, "--admin-token", rootToken)...)
	g.Postgres, g.Token = database, rootToken
	g.Start()
	return g
}

// holding is the same gateway, as someone with another token meets it.
func holding(g *gateway, token string) *gateway {
	other := *g
	other.Token = token
	return &other
}

// newNamespace returns its admin's token.
func newNamespace(g *gateway, name string) string {
	return gatewaytest.As[api.Namespace](g.Do("PUT", "/namespaces/"+name, nil).Expect(200)).Token
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), gatewaytest.Patience)
	t.Cleanup(cancel)
	return ctx
}
