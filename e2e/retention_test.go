package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func awaitFirstOffset(g *gt.Gateway, first int64) api.Topic {
	return gt.Await(g, ordersPath, func(topic api.Topic) bool { return topic.First >= first })
}

func TestAGroupWhoseFilterMatchesNothingPinsNoData(t *testing.T) {
	t.Parallel()
	g := gt.Start(t, "--retention=1ms")
	g.Put(stockPath, `{"tags":["refund"]}`)
	g.PublishAll(gt.Names("m", 1000), `"tag":"paid"`)
	assert.Zero(t, awaitFirstOffset(g, 1001).Bytes)
	group := gt.Get[api.Group](g, stockPath)
	assert.Equal(t, []int64{1001, 0, 0}, []int64{group.Next, group.Lag, group.PinnedBytes})
	g.Publish("wanted", `"tag":"refund"`)
	assert.Equal(t, []string{"wanted"}, gt.TxIDs(g.Pull(stockPath, nil)))
}

func TestRetentionRemovesNothingThatIsOwedOrDead(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{`{"retention":"1ms"}`, `{"maxBytes":1}`} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			g := gt.Start(t)
			member, _ := g.Subscribe(stockQuery)
			g.PublishAll([]string{"acked", "dead", "also", "owed", "last"})
			messages := member.Receive(5)
			member.Ack(messages[0], messages[2], messages[4])
			member.Bury("bad", messages[1])
			g.Put(ordersPath, settings)
			assert.EqualValues(t, 4, awaitFirstOffset(g, 4).First)

			assert.True(t, g.Tx("acked").Messages[0].Removed, "the record stays for --retention")
			assert.Empty(t, g.Tx("acked").Messages[0].Body)
			g.Post("/publish", gt.Half("acked")).Expect(200)
			tail, _ := g.Subscribe("topic=orders&from=1")
			assert.Equal(t, api.GatewayFrame{Type: "gap", Reason: "retention", Next: 4}, tail.Expect("gap"))
			tail.Take("owed", "last")
			g.Post(stockPath+"/redrive", `{}`).Expect(200)
			assert.Equal(t, messages[1].Body, member.Take("dead")[0].Body)
		})
	}
}

func TestOnlyDecidedUndisputedUnstoredTransactionsExpire(t *testing.T) {
	t.Parallel()
	g := gt.Start(t, "--retention=1ms")
	g.Publish("no-group")
	g.PrepareAll([]string{"open", "disputed", "undone"})
	g.Batch(`{"resolve":{"txId":"disputed","decision":"rollback"}}`, `{"resolve":{"txId":"disputed","decision":"commit"}}`)
	g.Rollback("undone")
	left := func(count int) {
		gt.Await(g, "/tx", func(list api.TransactionList) bool { return len(list.Items) <= count })
	}
	left(3)
	assert.Equal(t, []string{"disputed", "open", "no-group"}, g.Search(""))
	assert.NotEmpty(t, g.Tx("disputed").Messages[0].Body)
	g.Delete("/tx/disputed/conflict")
	g.Post(stockPath+"/ack", gt.Receipts(g.Pull(stockPath, nil)...)).Expect(204)
	left(1)
	assert.Equal(t, []string{"open"}, g.Search(""))
}
