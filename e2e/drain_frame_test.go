package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/gatewaytest"
)

func TestDrainedMemberSettlesWhatItHoldsAndGetsNoMore(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t)
	g.Do("POST", "/publish", `{"messages":[{"topic":"orders","body":1},{"topic":"orders","body":2}]}`).Expect(201)
	leaving, _ := g.Subscribe("topic=orders&group=inventory&window=1")
	held := leaving.Receive(1)
	require.NoError(t, leaving.Conn.WriteJSON(api.ConsumerFrame{Type: api.FrameDrain, Receipts: []string{held[0].Receipt}}))
	assert.Equal(t, api.CodeInvalidRequest, leaving.Expect(api.FrameError).Code)
	require.NoError(t, leaving.Conn.WriteJSON(api.ConsumerFrame{Type: api.FrameDrain}))
	leaving.Settle(api.ConsumerFrame{Type: api.FrameDrain})
	leaving.Ack(held...)

	staying, _ := g.Subscribe("topic=orders&group=inventory")
	next := staying.Receive(1)[0]
	assert.EqualValues(t, 2, next.Offset)
	assert.Equal(t, 1, next.Attempt)

	tail, _ := g.Subscribe("topic=orders")
	require.NoError(t, tail.Conn.WriteJSON(api.ConsumerFrame{Type: api.FrameDrain}))
	assert.Contains(t, tail.Expect(api.FrameError).Detail, "nothing to drain")
}
