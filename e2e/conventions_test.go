package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestEachLimitHoldsAtItsEdge(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	text := func(size int) string { return `"` + strings.Repeat("x", size) + `"` }
	with := func(field, value string) string { return `{"topic":"t","body":1,"` + field + `":` + value + "}" }
	repeat := func(item string, count int) string { return strings.TrimSuffix(strings.Repeat(item+",", count), ",") }
	for _, limit := range []struct {
		field        string
		most, status int
		request      func(n int) string
	}{
		{"body", 4 << 20, 413, func(n int) string { return `{"topic":"t","body":` + text(n-2) + "}" }},
		{"bodyBase64", 4 << 20, 413, func(n int) string {
			return `{"topic":"t","bodyBase64":"` + base64.StdEncoding.EncodeToString(make([]byte, n)) + `"}`
		}},
		{"", 8 << 20, 413, func(n int) string {
			return fmt.Sprintf("%s%s", with("key", "null"), strings.Repeat(" ", n-len(with("key", "null"))))
		}},
		{"key", 1024, 413, func(n int) string { return with("key", `"`+strings.Repeat("é", 511)+text(n - 1022)[1:]) }},
		{"orderingKey", 1024, 413, func(n int) string { return with("orderingKey", text(n)) }},
		{"tag", 128, 413, func(n int) string { return with("tag", text(n)) }},
		{"txId", 128, 400, func(n int) string { return with("txId", text(n)) }},
		{"topic", 128, 400, func(n int) string { return `{"body":1,"topic":` + text(n) + "}" }},
		{"headers", 32 << 10, 413, func(n int) string { return with("headers", `{"h":`+text(n-1)+"}") }},
		{"headers", 128, 400, func(n int) string { return with("headers", `{"`+strings.Join(gt.Names("h", n), `":"","`)+`":""}`) }},
		{"delay", 365 * 24 * 3600, 400, func(n int) string { return with("delay", fmt.Sprintf(`"%ds"`, n)) }},
		{"body", 100, 400, func(n int) string {
			return `{"topic":"t","body":` + strings.Repeat("[", n) + strings.Repeat("]", n) + "}"
		}},
		{"messages", 100, 400, func(n int) string { return `{"messages":[` + repeat(`{"topic":"t","body":1}`, n) + "]}" }},
	} {
		before := len(g.Search(""))
		assert.Equal(t, limit.field, gt.As[api.Problem](g.Post("/publish", limit.request(limit.most+1)).Expect(limit.status)).Field)
		g.Post("/publish", limit.request(limit.most)).Expect(201)
		assert.Len(t, g.Search(""), before+1, limit.field)
	}
	batch := func(n int) string {
		return `{"operations":[` + repeat(`{"publish":{"topic":"batch","body":1}}`, n) + "]}"
	}
	g.Post("/batch", batch(1001)).Problem(400, api.CodeInvalidRequest)
	g.Post("/batch", batch(1000)).Expect(200)
	assert.EqualValues(t, 1000, gt.Get[api.Topic](g, "/topics/batch").Messages)
}

