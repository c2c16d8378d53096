package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func utf16Of(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestEqualJSONIsARepeatAndTheFirstBytesStand(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	half := func(body string) string { return `{"txId":"a","topic":"orders","body":` + body + "}" }
	const first, reordered = `{"sku":"A1","qty":2,"id":12345678901234567890}`, `{"id": 12345678901234567890, "qty": 2.0, "sku": "A1"}`
	g.Post("/half", half(first)).Expect(201)
	g.Post("/half", half(reordered)).Expect(200)
	g.Restart()
	results := g.Batch(
		`{"publish":`+half(strings.Replace(first, "890", "891", 1))+"}", `{"half":`+half(reordered)+"}",
		`{"publish":`+half(reordered)+"}", `{"resolve":{"txId":"a","decision":"rollback"}}`,
	)
	require.Equal(t, []int{409, 200, 200, 409}, []int{results[0].Status, results[1].Status, results[2].Status, results[3].Status})
	assert.Equal(t, api.StatePending, results[1].Transaction.State)
	stored := g.Browse("orders")
	require.Len(t, stored, 1)
	assert.Equal(t, first, string(stored[0].Body))
}

func TestHalvesAsOtherLanguagesWriteThem(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	const plain = `{"txId":"a","topic":"orders","orderingKey":"é🙂","body":{"Sku":"A1"}}`
	g.Post("/publish", plain).Expect(201)
	for writer, text := range map[string]string{
		".NET":       `{"TxId":"a","Topic":"orders","Key":null,"OrderingKey":"\u00E9\uD83D\uDE42","Headers":{"x":null},"Delay":"00:00:00","Body":{"Sku":"A1"}}`,
		"Java":       `{"txId":"a","topic":"orders","orderingKey":"é🙂","delay":"PT0S","checkAfter":"PT6S","messages":null,"body":{"Sku":"A1"}}`,
		"PHP":        `{"txId":"a","topic":"orders","orderingKey":"\u00e9\ud83d\ude42","headers":[],"body":{"Sku":"A1"}}`,
		"Python":     `{"tx_id": "a", "topic": "orders", "ordering_key": "é🙂", "delay": "0.0s", "check_after": "0s", "body": {"Sku": "A1"}}`,
		"PowerShell": utf16Of("\ufeff"+plain+"\r\n", binary.LittleEndian),
		"UTF-16BE":   utf16Of("\ufeff"+plain, binary.BigEndian),
	} {
		answer := g.Post("/publish", text)
		assert.Equal(t, 200, answer.Status, "%s: %s", writer, answer.Body)
	}
	assert.Len(t, g.Browse("orders"), 1)
}

func TestSettingsAndQueriesAsProgramsComputeThem(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Publish("a")
	group := gt.As[api.Group](g.Put(stockPath, `{"AckTimeout":"PT1.5S","max_attempts":5.0,"retryDelays":["00:01:00","1e3ms"],"from":"2020-01-02 09:30:00.1234567+0100"}`))
	assert.Equal(t, []any{"1.5s", 5, []string{"1m", "1s"}, "2020-01-02T08:30:00.1234567Z"}, []any{group.AckTimeout, group.MaxAttempts, group.RetryDelays, group.From})
	assert.Len(t, g.Pull(stockPath, `{"max":1e3,"wait":"0"}`), 1)
	assert.Len(t, gt.List[api.Delivery](g, ordersPath+"/messages?from="+url.QueryEscape("2020-01-02T10:30+01:00[Europe/Paris]")), 1)
	gt.Get[api.DeliveryList](g, ordersPath+"/messages?from=2020-01-02T10:30:00+01:00")
	assert.Equal(t, []string{"a"}, g.Search("conflict=False"))
}

func TestWhatCannotBeReadIsToldWhy(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zipper, gt.Half("a"))
	require.NoError(t, zipper.Close())
	for _, bad := range []struct{ route, body, cause string }{
		{"POST /half", `{"topic":"t","body":{"price": NaN}}`, "body.price is NaN"},
		{"POST /half", `{"topic":"t","body":[1, -Infinity]}`, "body[1] is Infinity"},
		{"POST /half", `{"topic":"t","body":nan}`, "body is nan"},
		{"POST /half", `{"topic":"t","body":{"paid": True}}`, "body.paid is True"},
		{"POST /half", `{"topic":"t","body":1,"key":None}`, "key is None"},
		{"POST /half", `{"topic":"t","body":[true false]}`, "commas"},
		{"POST /half", `{'topic': 't', 'body': 1}`, "double quotes"},
		{"POST /half", `{topic:t,body:1}`, "shell"},
		{"POST /half", `'{topic:t,body:1}'`, "cmd.exe"},
		{"POST /half", "{\"topic\":\"t\",\"body\":\"none\nother\"}", "line break"},
		{"POST /half", `{"topic":"t","body":"C:\Users"}`, "backslash"},
		{"POST /half", `"{\"topic\":\"t\",\"body\":1}"`, "encoded twice"},
		{"POST /half", "// an order\n" + gt.Half("a"), "comment"},
		{"POST /half", `topic=t&body=1`, "form-encoded"},
		{"POST /half", "--x\r\nContent-Disposition: form-data", "multipart"},
		{"POST /half", `[object Object]`, "serialise"},
		{"POST /half", zipped.String(), "gzip"},
		{"POST /half", utf16Of(gt.Half("a"), binary.LittleEndian), "UTF-16"},
		{"POST /half", "\xff\xfe{\x00\x00\xd8}\x00", "UTF-8"},
		{"POST /half", "{\"topic\":\"t\",\"body\":\"caf\xe9\"}", "ISO-8859-1"},
		{"POST /half", `{"topic":"t","body":1,"key":8812}`, "key is a number"},
		{"POST /half", `{"topic":"t","body":1,"delay":30000}`, `"30s"`},
		{"POST /half", `{"topic":"t","body":1,"delay":"-0.2s"}`, "negative"},
		{"POST /half", `{"topic":"t","body":1,"headers":["a: b"]}`, "headers is an array"},
		{"POST /half", `{"topic":"t","bodyBase64":[1,2]}`, "base64"},
		{"PUT /tx/a", `decision=commit`, "form-encoded"},
		{"PUT /tx/a", `{"decision":0}`, "decision is a number"},
		{"PUT /producers/p", `{"defaulted":["checkUrl"]}`, "defaulted has"},
		{"PUT " + stockPath, `[]`, "PHP"},
		{"PUT " + stockPath, `{"maxAttempts":"5"}`, "maxAttempts is a string"},
		{"PUT " + stockPath, `{"maxAttempts":2.5}`, "maxAttempts is 2.5, which has a fraction"},
		{"PUT " + stockPath, `{"paused":"True"}`, "paused is a string"},
		{"PUT " + stockPath, `{"from":"2020-01-02T09:30:00"}`, "no time zone"},
	} {
		method, path, _ := strings.Cut(bad.route, " ")
		assert.Contains(t, gt.As[api.Problem](g.Do(method, path, bad.body).Expect(400)).Detail, bad.cause, "%q", bad.body)
	}
	wide := `{"topic":"t","body":"` + strings.Repeat("订", 1<<20) + `"}`
	g.Post("/half", utf16Of("\ufeff"+`{"messages":[`+wide+","+wide+","+wide+"]}", binary.LittleEndian)).Problem(413, api.CodeTooLarge)
	assert.Empty(t, g.Search(""))
}

