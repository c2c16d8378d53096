//go:build integration

package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestNamespacesAreApartOnPostgres(t *testing.T) {
	t.Parallel()
	checkIsolation(t, startFleet(t, 3, gatewaytest.NewDatabase(t), steadyLease)...)
}

func TestNamespacesMoveWhenAGatewayJoinsOrLeaves(t *testing.T) {
	t.Parallel()
	database := gatewaytest.NewDatabase(t)
	f := startFleet(t, 2, database, steadyLease)
	tokens := []string{rootToken}
	for i := range 5 {
		tokens = append(tokens, newNamespace(f[i%2], fmt.Sprint("shop", i)))
		f[(i+1)%2].Holding(tokens[i+1]).Do("GET", "/topics", nil).Expect(200)
	}
	before := f.settle(t)
	// Whichever gateway gives up which, one of these moves.
	loads := []*load{f.load(t, tokens[5]), f.load(t, tokens[4])}
	moved := func(from, to api.Cluster) (count int) {
		for i := range from.Namespaces {
			if from.Namespaces[i].Owner != to.Namespaces[i].Owner {
				count++
			}
		}
		return count
	}

	f = append(f, start(t, database, steadyLease))
	joined := f.settle(t)
	assert.Equal(t, 2, moved(before, joined))
	for _, g := range f {
		metrics := string(g.Do("GET", "/metrics", nil).Body)
		for _, line := range []string{"database_reachable 1", "cluster_nodes 3", "cluster_namespaces_owned 2", "cluster_namespaces_unowned 0"} {
			assert.Contains(t, metrics, "halfway_"+line+"\n")
		}
	}

	leaving := f[2]
	leaving.Stop()
	f = f.without(leaving)
	assert.Equal(t, 2, moved(joined, f.settle(t)))
	for _, token := range tokens {
		awaitWrite(t, f[0].Holding(token), "the spread settled", time.Now())
	}
	for _, l := range loads {
		l.finish()
	}
	f.requireNoRewind(t)
}

func TestSocketsAndPullsPassThroughAnotherGateway(t *testing.T) {
	t.Parallel()
	const page = "https://shop.example"
	f := startFleet(t, 2, gatewaytest.NewDatabase(t), steadyLease, "--allow-origin", page)
	owner := f.owner(t)
	other := f.without(owner)[0]
	other.Do("GET", "/readyz", nil).Expect(200)

	member, _ := other.Subscribe("topic=orders&group=sockets")
	ticket := gatewaytest.As[api.Ticket](other.Do("POST", "/tickets", `{"topic":"orders","wholeTopic":true}`).Expect(201)).Ticket
	tail, _ := other.Holding("").Subscribe("topic=orders&ticket=" + ticket)
	other.Do("PUT", "/topics/orders/groups/pulls", "{}").Expect(200)
	pulled := queue(t, other, "POST", "/topics/orders/groups/pulls/pull", `{"wait":"5m"}`)
	gatewaytest.Await(other, "/topics/orders/groups/pulls", func(group api.Group) bool { return group.Members == 1 })

	other.Do("POST", "/publish", `{"topic":"orders","body":1}`).Expect(201)
	member.Ack(member.Receive(1)...)
	tail.Receive(1)
	require.Equal(t, 200, pulled())
	assert.Equal(t, 1, gatewaytest.Get[api.Group](other, "/topics/orders/groups/pulls").InFlight)

	request := other.Request("GET", "/topics", nil)
	request.Header.Set("Origin", page)
	assert.Equal(t, []string{page}, other.Send(request).Expect(200).Header.Values("Access-Control-Allow-Origin"))
	other.Do("POST", "/half", make([]byte, api.MaxRequestBytes+1)).Expect(413)
	assert.NotContains(t, other.Log()+owner.Log(), ticket)

	// What a consumer held is offered again when the gateway in between goes.
	other.Do("POST", "/publish", `{"topic":"orders","body":2}`).Expect(201)
	held := member.Receive(1)[0]
	other.Restart()
	member, _ = other.Subscribe("topic=orders&group=sockets")
	tail, _ = other.Subscribe("topic=orders")
	assert.Equal(t, held.ID, member.Receive(1)[0].ID)

	owner.Stop()
	assert.Equal(t, 1001, member.CloseCode())
	assert.Equal(t, 1001, tail.CloseCode())
}

func TestAPageCanReadThe503ForAnOwnerThatHasDied(t *testing.T) {
	t.Parallel()
	const page = "https://shop.example"
	f := startFleet(t, 2, gatewaytest.NewDatabase(t), "--lease=30s", "--allow-origin", page)
	owner := f.owner(t)
	owner.Kill()
	other := f.without(owner)[0]
	request := other.Request("GET", "/topics", nil)
	request.Header.Set("Origin", page)
	answer := other.Send(request)
	requireUnavailable(t, answer)
	assert.Equal(t, []string{page}, answer.Header.Values("Access-Control-Allow-Origin"))
	assert.Contains(t, string(other.Do("GET", "/metrics", nil).Body), `halfway_problems_total{code="unavailable",status="503"} 1`+"\n")
}

func TestAGatewayThatForwardsKeepsConnectionsForRequests(t *testing.T) {
	t.Parallel()
	const pull, limit = "/topics/orders/groups/pulls/pull", "limit of 12 sockets and waiting pulls"
	database := gatewaytest.NewDatabase(t)
	owner := startFleet(t, 1, database, steadyLease)[0]
	front := start(t, database, steadyLease, "--max-connections=16")
	require.Same(t, owner, fleet{owner, front}.owner(t))

	owner.Do("PUT", "/topics/orders/groups/pulls", "{}").Expect(200)
	pulled := queue(t, front, "POST", pull, `{"wait":"5m"}`)
	gatewaytest.Await(owner, "/topics/orders/groups/pulls", func(group api.Group) bool { return group.Members == 1 })
	for range 9 { // the tails, and their one token, each leave a place
		front.Subscribe("topic=orders")
	}
	assert.Contains(t, front.Do("POST", pull, `{"wait":"1ms"}`).Problem(503, api.CodeUnavailable).Detail, limit)
	assert.Contains(t, front.Dial("topic=orders").Expect(api.FrameError).Detail, limit)

	front.Do("POST", "/publish", `{"topic":"orders","body":1}`).Expect(201)
	require.Equal(t, 200, pulled())
	eventually(t, "the pull's place", func() bool { return front.Do("POST", pull, `{"wait":"1ms"}`).Status == 200 })
}

func TestANewNamespaceWaitsForNoHeartbeat(t *testing.T) {
	t.Parallel()
	g := start(t, gatewaytest.NewDatabase(t), "--lease=1h")
	g.Do("PUT", "/namespaces/shop", nil).Expect(200)
}
