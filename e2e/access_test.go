package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

const rootToken = gatewaytest.RootToken

func startWithLogin(t *testing.T, args ...string) *gatewaytest.Gateway {
	t.Helper()
	t.Parallel()
	g := gatewaytest.NewWithLogin(t, args...)
	g.Start()
	return g
}

func issueToken(g *gatewaytest.Gateway, grant api.Grant) api.Token {
	grant.Name = "for a test"
	return gatewaytest.As[api.Token](g.Do("POST", "/tokens", grant).Expect(201))
}

func granted(g *gatewaytest.Gateway, grant api.Grant) *gatewaytest.Gateway {
	return g.Holding(issueToken(g, grant).Token)
}

func issueTicket(g *gatewaytest.Gateway, request string) string {
	return gatewaytest.As[api.Ticket](g.Do("POST", "/tickets", request).Expect(201)).Ticket
}

// The table is kept apart from the spec's x-access, so that opening a route takes two edits.
func TestEveryOperationAgainstEveryKindOfToken(t *testing.T) {
	g := startWithLogin(t)
	const anyone, rootAlone = "anyone", "root alone"
	admittedBesidesAdmins := map[string]string{
		"getHealth": anyone, "getReadiness": anyone,

		"createHalf": "producer", "publish": "producer", "recheckProducer": "producer",
		"batch": "producer other-producer", "decide": "producer other-producer", "recheckTransaction": "producer other-producer",
		"listTransactions": "viewer producer other-producer", "getTransaction": "viewer producer other-producer",
		"getProducer": "viewer producer", "cancelTransaction": "producer other-producer",

		"takeFenceWork": "producer", "reportFenceWork": "producer", "detachFence": "", "reconcile": "", "dismissReconciliation": "",
		"relayFenceRows": "producer other-producer", "lookUpFenceRows": "producer other-producer",

		"subscribe": "viewer tail", "createTicket": "viewer tail", "browse": "viewer tail",
		"getGroup": "viewer member", "listDeadLetters": "viewer member",
		"pull": "member", "ack": "member", "nack": "member", "extend": "member",

		"listProducers": "viewer", "listTopics": "viewer", "getTopic": "viewer", "listAllGroups": "viewer",
		"listGroups": "viewer", "listTokens": "viewer", "getStats": "viewer", "getMetrics": "viewer", "getCluster": "viewer",

		"repair": "", "dismissConflict": "", "putProducer": "", "deleteProducer": "", "putTopic": "", "deleteTopic": "",
		"putGroup": "", "deleteGroup": "", "seek": "", "deleteDeadLetters": "", "redrive": "", "discard": "", "testProducer": "",
		"patchProducer": "", "patchTopic": "", "patchGroup": "", "getProducerSecret": "", "rotateProducerSecret": "",
		"getPushSecret": "", "rotatePushSecret": "",
		"getMe": "viewer nothing producer other-producer tail member other-consumer",

		"createToken": "", "deleteToken": "", "backup": "", "putNamespace": rootAlone,
		"listNamespaces": rootAlone, "getNamespace": rootAlone, "patchNamespace": rootAlone, "deleteNamespace": rootAlone,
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
		"unknown namespace": strings.Replace(valid["admin"], "default", "other", 1), "ticket": issueTicket(g, `{"topic":"orders","wholeTopic":true}`),
	}

	fill := strings.NewReplacer("{topic}", "orders", "{group}", "inventory", "{name}", "orders", "{id}", "absent", "/ws", "/ws?topic=orders")
	const half = `{"topic":"orders","body":1}`
	bodies := map[string]string{"createHalf": half, "publish": half, "createTicket": `{"topic":"orders","key":"k"}`, "pull": `{"wait":"0s"}`}
	var refusals sync.WaitGroup // each is slowed, so they run side by side
	defer refusals.Wait()
	for path, item := range gatewaytest.Spec().Paths.Map() {
		for method, operation := range item.Operations() {
			id := operation.OperationID
			admitted, listed := admittedBesidesAdmins[id]
			require.True(t, listed, "say in this test who may call %s", id)
			status := func(token string) int { return g.Holding(token).Do(method, fill.Replace(path), bodies[id]).Status }
			for kind, token := range invalid {
				refusals.Go(func() {
					if admitted == anyone {
						assert.Equal(t, 200, status(token), "%s with %s", id, kind)
					} else {
						assert.Equal(t, 401, status(token), "%s with %s", id, kind)
					}
				})
			}
			for kind, token := range valid {
				if admitted == anyone || kind == "root" || admitted != rootAlone && slices.Contains(strings.Fields(admitted+" admin"), kind) {
					assert.Contains(t, []int{200, 201, 204, 400, 404, 409}, status(token), "%s with %s", id, kind)
				} else {
					assert.Equal(t, http.StatusForbidden, status(token), "%s with %s", id, kind)
				}
			}
		}
	}
}