func TestBadInputNamesItsCauseAndStoresNothing(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	for _, bad := range []struct{ route, body, named string }{
		{"POST /half", ``, "empty"},
		{"POST /half", `{"topic":"t","body":1,}`, "line 1"},
		{"POST /half", "{\"topic\":\"t\",\"body\":\"caf\xe9\"}", "UTF-8"},
		{"POST /half", `{"body":1}`, "topic"},
		{"POST /half", `{"topic":"t","Topic":"u","body":1}`, "Topic"},
		{"POST /half", `{"topic":"t","topic":"u","body":1}`, "topic"},
		{"POST /half", `{"topic":"заказы","body":1}`, "topic"},
		{"POST /half", `{"topic":"t","body":null}`, "body"},
		{"POST /half", `{"topic":"t","body":1,"bodyBase64":"AA=="}`, "bodyBase64"},
		{"POST /half", `{"topic":"t","bodyBase64":"!"}`, "bodyBase64"},
		{"POST /half", `{"topic":"t","body":1,"headers":{"n":1}}`, "headers.n"},
		{"POST /half", `{"topic":"t","body":1,"txId":""}`, "txId"},
		{"POST /half", `{"topic":"t","body":1,"checkAfter":"5"}`, "checkAfter"},
		{"POST /half", `{"topic":"t","body":1,"producer":"nobody"}`, "nobody"},
		{"POST /half?wait=1", `{"topic":"t","body":1}`, "wait"},
		{"POST /publish", `{"topic":"t","body":1,"delay":"-1s"}`, "delay"},
		{"POST /publish", `{"messages":[{"topic":"t","body":1},{"topic":".","body":1}]}`, "messages[1].topic"},
		{"POST /publish", `{"topic":"t","messages":[{"topic":"t","body":1}]}`, "messages"},
		{"POST /batch", `{"operations":[{"publish":{"topic":"t","body":1}},{"commit":{}}]}`, "operations[1].commit"},
		{"PUT /tx/a", `yes`, "decision"},
		{"PUT /producers/p", `{"checkUrl":"shop/check"}`, "checkUrl"},
		{"PUT /producers/p", `{"checkMax":0}`, "checkMax"},
		{"PUT /producers/p", `{"secret":"short"}`, "secret"},
		{"PUT /producers/p", `{"onExhausted":"commit"}`, "onExhausted"},
		{"PUT " + ordersPath, `{"maxBytes":0}`, "maxBytes"},
		{"PUT " + stockPath, `{"retryDelays":["1s","0s"]}`, "retryDelays[1]"},
		{"PUT " + stockPath, `{"from":"5"}`, "from"},
		{"PUT " + stockPath, `{"tag":"a"}`, "tag"},
		{"POST " + stockPath + "/pull", `{"max":10001}`, "max"},
		{"POST " + stockPath + "/pull", `{"wait":"301s"}`, "wait"},
		{"GET /tx?state=done", ``, "state"},
		{"GET /tx?overdue=maybe", ``, "overdue"},
		{"GET /tx?limit=1001", ``, "limit"},
		{"GET /tx?cursor=%21", ``, "cursor"},
	} {
		method, path, _ := strings.Cut(bad.route, " ")
		assert.Contains(t, gt.As[api.Problem](g.Do(method, path, bad.body).Expect(400)).Detail, bad.named, "%v", bad)
	}
	assert.Empty(t, g.Search(""))
	assert.Empty(t, gt.List[api.Topic](g, "/topics"))
	assert.Len(t, gt.List[api.Producer](g, "/producers"), 1)
	g.Decide("a", "commit").Problem(404, api.CodeTxNotFound)
	g.Do("GET", "/half", nil).Problem(405, api.CodeMethodNotAllowed)
}

func TestBodiesArriveByteForByteEverywhere(t *testing.T) {
	t.Parallel()
	g := startChecking(t)
	endpoint := g.Producer("default", gt.Says("commit"))
	bodies := []string{
		"{ \"z\" : 1.0,\r\n\t\"a\": [ 12345678901234567890123, 1E+2, -0 ] }", `"<b>&\u00e9é\/ 订单 مرحبا 🙂 \u0000"`, `false`, `""`, `[null]`,
	}
	messages := `{"topic":"orders","body":` + strings.Join(bodies, `},{"topic":"orders","body": `) + `},{"topic":"orders","body":null,"bodyBase64":"AP8="}`
	g.Post("/half", "\ufeff{\r\n"+`"txId":"a","producer":null,"checkAfter":null,"topic":null,"key":null,"headers":null,"delay":null,`+
		`"body":null,"bodyBase64":null,"messages":[`+messages+"]}\r\n").Expect(201)
	member, _ := g.Subscribe(stockQuery)
	tail, _ := g.Subscribe("topic=orders&from=earliest")
	socket, tailed := member.Receive(6), tail.Receive(6)
	member.Bury("bad", socket...)
	pulled, browsed, dead := g.Pull(ordersPath+"/groups/other", nil), g.Browse("orders"), gt.List[api.DeadLetter](g, stockPath+"/dead")
	checked, shown := endpoint.Calls()[0].Messages, g.Tx("a").Messages
	for i, want := range bodies {
		for place, got := range [][]byte{socket[i].Body, tailed[i].Body, pulled[i].Body, browsed[i].Body, dead[i].Body, checked[i].Body, shown[i].Body} {
			assert.Equal(t, want, string(got), "place %d", place)
		}
	}
	for _, got := range [][]byte{socket[5].BodyBase64, pulled[5].BodyBase64, browsed[5].BodyBase64, dead[5].BodyBase64, checked[5].BodyBase64} {
		assert.Equal(t, []byte{0, 255}, got)
	}
}

