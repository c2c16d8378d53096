package faults_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// The backup was taken by the released gateway. All in it has the ordering key "order-1": "overturned"
// is rolled back, "created" and "paid" are undecided, and "timer" is delayed.
func TestHalvesOfFormat1TakeTheirPlaceInTheOrder(t *testing.T) {
	g := gatewaytest.NewWithLogin(t, "--retention", century)
	restoreInPlace(t, g, filepath.Join(format1, "ordering.backup"))
	g.Post("/tx/timer/cancel", nil).Expect(200) // also after its date, since the halves then hold it
	g.Post("/half", `{"txId":"paid","topic":"orders","orderingKey":"order-1","headers":{"a":"b"},"body":2}`).Expect(200)
	g.Commit("paid")
	g.Publish("shipped", `"orderingKey":"order-1"`)
	g.Post("/tx/overturned/repair", `{"overturn":true}`).Expect(200)
	require.Equal(t, "created", g.Tx("overturned").Messages[0].HeldBy)
	stopAndVerify(t, g)

	g.Start()
	tail, _ := g.Subscribe("topic=orders")
	g.Commit("created")
	require.Equal(t, []string{"created", "paid", "shipped", "overturned"}, gatewaytest.TxIDs(tail.Receive(4)))
	require.Empty(t, g.Search("delayed=true"))
	stopAndVerify(t, g)
}
