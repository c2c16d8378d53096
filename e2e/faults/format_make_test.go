package faults_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

var newFixtures = flag.String("make-fixtures", "", "write fixtures of the present format to this new directory")

const openHalf = `{"txId":"open","topic":"orders","key":"order-1","body":{"sku": "A1"}}`

// TestMakeFixtures is run once for each format:
//
//	go test ./e2e/faults -run MakeFixtures -make-fixtures testdata/format1
func TestMakeFixtures(t *testing.T) {
	if *newFixtures == "" {
		t.Skip("needs -make-fixtures")
	}
	require.NoError(t, os.Mkdir(*newFixtures, 0o755))
	g := gatewaytest.NewWithLogin(t, "--retention", century)
	g.Start()
	storeTransactions(t, g)
	storeConsumers(g)
	g.Restart() // so that the directory has both a table and, after the kill, a write-ahead log
	answers := append(storeAccess(g), describeAll(g)...)

	text, err := json.MarshalIndent(answers, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(*newFixtures, "answers.json"), append(text, '\n'), 0o644))
	mustTool(t, "backup", "--url", g.URL, "--token", adminToken, "--out", filepath.Join(*newFixtures, "halfway.backup"))
	g.Kill()
	file, err := os.Create(filepath.Join(*newFixtures, "data.zip"))
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(g.Data)), archive.Close(), file.Close()))
}

func storeTransactions(t *testing.T, g *gatewaytest.Gateway) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(down.Close)
	g.Do("PUT", "/producers/shop", api.ProducerSettings{CheckURL: down.URL, CheckAfter: new("1ms"), CheckMax: new(2)}).Expect(200)
	g.Do("POST", "/half", `{"txId":"parked","producer":"shop","topic":"orders","body":"parked"}`).Expect(201)
	gatewaytest.Await(g, "/tx/parked", func(tx api.Transaction) bool { return tx.State == api.StateParked })
	// A producer has a check URL or undecided halves, never both: opening the fixtures calls nobody.
	g.Do("PUT", "/producers/shop", `{"checkMax":2}`).Expect(200)
	g.Do("PUT", "/producers/idle", `{"checkUrl":"https://shop.example/check","checkAfter":"7s","checkInterval":"2m",
		"checkTimeout":"3s","checkConcurrency":4,"onExhausted":"rollback"}`).Expect(200)

	g.Do("POST", "/half", openHalf).Expect(201)
	for _, id := range []string{"rolled-back", "conflicting"} {
		g.Do("POST", "/half", api.Half{TxID: &id, Topic: "orders", Body: []byte("1")}).Expect(201)
		g.Do("PUT", "/tx/"+id, `{"decision":"rollback","reason":"out of stock"}`).Expect(200)
	}
	g.Do("PUT", "/tx/conflicting", "commit").Expect(409)
	g.Do("POST", "/publish", `{"txId":"delayed","topic":"reminders","body":"remind","delay":"720h"}`).Expect(201)
	g.Do("POST", "/publish", `{"txId":"several","messages":[
		{"topic":"scans","bodyBase64":"AP8Q","tag":"raw","headers":{"traceparent":"00-1-2-01"}},
		{"topic":"scans","key":"größe-注文","orderingKey":"customer-7","body":"`+strings.Repeat("large ", 1000)+`"}]}`).Expect(201)
}

func storeConsumers(g *gatewaytest.Gateway) {
	g.Do("PUT", "/topics/orders/groups/billing", `{"ackTimeout":"90s","retryDelays":["720h"],"maxAttempts":5}`).Expect(200)
	g.Do("PUT", "/topics/scans/groups/archive", `{"from":"latest","tags":["raw"],"paused":true}`).Expect(200)
	publish(g, "acked", "dead", "retrying", "unsettled")
	member, _ := g.Subscribe("topic=orders&group=billing")
	held := member.Receive(4)
	member.Ack(held[0])
	member.Settle(api.ConsumerFrame{Type: api.FrameNack, Dead: true, Reason: "no such customer"}, held[1])
	member.Settle(api.ConsumerFrame{Type: api.FrameNack, Reason: "the bank is away"}, held[2])

	// A dead letter that its topic's limit has left behind the log.
	g.Do("POST", "/publish", `{"txId":"stray","topic":"trimmed","body":"stray"}`).Expect(201)
	g.Do("POST", "/publish", `{"txId":"removed","topic":"trimmed","body":"removed"}`).Expect(201)
	member, _ = g.Subscribe("topic=trimmed&group=billing")
	held = member.Receive(2)
	member.Settle(api.ConsumerFrame{Type: api.FrameNack, Dead: true}, held[0])
	member.Ack(held[1])
	g.Do("PUT", "/topics/trimmed", `{"maxBytes":1,"retention":"24h"}`).Expect(200)
	gatewaytest.Await(g, "/topics/trimmed", func(topic api.Topic) bool { return topic.Messages == 0 })
}

func storeAccess(g *gatewaytest.Gateway) []answer {
	defer func() { g.Token = adminToken }()
	g.Do("POST", "/tickets", `{"topic":"orders","key":"k"}`).Expect(201)
	shop := gatewaytest.As[api.Token](g.Do("POST", "/tokens", `{"name":"shop","producer":"shop","publish":["orders*"],"consume":["orders/billing"]}`).Expect(201))
	payments := gatewaytest.As[api.Namespace](g.Do("PUT", "/namespaces/payments", nil))
	g.Token = shop.Token
	answers := describe(g, "/tx/parked")
	g.Token = payments.Token
	g.Do("POST", "/publish", `{"txId":"open","topic":"refunds","body":"of another namespace"}`).Expect(201)
	return append(answers, describe(g, "/tx/open", "/topics")...)
}

func describeAll(g *gatewaytest.Gateway) []answer {
	paths := []string{
		"/producers", "/tokens", "/topics/orders", "/topics/scans", "/topics/trimmed", "/topics/orders/messages",
		"/topics/orders/groups", "/topics/scans/groups", "/topics/orders/groups/billing/dead", "/topics/trimmed/groups/billing/dead",
		"/tx?key=order-1", "/tx?conflict=true", "/tx?state=parked", "/tx?state=rolled_back", "/tx?producer=shop", "/tx?topic=scans",
	}
	for _, id := range strings.Fields("open parked rolled-back conflicting several acked dead retrying unsettled stray removed") {
		paths = append(paths, "/tx/"+id)
	}
	return describe(g, paths...)
}

func describe(g *gatewaytest.Gateway, paths ...string) (answers []answer) {
	for _, path := range paths {
		answers = append(answers, answer{path, g.Token, timeless(gatewaytest.Get[any](g, path))})
	}
	return answers
}

// timeless drops the fields that change with the clock or with a restore.
func timeless(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name := range value {
			if timeless(value[name]); slices.Contains([]string{"epoch", "overdue", "nextCheckAt", "retryAt", "retrying"}, name) {
				delete(value, name)
			}
		}
	case []any:
		for _, item := range value {
			timeless(item)
		}
	}
	return value
}