func TestProducerTokenKeepsToItsOwnTransactions(t *testing.T) {
	g := startWithLogin(t, "--check-after", "1ms")
	g.Do("PUT", "/producers/orders", "{}").Expect(200)
	g.Do("PUT", "/topics/orders/groups/inventory", "{}").Expect(200)
	g.Do("POST", "/half", `{"txId":"theirs","topic":"orders","key":"k","body":1}`).Expect(201)
	own := granted(g, api.Grant{Producer: "orders", Publish: []string{"orders*"}})

	const body = `{"b": 1.0,  "a":"\u00e9"}`
	half := gatewaytest.As[api.Transaction](own.Do("POST", "/half", `{"txId":"mine","topic":"orders","key":"k","body":`+body+`}`).Expect(201))
	assert.Equal(t, "orders", half.Producer)
	for _, query := range []string{"overdue=true", "", "key=k", "topic=orders", "producer=orders"} {
		list := gatewaytest.Await(own, "/tx?"+query, func(list api.TransactionList) bool { return len(list.Items) > 0 })
		require.Len(t, list.Items, 1, query)
		assert.Equal(t, "mine", list.Items[0].TxID)
	}
	own.Do("GET", "/tx?producer=default", nil).Problem(403, api.CodeForbidden)
	own.Do("GET", "/tx/theirs", nil).Problem(404, api.CodeTxNotFound)
	own.Do("PUT", "/tx/theirs", "rollback").Problem(404, api.CodeTxNotFound)
	own.Do("POST", "/tx/theirs/recheck", nil).Problem(404, api.CodeTxNotFound)
	assert.Empty(t, own.Do("POST", "/publish", `{"txId":"theirs","topic":"orders","key":"k","body":1}`).Problem(409, api.CodeTxIDTaken).State)
	own.Do("PUT", "/tx/mine", `{"decision":"commit","operator":true}`).Problem(403, api.CodeForbidden)
	own.Do("POST", "/tx/mine/recheck", nil).Expect(200)

	var statuses []int
	for _, result := range gatewaytest.As[api.BatchResults](own.Do("POST", "/batch", `{"operations":[
		{"half":{"topic":"billing","body":1}},
		{"publish":{"messages":[{"topic":"orders","body":1},{"topic":"billing","body":1}]}},
		{"publish":{"producer":"default","topic":"orders","body":1}},
		{"resolve":{"txId":"mine","decision":"rollback","operator":true}},
		{"resolve":{"txId":"theirs","decision":"commit"}},
		{"publish":{"messages":[]}},
		{"publish":{"messages":[{"topic":"orders.eu","body":1}]}},
		{"resolve":{"txId":"mine","decision":"commit"}}]}`).Expect(200)).Results {
		statuses = append(statuses, result.Status)
	}
	assert.Equal(t, []int{403, 403, 403, 403, 404, 400, 201, 200}, statuses)
	assert.Equal(t, api.StatePending, gatewaytest.Get[api.Transaction](g, "/tx/theirs").State)

	full, seen := gatewaytest.Get[api.Transaction](g, "/tx/mine"), gatewaytest.Get[api.Transaction](own, "/tx/mine")
	require.Len(t, full.Messages[0].Groups, 1)
	full.Messages[0].Groups = nil
	assert.Equal(t, full, seen)

	assert.Empty(t, gatewaytest.Get[api.TransactionList](own, "/tx?key=k").Items[0].Messages[0].Groups)
	watcher := granted(g, api.Grant{Producer: "orders", Viewer: true})
	watcher.Do("GET", "/tx/theirs", nil).Expect(200)
	watcher.Do("PUT", "/tx/theirs", "commit").Problem(404, api.CodeTxNotFound)
}

func TestLowDiskNamesItsHolderOnlyToThoseWhoMayRead(t *testing.T) {
	gatewaytest.NeedsBadger(t)
	g := startWithLogin(t)
	const message = `{"topic":"orders","body":1}`
	g.Do("POST", "/publish", `{"topic":"payroll","body":1}`).Expect(201)
	producer := granted(g, api.Grant{Producer: "default", Publish: []string{"orders"}})
	g.Args = append(g.Args, "--min-free-disk", "1EB")
	g.Restart()
	assert.Contains(t, g.Do("POST", "/half", message).Problem(507, api.CodeDiskLow).Detail, "payroll")
	assert.NotContains(t, producer.Do("POST", "/half", message).Problem(507, api.CodeDiskLow).Detail, "payroll")
	assert.NotContains(t, string(producer.Do("POST", "/batch", `{"operations":[{"half":`+message+`}]}`).Expect(200).Body), "payroll")
}

