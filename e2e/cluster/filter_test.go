//go:build integration

package cluster

import (
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// Every request goes to the gateway that does not own the namespace, and which then takes it over.
func TestAFilterAndAStuckKeyOutlastATakeover(t *testing.T) {
	t.Parallel()
	const path, filter = "/topics/orders/groups/shipping", "body.amount > 100"
	f := startFleet(t, 2, gatewaytest.NewDatabase(t), steadyLease)
	owner := f.owner(t)
	g := f.without(owner)[0]
	publish := func(txID, amount string) {
		g.Post("/publish", `{"txId":"`+txID+`","topic":"orders","body":{"amount":`+amount+`}}`).Expect(201)
	}
	g.Put(path, api.GroupSettings{Filter: filter})
	line := gatewaytest.Names("stuck", 1100) // longer than a group holds in memory
	for some := range slices.Chunk(line, 550) {
		var operations []string
		for _, txID := range some {
			operations = append(operations, `{"publish":{"txId":"`+txID+`","topic":"orders","orderingKey":"stuck","body":{"amount":101}}}`)
		}
		g.Batch(operations...)
	}
	publish("small", "5")
	publish("text", `"150"`)
	publish("before", "150")

	member, _ := g.Subscribe("topic=orders&group=shipping")
	got := member.Receive(2)
	require.Equal(t, []string{line[0], "before"}, gatewaytest.TxIDs(got))
	member.Nack("1h", got[0])
	member.Ack(got[1])
	tail, _ := g.Subscribe("topic=orders&from=earliest&filter=" + url.QueryEscape("double(body.amount) < 100.0"))
	assert.Equal(t, "small", tail.Next().TxID)

	owner.Kill()
	awaitStatus(t, g, path, 200)
	publish("smaller", "4")
	publish("after", "200")
	member, _ = g.Subscribe("topic=orders&group=shipping")
	member.Ack(member.Take("after")...)
	group := gatewaytest.Get[api.Group](g, path)
	assert.Equal(t, filter, group.Filter)
	assert.EqualValues(t, len(line), group.Lag)
	assert.EqualValues(t, 1, group.Dead)
	for txID, state := range map[string]api.StandingState{
		"small": api.StandingStateSkipped, "smaller": api.StandingStateSkipped, "text": api.StandingStateDead, "before": api.StandingStateAcked,
		line[0]: api.StandingStateRetrying, line[len(line)-1]: api.StandingStateWaiting,
	} {
		assert.Equal(t, state, g.Tx(txID).Messages[0].Groups[0].State, txID)
	}

	member.Ack(got[0]) // a late ack counts, and frees the key
	for _, txID := range line[1:] {
		member.Ack(member.Take(txID)...)
	}
}
