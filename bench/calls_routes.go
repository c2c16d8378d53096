package main

import (
	"strings"

	"github.com/gorilla/websocket"

	"github.com/halfway/halfway/bench/internal/leanhttp"
)

const (
	plainHalf   = "POST /half"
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

var routeCalls = []call{
	route(plainHalf, halfJSON, sized),
	route("POST /half, with a key and the caller's id", `{"txId":"{fresh}","key":"{fresh}",`+halfFields+"}", sized),
	route("POST /half, repeated", `{"txId":"{id}",`+halfFields+"}", sized, pending),
	route("POST /publish", halfJSON, sized),
	route("POST /batch, of one half", `{"operations":[{"half":`+halfJSON+"}]}", sized).then(answers(`"status":201`)),
	route("PUT /tx/{id}, commit", `{"decision":"commit"}`, sized, pending),
	route("PUT /tx/{id}, rollback", `{"decision":"rollback"}`, sized, pending),
	route("GET /tx", "", 0).then(answers(`"txId"`)),
	route("GET /tx/{id}", "", sized, owed).then(answers("{body}")),
	route("POST /tx/{id}/recheck", "", 0, pending),
	route("POST /tx/{id}/cancel", "", sized, delayed),
	route("POST /tx/{id}/repair", "", sized|byAdmin, conflicted),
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
	route("POST /producers/{name}/reconcile", "", byAdmin|fenced|postgresOnly, fencedProducer),
	route("POST /fence/relay", `{"rows":[{"txId":"{fresh}","half":`+halfJSON+"}]}", sized).then(answers(`"status":201`)),
	route("POST /fence/lookup", `{"txIds":["{id}"]}`, 0, pending),

	route("GET /topics", "", 0),
	route("GET /topics/{topic}", "", 0),
	route("PUT /topics/{topic}", `{"retention":"24h"}`, byAdmin, spare),
	route("PATCH /topics/{topic}", `{"retention":"24h"}`, byAdmin, spare),
	route("DELETE /topics/{topic}", "", byAdmin, spare, owed),
	route("GET /topics/{topic}/messages?from={offset}", "", sized, owed).then(answers("{body}")),

	route("GET /groups", "", 0),
	route("GET /topics/{topic}/groups", "", 0),
	route("GET "+ofGroup, "", 0),
	route("PUT "+ofGroup, `{"maxAttempts":3}`, byAdmin, spare),
	route("PATCH "+ofGroup, `{"maxAttempts":3}`, byAdmin, spare),
	route("DELETE "+ofGroup, "", byAdmin, spare, owed),
	route("POST "+ofGroup+"/pull", "{}", sized, owed).then(answers("{body}")),
	route("POST "+ofGroup+"/ack", "{"+receipts+"}", 0, leased),
	route("POST "+ofGroup+"/nack", "{"+receipts+"}", 0, leased),
	route("POST "+ofGroup+"/extend", "{"+receipts+"}", 0, leased),
	route("POST "+ofGroup+"/seek", `{"from":"earliest"}`, byAdmin, caughtUp),
	route("GET "+ofGroup+"/dead", "", sized, dead).then(answers("{body}")),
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
	route("GET /metrics", "", 0),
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
	{"POST /publish, to a member's frame", sized, []step{caughtUp, publishTo(asMember), answers("{body}")}},
	{"POST /publish, to a tail's frame", sized, []step{publishTo(asTail), answers("{body}")}},
	frame("ack", ","+receipts),
	frame("nack", ","+receipts),
	frame("extend", ","+receipts),
	frame("drain", ""),
}

// open is on the clock, which a later step may take over.
func (sc *scene) open(query string) (socket *websocket.Conn) {
	query = sc.expand(query)
	sc.time(func() (err error) {
		socket, err = sc.as.subscribe(sc.ctx, query)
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