func TestStreamsKeepToTheirScopes(t *testing.T) {
	g := startWithLogin(t)
	g.Do("POST", "/publish", `{"topic":"orders","body":1}`).Expect(201)
	member, viewer := granted(g, api.Grant{Consume: []string{"orders/*3"}}), granted(g, api.Grant{Viewer: true})
	socket, _ := member.Subscribe("topic=orders&group=v3")
	delivery := socket.Receive(1)[0]

	assert.Equal(t, 4401, g.Holding("").Dial("topic=orders").CloseCode())
	assert.Equal(t, 4403, member.Dial("topic=orders").CloseCode())
	assert.Equal(t, 4403, member.Dial("topic=orders&group=v4").CloseCode())
	assert.Equal(t, 4404, viewer.Dial("topic=absent").CloseCode())
	member.Do("POST", "/topics/orders/groups/v%43/pull", `{"wait":"0s"}`).Problem(403, api.CodeForbidden) // it means "vC"

	refused := viewer.Dial("topic=orders&group=v3")
	require.NoError(t, refused.Conn.WriteJSON(api.ConsumerFrame{Type: api.FrameAck, Receipts: []string{delivery.Receipt}}))
	assert.Equal(t, 4403, refused.CloseCode())
	tail, _ := viewer.Subscribe("topic=orders&from=earliest")
	require.NoError(t, tail.Conn.WriteJSON(api.ConsumerFrame{Type: api.FrameAck, Receipts: []string{tail.Receive(1)[0].ID, delivery.Receipt}}))
	tail.Expect(api.FrameError)

	assert.Len(t, gatewaytest.Get[api.TopicList](g, "/topics").Items, 1)
	groups := gatewaytest.Get[api.GroupList](g, "/groups").Items
	require.Len(t, groups, 1)
	assert.Equal(t, 1, groups[0].InFlight)
}

func TestTickets(t *testing.T) {
	g := startWithLogin(t)
	issuer, browser := granted(g, api.Grant{Consume: []string{"orders", "orders/inventory", "billing"}}), g.Holding("")
	g.Do("POST", "/publish", `{"messages":[{"topic":"orders","key":"theirs","body":1},{"topic":"orders","key":"заказ 1","body":2}]}`).Expect(201)
	issuer.Do("POST", "/tickets", `{"topic":"payroll"}`).Problem(403, api.CodeForbidden)
	issuer.Do("POST", "/tickets", `{"topic":"orders","group":"mail"}`).Problem(403, api.CodeForbidden)
	issuer.Do("POST", "/tickets", `{"topic":"orders","key":""}`).Problem(400, api.CodeInvalidRequest)
	issuer.Do("POST", "/tickets", `{"topic":"orders","group":"inventory","key":"k"}`).Problem(400, api.CodeInvalidRequest)
	for _, scope := range []string{``, `,"key":null`, `,"group":null`, `,"wholeTopic":false`, `,"wholeTopic":true,"key":"k"`, `,"wholeTopic":true,"group":"inventory"`} {
		assert.Contains(t, issuer.Do("POST", "/tickets", `{"topic":"orders"`+scope+`}`).Problem(400, api.CodeInvalidRequest).Detail, "wholeTopic")
	}
	keyed := "&ticket=" + issueTicket(issuer, `{"topic":"orders","key":"заказ 1","ttl":"1h"}`)
	grouped := "&ticket=" + issueTicket(g, `{"topic":"orders","group":"inventory","ttl":"1h"}`)
	expired := "&ticket=" + issueTicket(issuer, `{"topic":"orders","wholeTopic":true,"ttl":"1ns"}`)

	g.Kill()
	g.Start()
	tail, _ := browser.Subscribe("topic=orders&from=earliest" + keyed)
	assert.Equal(t, "заказ 1", tail.Receive(1)[0].Key)
	member, ready := browser.Subscribe("topic=orders" + grouped)
	assert.Equal(t, "inventory", ready.Group)
	member.Ack(member.Receive(2)...)
	for query, code := range map[string]int{
		"topic=billing" + keyed: 4403, "topic=orders&key=theirs" + keyed: 4403, "topic=orders&key=" + keyed: 4403,
		"topic=orders&group=inventory" + keyed: 4403, "topic=orders&group=mail" + grouped: 4403,
		"topic=orders" + expired: 4401, "topic=orders" + keyed + "x": 4401, "topic=orders&ticket=": 4401,
		"topic=orders&ticket=" + issuer.Token: 4401, "topic=orders&ticket=" + rootToken: 4401,
	} {
		assert.Equal(t, code, browser.Dial(query).CloseCode(), query)
	}
	browser.Do("GET", "/topics/orders/messages?"+keyed[1:], nil).Problem(401, api.CodeUnauthorized)

	g.Args = []string{"--admin-token", "a-new-root-admin-token"}
	g.Restart()
	assert.Equal(t, 1001, tail.CloseCode())
	assert.Equal(t, 4401, browser.Dial("topic=orders"+grouped).CloseCode())
}