func TestSettingsAreReplacedAndAnAnswerCanBeSentBack(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Publish("a")
	for _, settings := range []struct{ path, custom, defaults string }{
		{"/producers/shop", `{"checkAfter":"1500ms","checkInterval":"2h","checkMax":3,"checkTimeout":"1s","checkConcurrency":2,"onExhausted":"rollback"}`,
			`{"checkAfter":"6s","checkInterval":"1m","checkMax":15,"checkTimeout":"6s","checkConcurrency":16,"onExhausted":"park"}`},
		{stockPath, `{"tags":["a"],"ackTimeout":"5s","retryDelays":["1d"],"maxAttempts":2,"paused":true}`,
			`{"from":"earliest","tags":[],"ackTimeout":"1m","retryDelays":["1s","5s","10s","30s","1m","2m","5m","10m","30m","1h","2h"],"maxAttempts":17,"paused":false}`},
		{ordersPath, `{"retention":"7d","maxBytes":1000000}`, `{"retention":null,"maxBytes":null}`},
	} {
		g.Put(settings.path, settings.custom)
		shown := gt.Get[map[string]any](g, settings.path)
		g.Put(settings.path, shown)
		var defaults map[string]any
		require.NoError(t, json.Unmarshal([]byte(settings.defaults), &defaults))
		again, reset := gt.Get[map[string]any](g, settings.path), gt.As[map[string]any](g.Put(settings.path, `{}`))
		for field, value := range defaults {
			assert.Equal(t, shown[field], again[field], field)
			assert.Equal(t, value, reset[field], field)
		}
		assert.NotEqual(t, shown, reset)
	}
}

func TestListsFilterAndPage(t *testing.T) {
	t.Parallel()
	g := gt.Start(t, "--check-after=1h")
	g.Put("/producers/shop", `{}`)
	g.Publish("a", `"key":"ключ"`)
	g.Prepare("b", `"producer":"shop","key":"ключ","checkAfter":"1ns"`)
	g.Post("/half", `{"txId":"c","topic":"mail","body":1}`).Expect(201)
	g.Prepare("d", `"producer":"shop"`)
	g.Rollback("d")
	key := "key=" + url.QueryEscape("ключ")
	for query, want := range map[string]string{
		"": "dcba", "state=Pending": "cb", "state=committed": "a", "state=rolled_back": "d", "state=parked": "", "producer=shop": "db",
		"topic=mail": "c", key: "ba", key + "&producer=default": "a", "overdue=true": "b", "overdue=false&state=pending": "c", "conflict=false": "dcba",
	} {
		assert.Equal(t, want, strings.Join(g.Search(query), ""), query)
		assert.Equal(t, want, strings.Join(g.Search(query+"&limit=1"), ""), query)
	}
	g.PublishAll(gt.Names("m", 150))
	for _, group := range []string{stockPath, ordersPath + "/groups/z", "/topics/mail/groups/a"} {
		g.Put(group, `{}`)
	}
	assert.Len(t, gt.Get[api.TransactionList](g, "/tx").Items, 100)
	for path, count := range map[string]int{"/producers?": 2, "/topics?": 2, "/groups?": 3, ordersPath + "/groups?": 2, ordersPath + "/messages?from=149&": 3} {
		paged := gt.List[any](g, path+"limit=1")
		assert.Len(t, paged, count, path)
		assert.Equal(t, gt.List[any](g, path), paged, path)
	}
}
