package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/gatewaytest"
)

const rootToken = "the-root-admin-token"

func startWithLogin(t *testing.T, args ...string) *gatewaytest.Gateway {
	t.Helper()
	t.Parallel()
	g := gatewaytest.Start(t, append(args, "--admin-token", rootToken)...)
	g.Token = rootToken
	return g
}

// holding is the same gateway, as someone with another token meets it.
func holding(g *gatewaytest.Gateway, token string) *gatewaytest.Gateway {
	other := *g
	other.Token = token
	return &other
}

func issueToken(g *gatewaytest.Gateway, grant api.Grant) api.Token {
	grant.Name = "for a test"
	return gatewaytest.As[api.Token](g.Do("POST", "/tokens", grant).Expect(201))
}

func granted(g *gatewaytest.Gateway, grant api.Grant) *gatewaytest.Gateway {
	return holding(g, issueToken(g, grant).Token)
}

func issueTicket(g *gatewaytest.Gateway, request string) string {
	return gatewaytest.As[api.Ticket](g.Do("POST", "/tickets", request).Expect(201)).Ticket
}

// The table is kept apart from the spec's x-access, so that opening a route takes two edits.
func TestEveryOperationAgainstEveryKindOfToken(t *testing.T) {
	g := startWithLogin(t)
	const anyone = "anyone"
	admittedBesidesAdmins := map[string]string{
		"getHealth": anyone, "getReadiness": anyone,

		"createHalf": "producer", "publish": "producer", "recheckProducer": "producer",
		"batch": "producer other-producer", "decide": "producer other-producer", "recheckTransaction": "producer other-producer",
		"listTransactions": "viewer producer other-producer", "getTransaction": "viewer producer other-producer",
		"getProducer": "viewer producer",

		"subscribe": "viewer tail", "createTicket": "viewer tail", "browse": "viewer tail",
		"getGroup": "viewer member", "listDeadLetters": "viewer member",
		"pull": "member", "ack": "member", "nack": "member", "extend": "member",

		"listProducers": "viewer", "listTopics": "viewer", "getTopic": "viewer", "listAllGroups": "viewer",
		"listGroups": "viewer", "listTokens": "viewer", "getStats": "viewer", "getMetrics": "viewer",

		"repair": "", "dismissConflict": "", "putProducer": "", "deleteProducer": "", "putTopic": "", "deleteTopic": "",
		"putGroup": "", "deleteGroup": "", "seek": "", "deleteDeadLetters": "", "redrive": "",
		"createToken": "", "deleteToken": "", "backup": "",
	}
	valid := map[string]string{"root": rootToken}
	for kind, grant := range map[string]api.Grant{
		"admin": {Admin: true}, "viewer": {Viewer: true}, "nothing": {},
		"producer":       {Producer: "orders", Publish: []string{"ord*"}},
		"other-producer": {Producer: "billing", Publish: []string{"billing"}},
		"tail":           {Consume: []string{"orders"}},
		"member":         {Consume: []string{"orders/inventory"}},
		"other-consumer": {Consume: []string{"orders/mail", "billing", "billing/*"}},
	} {
		valid[kind] = issueToken(g, grant).Token
	}
	revoked := issueToken(g, api.Grant{Admin: true})
	g.Do("DELETE", "/tokens/"+revoked.ID, nil).Expect(204)
	invalid := map[string]string{
		"none": "", "mistyped root": rootToken + "x", "revoked": revoked.Token, "cut short": valid["admin"][:len(valid["admin"])-1],
		"unknown namespace": strings.Replace(valid["admin"], "default", "other", 1), "ticket": issueTicket(g, `{"topic":"orders"}`),
	}

	fill := strings.NewReplacer("{topic}", "orders", "{group}", "inventory", "{name}", "orders", "{id}", "absent", "/ws", "/ws?topic=orders")
	const half = `{"topic":"orders","body":1}`
	bodies := map[string]string{"createHalf": half, "publish": half, "createTicket": `{"topic":"orders"}`, "pull": `{"wait":"0s"}`}
	for path, item := range gatewaytest.Spec().Paths.Map() {
		for method, operation := range item.Operations() {
			id := operation.OperationID
			admitted, listed := admittedBesidesAdmins[id]
			require.True(t, listed, "say in this test who may call %s", id)
			if id == "backup" {
				continue
			}
			status := func(token string) int { return holding(g, token).Do(method, fill.Replace(path), bodies[id]).Status }
			for kind, token := range invalid {
				if admitted == anyone {
					assert.Equal(t, 200, status(token), "%s with %s", id, kind)
				} else {
					assert.Equal(t, 401, status(token), "%s with %s", id, kind)
				}
			}
			for kind, token := range valid {
				if admitted == anyone || slices.Contains(strings.Fields(admitted+" root admin"), kind) {
					assert.Contains(t, []int{200, 201, 204, 400, 404, 409}, status(token), "%s with %s", id, kind)
				} else {
					assert.Equal(t, http.StatusForbidden, status(token), "%s with %s", id, kind)
				}
			}
		}
	}
}
