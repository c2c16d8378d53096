package cluster

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/backup"
)

func TestNamespacesAreApartOnBadger(t *testing.T) {
	t.Parallel()
	checkIsolation(t, start(t, ""))
}

// resident is a namespace in which everything has the same name as in the
// others, and carries the namespace's mark.
type resident struct {
	name, mark             string
	admin, viewer, tokenID string
	ticket, receipt        string
}

func moveIn(root *gateway, name string, number int) resident {
	r := resident{name: name, mark: fmt.Sprint("private", number), admin: newNamespace(root, name)}
	g := root.Holding(r.admin)
	viewer := gatewaytest.As[api.Token](g.Do("POST", "/tokens", api.Grant{Name: r.mark, Viewer: true}).Expect(201))
	r.viewer, r.tokenID = viewer.Token, viewer.ID
	r.ticket = gatewaytest.As[api.Ticket](g.Do("POST", "/tickets", `{"topic":"orders","wholeTopic":true,"ttl":"1h"}`).Expect(201)).Ticket
	marked := strings.NewReplacer("MARK", r.mark).Replace
	g.Do("PUT", "/producers/orders", marked(`{"checkUrl":"http://127.0.0.1:1/MARK","checkAfter":"1h"}`)).Expect(200)
	g.Do("PUT", "/topics/orders/groups/inventory", `{"ackTimeout":"1h"}`).Expect(200)
	g.Do("POST", "/half", marked(`{"txId":"open","producer":"orders","topic":"orders","key":"MARK","body":"MARK"}`)).Expect(201)
	for _, id := range []string{"dead", "held", r.mark} {
		g.Do("POST", "/publish", marked(`{"txId":"`+id+`","topic":"orders","key":"MARK","body":"MARK"}`)).Expect(201)
	}
	pulled := gatewaytest.As[api.Pulled](g.Do("POST", "/topics/orders/groups/inventory/pull", `{"max":2}`).Expect(200))
	g.Do("POST", "/topics/orders/groups/inventory/nack", map[string]any{"receipts": []string{pulled.Messages[0].Receipt}, "dead": true}).Expect(204)
	r.receipt = pulled.Messages[1].Receipt
	return r
}

// records are what a token's backup holds.
func records(t *testing.T, g *gateway) map[string]string {
	t.Helper()
	response, err := http.DefaultClient.Do(g.Request("GET", "/backup", nil))
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, 200, response.StatusCode)
	held := map[string]string{}
	_, err = backup.Read(response.Body, func(pair store.Pair) error {
		held[pair.Key] = string(pair.Value)
		return nil
	})
	require.NoError(t, err)
	return held
}

// checkIsolation has each namespace use every route of the spec, at each gateway in turn.
func checkIsolation(t *testing.T, gateways ...*gateway) {
	var residents []resident
	// Names that open one another, so that a loose key range would take in a neighbour.
	for i, name := range []string{store.DefaultNamespace, "shop", "shop.eu", "shop0", "Shop"} {
		residents = append(residents, moveIn(gateways[i%len(gateways)], name, i))
	}
	for i, r := range residents {
		g := gateways[(i+1)%len(gateways)]
		tail, _ := g.Holding("").Subscribe("topic=orders&from=earliest&ticket=" + r.ticket)
		for _, message := range tail.Receive(3) {
			assert.Equal(t, r.mark, message.Key)
		}
		own := records(t, g.Holding(r.admin))
		assert.Contains(t, fmt.Sprint(own), r.mark)
		from, to := store.NamespaceRange(r.name)
		for key := range own {
			assert.True(t, from <= key && key < to, "%s backed up %q", r.name, key)
		}
		assert.Contains(t, fmt.Sprint(records(t, g)), r.mark, "the root token backs up every namespace")
		checkRelabelling(t, g, r, residents[(i+1)%len(residents)])
		for _, each := range gateways {
			checkProcessRoutes(t, each.Holding(r.admin), r)
			checkProcessRoutes(t, each.Holding(r.viewer), r)
		}
	}

	for i, r := range residents[:3] {
		others := residents[i+1:]
		before := map[string]map[string]string{}
		for _, other := range others {
			before[other.name] = records(t, gateways[0].Holding(other.admin))
		}
		useEveryRoute(t, gateways, r, others)
		for _, other := range others {
			assert.Equal(t, before[other.name], records(t, gateways[0].Holding(other.admin)), "%s changed %s", r.name, other.name)
		}
	}
}

