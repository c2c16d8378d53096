package calls

import (
	"strings"

	"github.com/gorilla/websocket"

	"github.com/halfway/halfway/bench/internal/leanhttp"
)

const (
	viewerGrant = `{"name":"spare","viewer":true}`
	asTail      = "topic={topic}"
	asMember    = "topic={topic}&group={group}"
)

// route times the request that its name begins with, after the steps given.
func route(name, body string, traits trait, given ...step) call {
	request, _, _ := strings.Cut(name, ",")
	return call{name, traits, append(given, func(sc *scene) { sc.time(sc.request(sc.conn, request, body, leanhttp.AnySuccess)) })}
}

func (c call) then(more ...step) call {
	c.steps = append(c.steps, more...)
	return c
}

// searchCalls name what storeHistory makes.
var searchCalls = []call{
	route("GET /tx?cursor={cursor}", "", 0, secondPage),
	route("GET /tx?state=committed", "", 0),
	route("GET /tx?state=rolled_back", "", 0),
	route("GET /tx?state=pending", "", 0),
	route("GET /tx?state=parked", "", 0),
	route("GET /tx?overdue=true", "", 0),
	route("GET /tx?conflict=true", "", 0),
	route("GET /tx?producer=service-3", "", 0),
	route("GET /tx?producer=stalled", "", 0),
	route("GET /tx?topic=busy-3", "", 0),
	route("GET /tx?topic=rare-0", "", 0),
	route("GET /tx?key=order-7", "", 0),
	route("GET /tx?key=no-such-order", "", 0),
	route("GET /tx?state=committed&topic=busy-3", "", 0),
	route("GET /tx?state=committed&producer=service-3", "", 0),
	route("GET /tx?state=rolled_back&topic=rare-0", "", 0),
	route("GET /tx?state=parked&topic=busy-3", "", 0),
	route("GET /tx?producer=service-3&topic=rare-0", "", 0),
	route("GET /tx/conflict-7", "", 0),
	route("GET /tx/dead-7", "", 0),
	route("GET /tx/parked-7", "", 0),
	route("GET /topics/busy-3/messages?from=earliest", "", 0),
	route("GET /topics/busy-3/messages?from=2000-01-01T00:00:00Z", "", 0),
	route("GET /tx?delayed=true", "", 0),
	route("GET /tx?held=true", "", 0),
	route("GET /topics/rare-0/groups/{group}/dead", "", 0).then(answers(`"dead-`)),
}

var routeCalls = []call{
	route("POST /half", halfJSON, 0),
	route("POST /half, with a key and the caller's id", `{"txId":"{fresh}","key":"{fresh}",`+halfFields+"}", 0),
	route("POST /half, repeated", `{"txId":"{id}",`+halfFields+"}", 0, pending),
	route("POST /publish", halfJSON, 0),
	route("POST /batch, of one half", `{"operations":[{"half":`+halfJSON+"}]}", 0).then(answers(`"status":201`)),
	route("PUT /tx/{id}, commit", `{"decision":"commit"}`, 0, pending),
	route("PUT /tx/{id}, rollback", `{"decision":"rollback"}`, 0, pending),
	route("GET /tx", "", 0).then(answers(`"txId"`)),
	route("GET /tx/{id}", "", 0, owed).then(answers("{body}")),
	route("POST /tx/{id}/recheck", "", 0, pending),
	route("POST /tx/{id}/cancel", "", 0, delayed),
	route("POST /tx/{id}/repair", "", byAdmin, conflicted),
	route("DELETE /tx/{id}/conflict", "", byAdmin, conflicted),

	route("GET /producers", "", 0),
	route("GET /producers/{name}", "", 0),
	route("PUT /producers/{name}", `{"checkMax":3}`, byAdmin, spare),
	route("PATCH /producers/{name}", `{"checkMax":3}`, byAdmin, spare),
	route("GET /producers/{name}/secret", "", byAdmin),
	route("POST /producers/{name}/rotate", "", byAdmin, spare),
	route("DELETE /producers/{name}", "", byAdmin, spare),
	route("POST /producers/{name}/test", "", byAdmin, spare, checking, checked).then(answers(`"decision"`)),
	route("POST /producers/{name}/recheck", "", 0, pending),

	route("POST /producers/{name}/fence/report", "{}", byAdmin, spare).then(detached),
	route("POST /producers/{name}/fence/work, with none to take", "", byAdmin, spare).then(detached),
	route("DELETE /producers/{name}/fence", "", byAdmin, spare, attached),
	route("DELETE /producers/{name}/reconcile", "", byAdmin, spare, attached).then(detached),
	route("POST /producers/{name}/reconcile", "", byAdmin, fencedProducer),
	route("POST /fence/relay", `{"rows":[{"txId":"{fresh}","half":`+halfJSON+"}]}", 0).then(answers(`"status":201`)),
	route("POST /fence/lookup", `{"txIds":["{id}"]}`, 0, pending),

	route("GET /topics", "", 0),
	route("GET /topics/{topic}", "", 0),
	route("PUT /topics/{topic}", `{"retention":"24h"}`, byAdmin, spare),
	route("PATCH /topics/{topic}", `{"retention":"24h"}`, byAdmin, spare),
	route("DELETE /topics/{topic}", "", byAdmin, spare, owed),
	route("GET /topics/{topic}/messages?from={offset}", "", 0, owed).then(answers("{body}")),

	route("GET /groups", "", 0),
	route("GET /groups?trouble=lagging&limit=4", "", readsAll),
	route("GET /topics/{topic}/groups", "", 0),
	route("GET "+ofGroup, "", 0),
	route("PUT "+ofGroup, `{"maxAttempts":3}`, byAdmin, spare),
	route("PATCH "+ofGroup, `{"maxAttempts":3}`, byAdmin, spare),
	route("DELETE "+ofGroup, "", byAdmin, spare, owed),
	route("POST "+ofGroup+"/pull", "{}", 0, owed).then(answers("{body}")),
	route("POST "+ofGroup+"/ack", "{"+receipts+"}", 0, leased),
	route("POST "+ofGroup+"/nack", "{"+receipts+"}", 0, leased),
	route("POST "+ofGroup+"/extend", "{"+receipts+"}", 0, leased),
	route("POST "+ofGroup+"/seek", `{"from":"earliest"}`, byAdmin, caughtUp),
	route("GET "+ofGroup+"/dead", "", 0, dead).then(answers("{body}")),
	route("DELETE "+ofGroup+"/dead", "", byAdmin, dead),
	route("POST "+ofGroup+"/discard", "{}", byAdmin, dead).then(answers(`"discarded":1,`)),
	route("POST "+ofGroup+"/redrive", "{}", byAdmin, dead).then(answers(`"redriven":1,`)),

	route("POST /tokens", viewerGrant, byAdmin),
	route("GET /me", "", 0),
	route("GET /tokens", "", 0),
	route("DELETE /tokens/{id}", "", byAdmin, issued),
	route("POST /tickets", `{"topic":"{topic}","key":"k"}`, 0),
	route("GET /cluster", "", 0),
	route("GET /stats", "", 0),
	route("GET /metrics", "", readsAll),
	route("GET /healthz", "", 0),
	route("GET /readyz", "", 0),
}

