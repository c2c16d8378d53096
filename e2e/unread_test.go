package e2e

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestSizesTakeUnitsAndADryRunRemovesNothing(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.PublishAll(gt.Names("m", 5))
	for sent, want := range map[string]int64{`"500MB"`: 500e6, `"2 GiB"`: 2 << 30, `" 1.5kb"`: 1500, `"4096"`: 4096, `4096`: 4096, `1e9`: 1e9} {
		assert.Equal(t, &want, gt.As[api.Topic](g.Put(ordersPath, `{"maxBytes":`+sent+`}`)).MaxBytes, sent)
	}
	for _, sent := range []string{`"1,5GB"`, `"500 pages"`, `"0MB"`, `"-1MB"`, `""`, `1.5`, `"99EB"`, `"NaN"`, `true`, `{}`} {
		assert.Equal(t, "maxBytes", g.Do("PUT", ordersPath, `{"maxBytes":`+sent+`}`).Problem(400, api.CodeInvalidRequest).Field, sent)
	}
	before := gt.Get[api.Topic](g, ordersPath)
	assert.Equal(t, &api.Removal{Messages: 5, Bytes: before.Bytes}, gt.As[api.Topic](g.Put(ordersPath+"?dryRun=true", `{"maxBytes":"1B"}`)).WouldRemove)
	assert.Equal(t, before, gt.Get[api.Topic](g, ordersPath))
}

func TestADelayedMessageGoesWithItsTopic(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Post("/publish", `{"txId":"late","messages":[{"topic":"orders","body":1,"delay":"1s"},{"topic":"marks","body":2,"delay":"1s"}]}`).Expect(201)
	g.Delete(ordersPath)
	assert.True(t, g.Tx("late").Messages[0].Removed)
	g.Restart()
	g.Publish("new")
	gt.Await(g, "/topics/marks", func(topic api.Topic) bool { return topic.Messages == 1 })
	assert.Equal(t, []string{"new"}, gt.TxIDs(g.Browse("orders")))
}

func TestVerifyAcceptsADelayedMessageWhoseTopicIsGone(t *testing.T) {
	gt.NeedsBadger(t)
	t.Parallel()
	g := gt.Start(t)
	g.Publish("late", `"delay":"1h"`)
	g.Delete(ordersPath)
	g.Stop()
	output, err := gt.Tool(t, "verify", "--data", g.Data)
	assert.NoError(t, err, output)
}

func TestATailResumesFromItsHeartbeatWithNoGap(t *testing.T) {
	t.Parallel()
	g := gt.Start(t, "--heartbeat=500ms")
	began := time.Now().UTC().Format(time.RFC3339Nano)
	tail, ready := g.Subscribe("topic=orders&key=mine")
	g.PublishAll(gt.Names("other", 3), `"key":"theirs"`)
	for next := ready.Next; next != 4; {
		next = tail.Expect("heartbeat").Next
		require.Positive(t, next)
	}
	g.Put(ordersPath, `{"maxBytes":1}`)
	awaitFirstOffset(g, 4)
	g.Put(ordersPath, `{}`)

	resumed, _ := g.Subscribe("topic=orders&key=mine&from=4&epoch=" + ready.Epoch + "&tag=" + url.QueryEscape("paid || shipped"))
	g.Publish("wanted", `"key":"mine","tag":"shipped"`)
	resumed.Take("wanted")

	byTime, _ := g.Subscribe("topic=orders&from=" + began)
	assert.Equal(t, api.GatewayFrame{Type: "gap", Reason: "retention", Next: 4}, byTime.Expect("gap"), "a time can be gone too")
}

func TestListsOfTopicsAndGroupsComeInPages(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	all := []string{"a/x", "a/y", "a/z", "a.b/x", "c/x"}
	g.Put("/topics/b", `{}`)
	g.Put("/topics/gone", `{}`)
	g.Delete("/topics/gone")
	for _, address := range all {
		topic, group, _ := strings.Cut(address, "/")
		g.Put("/topics/"+topic+"/groups/"+group, `{}`)
	}
	var topics, groups []string
	for _, topic := range gt.List[api.Topic](g, "/topics?limit=2") {
		topics = append(topics, topic.Name)
	}
	for _, group := range gt.List[api.Group](g, "/groups?limit=2") {
		groups = append(groups, group.Topic+"/"+group.Name)
	}
	assert.Equal(t, []string{"a", "a.b", "b", "c"}, topics)
	assert.Equal(t, all, groups)
	assert.Len(t, gt.List[api.Group](g, "/topics/a/groups?limit=2"), 3)
}