func TestRevocationEndsWhatTheTokenHolds(t *testing.T) {
	g := startWithLogin(t)
	grant := api.Grant{Consume: []string{"*", "*/*"}}
	token := issueToken(g, grant)
	consumer, browser := g.Holding(token.Token), g.Holding("")
	ticket := "topic=orders&ticket=" + issueTicket(consumer, `{"topic":"orders","wholeTopic":true}`)
	member, _ := consumer.Subscribe("topic=orders&group=inventory")
	tail, _ := browser.Subscribe(ticket)
	bystander, _ := granted(g, grant).Subscribe("topic=orders")
	g.Do("POST", "/publish", `{"topic":"orders","body":1}`).Expect(201)
	held := member.Receive(1)[0]
	g.Do("PUT", "/topics/quiet/groups/waiting", "{}").Expect(200)
	pulled, pull := make(chan int, 1), consumer.Request("POST", "/topics/quiet/groups/waiting/pull", `{"wait":"5m"}`)
	go func() {
		response, _ := consumer.Try(pull)
		pulled <- response.Status
	}()
	gatewaytest.Await(g, "/topics/quiet/groups/waiting", func(group api.Group) bool { return group.Members == 1 })

	g.Do("DELETE", "/tokens/"+token.ID, nil).Expect(204)
	_ = member.Conn.WriteJSON(api.ConsumerFrame{Type: api.FrameAck, Receipts: []string{held.Receipt}}) // it may be closed already
	assert.Equal(t, 4401, member.CloseCode())
	assert.Equal(t, 4401, tail.CloseCode())
	assert.Equal(t, 401, <-pulled)
	assert.Equal(t, 4401, browser.Dial(ticket).CloseCode())
	left := gatewaytest.Await(g, "/topics/orders/groups/inventory", func(group api.Group) bool { return group.Members == 0 })
	assert.EqualValues(t, 1, left.Lag, "an ack after the revocation does not count")
	g.Do("POST", "/publish", `{"topic":"orders","body":2}`).Expect(201)
	bystander.Receive(2)

	g.Kill()
	g.Start()
	consumer.Do("GET", "/topics/orders/messages", nil).Problem(401, api.CodeUnauthorized)
	g.Do("DELETE", "/tokens/"+token.ID, nil).Problem(404, api.CodeTokenNotFound)
}

func TestTokensMadeWithNoLoginWorkOnceThereIsOne(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t)
	first, second := issueToken(g, api.Grant{Viewer: true}), issueToken(g, api.Grant{Producer: "orders", Publish: []string{"a*"}, Consume: []string{"b", "c/d"}})
	viewer := g.Holding(first.Token)
	viewer.Do("PUT", "/topics/orders", "{}").Problem(403, api.CodeForbidden)
	g.Holding("a-placeholder").Do("PUT", "/topics/orders", "{}").Expect(200)
	assert.Equal(t, "producer", g.Do("POST", "/tokens", `{"name":"n","publish":["orders"]}`).Problem(400, api.CodeInvalidRequest).Field)

	g.Kill()
	g.Env = []string{"HALFWAY_ADMIN_TOKEN=" + rootToken + "\r\n"}
	g.Start()
	assert.Equal(t, "Bearer", g.Do("GET", "/tokens", nil).Expect(401).Header.Get("WWW-Authenticate"))
	first.Token, second.Token = "", ""
	page := gatewaytest.Get[api.TokenList](viewer, "/tokens?limit=1")
	assert.Equal(t, []api.Token{first}, page.Items)
	assert.Equal(t, api.TokenList{Items: []api.Token{second}}, gatewaytest.Get[api.TokenList](g.Holding(rootToken), "/tokens?cursor="+page.NextCursor))
}

func TestStrangerIsRefusedBeforeItsBodyArrives(t *testing.T) {
	g := startWithLogin(t)
	for _, size := range []int{100, 4 << 20} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(g.URL, "http://"))
		require.NoError(t, err)
		_, err = fmt.Fprintf(conn, "POST /half HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", size)
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(20*time.Second))) // sooner than the gateway would give up on the body
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		assert.Equal(t, 401, response.StatusCode)
		_, _ = response.Body.Close(), conn.Close()
	}
}