// checkRelabelling puts another namespace's name on a good token and a good ticket.
func checkRelabelling(t *testing.T, g *gateway, r, other resident) {
	relabel := func(credential, name string) string {
		return strings.Replace(credential, "_"+r.name+".", "_"+name+".", 1)
	}
	for _, path := range []string{"/topics", "/backup", "/metrics", "/cluster"} {
		g.Holding(relabel(r.admin, other.name)).Do("GET", path, nil).Problem(401, api.CodeUnauthorized)
	}
	g.Holding(relabel(r.admin, "absent")).Do("GET", "/topics", nil).Problem(401, api.CodeUnauthorized)
	assert.Equal(t, 4401, g.Holding("").Dial("topic=orders&ticket="+relabel(r.ticket, other.name)).CloseCode())
}

func checkProcessRoutes(t *testing.T, g *gateway, r resident) {
	status := 403
	if r.name == store.DefaultNamespace {
		status = 200
	}
	for path, naming := range map[string]string{"/metrics": `namespace="([^"]*)"`, "/cluster": `"name":"([^"]*)"`} {
		for _, named := range regexp.MustCompile(naming).FindAllSubmatch(g.Do("GET", path, nil).Expect(status).Body, -1) {
			assert.Equal(t, r.name, string(named[1]), path)
		}
	}
	g.Do("PUT", "/namespaces/shop", nil).Expect(403)
}

// useEveryRoute reads first, then writes, then deletes, by its own names and by its neighbours'.
func useEveryRoute(t *testing.T, gateways []*gateway, r resident, others []resident) {
	const half = `{"topic":"orders","body":1}`
	receipts := `{"receipts":["` + others[0].receipt + `"]}`
	bodies := map[string]string{
		"createHalf": half, "publish": half, "decide": "rollback", "batch": `{"operations":[{"resolve":{"txId":"open","decision":"commit"}}]}`,
		"pull": `{"wait":"0s"}`, "ack": receipts, "nack": receipts, "extend": receipts, "seek": `{"from":"earliest"}`, "redrive": "{}", "discard": "{}",
		"putProducer": "{}", "putTopic": "{}", "putGroup": "{}", "createTicket": `{"topic":"orders"}`, "createToken": `{"name":"n","admin":true}`,
	}
	calls, sawOwn := 0, false
	for _, method := range []string{"GET", "POST", "PUT", "DELETE"} {
		for path, item := range gatewaytest.Spec().Paths.Map() {
			operation := item.GetOperation(method)
			if operation == nil {
				continue
			}
			ids := []string{""}
			if strings.Contains(path, "{id}") {
				ids = []string{"open", others[0].mark, others[0].tokenID}
			}
			for _, id := range ids {
				calls++
				filled := strings.NewReplacer("{topic}", "orders", "{group}", "inventory", "{name}", "orders", "{id}", id).Replace(path)
				answer := gateways[calls%len(gateways)].Holding(r.admin).Do(method, filled, bodies[operation.OperationID])
				assert.Less(t, answer.Status, 500, "%s %s", method, filled)
				if id != "" && id != "open" {
					assert.Equal(t, 404, answer.Status, "%s %s", method, filled)
					continue
				}
				sawOwn = sawOwn || bytes.Contains(answer.Body, []byte(r.mark))
				for _, other := range others {
					assert.NotContains(t, string(answer.Body), other.mark, "%s %s", method, filled)
				}
			}
		}
	}
	assert.True(t, sawOwn)
}

func TestNamespacesOutliveARestartOnBadger(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	r := moveIn(g, "shop", 1)
	g.Kill()
	g.Start()
	assert.Equal(t, []api.Ownership{{Name: "default"}, {Name: "shop"}}, gatewaytest.Get[api.Cluster](g, "/cluster").Namespaces)
	assert.Equal(t, api.StatePending, gatewaytest.Get[api.Transaction](g.Holding(r.viewer), "/tx/open").State)
	g.Do("GET", "/tx/open", nil).Problem(404, api.CodeTxNotFound)
}