var namespaceCalls = []call{
	route("GET /namespaces", "", byAdmin),
	route("DELETE /namespaces/{name}", "", byAdmin, tenant),
	route("GET /namespaces/{name}", "", byAdmin, tenant),
	route("PATCH /namespaces/{name}", `{"maxBytes":"1GB"}`, byAdmin, tenant),
	route("PUT /namespaces/{name}", "", byAdmin, func(sc *scene) { sc.values["name"] = sc.values["fresh"] }),
}

func tenant(sc *scene) {
	sc.values["name"] = "tenant"
	sc.ask("PUT /namespaces/{name}", "")
}

var frameCalls = []call{
	{"GET /ws, to a member's ready", 0, []step{caughtUp, func(sc *scene) { sc.open(asMember) }}},
	{"GET /ws, to a tail's ready", 0, []step{func(sc *scene) { sc.open(asTail) }}},
	{"POST /publish, to a member's frame", 0, []step{caughtUp, publishTo(asMember), answers("{body}")}},
	{"POST /publish, to a tail's frame", 0, []step{publishTo(asTail), answers("{body}")}},
	frame("ack", ","+receipts),
	frame("nack", ","+receipts),
	frame("extend", ","+receipts),
	frame("drain", ""),
}

// open is on the clock, which a later step may take over.
func (sc *scene) open(query string) (socket *websocket.Conn) {
	query = sc.expand(query)
	sc.time(func() (err error) {
		socket, err = sc.as.Subscribe(sc.ctx, query)
		return err
	})
	return socket
}

func (sc *scene) read(socket *websocket.Conn) {
	sc.try(func() (err error) {
		_, sc.reply, err = socket.ReadMessage()
		return err
	})
}

func publishTo(query string) step {
	return func(sc *scene) {
		socket, publish := sc.open(query), sc.request(sc.conn, "POST /publish", halfJSON, leanhttp.AnySuccess)
		sc.time(func() error {
			sc.try(publish)
			sc.read(socket)
			return sc.err
		})
	}
}

// frame times a member's frame about the one message that it holds, until the gateway's done.
func frame(kind, fields string) call {
	send := func(sc *scene) {
		socket := sc.open(asMember)
		sc.read(socket)
		sc.keep("receipt", "receipt")
		text := []byte(sc.expand(`{"type":"` + kind + `","ref":"1"` + fields + "}"))
		sc.time(func() error {
			sc.err = socket.WriteMessage(websocket.TextMessage, text)
			sc.read(socket)
			return sc.err
		})
	}
	return call{"frame " + kind + ", to its done", 0, []step{owed, send, answers(`"type":"done"`)}}
}