func TestNanoIDsAndStackTracesGoAllTheWay(t *testing.T) {
	t.Parallel()
	g := startChecking(t)
	g.Producer("default", func(w http.ResponseWriter, call gt.Call) {
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"Decision":"Commit","TxId":%q}`, call.TxID)
	})
	g.Prepare("_V1StGXR8")
	g.AwaitState("_V1StGXR8", api.StateCommitted)

	trace := "x" + strings.Repeat("é", 1024)
	kept := trace[:api.MaxReasonBytes-1]
	g.Post(stockPath+"/nack", api.Nack{Receipts: gt.Receipts(g.Pull(stockPath, nil)...).Receipts, Reason: trace, Dead: true}).Expect(204)
	assert.Equal(t, kept, gt.List[api.DeadLetter](g, stockPath+"/dead")[0].Reason)
	assert.Equal(t, 1, gt.As[api.Redriven](g.Post(stockPath+"/redrive", `{"ids":["_V1StGXR8:0"]}`).Expect(200)).Redriven)

	g.Prepare("-Z5jdHi6B", `"checkAfter":"1h"`)
	g.Put("/tx/-Z5jdHi6B", api.Verdict{Decision: api.DecisionRollback, Reason: trace})
	assert.Equal(t, kept, g.Tx("-Z5jdHi6B").Reason)
}

func TestSmallBodiesOfUnknownLengthDoNotCrowdEachOtherOut(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	start := `{"topic":"orders","body":"` + strings.Repeat("x", 10<<10)
	var senders []net.Conn
	for range 16 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "POST /publish HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", g.Token, len(start), start)
		senders = append(senders, conn)
	}
	for _, size := range []int{10 << 10, 1 << 20} {
		request := g.Request("POST", "/publish", `{"topic":"orders","body":"`+strings.Repeat("x", size)+`"}`)
		request.ContentLength = -1
		g.Send(request).Expect(201)
	}
	for _, conn := range senders {
		fmt.Fprint(conn, "2\r\n\"}\r\n0\r\n\r\n")
		answer, err := io.ReadAll(conn)
		require.NoError(t, err)
		assert.Contains(t, string(answer), "201 Created")
	}
}

func TestAProducerSentBackGoesOnFollowingTheFlags(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	shown := gt.As[api.Producer](g.Put("/producers/shop", `{"checkAfter":"6s"}`))
	shown.CheckMax = 3
	saved := gt.As[api.Producer](g.Put("/producers/shop", shown))
	assert.Equal(t, 3, saved.CheckMax)
	assert.Equal(t, []string{"checkConcurrency", "checkInterval", "checkTimeout", "onExhausted"}, saved.Defaulted)
}
