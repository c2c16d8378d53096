//go:build !race

package faults_test

import (
	"flag"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

var million = flag.Bool("million", false, "also fill a producer with 1,000,000 undecided halves")

// stuffed repeats an item until the request is as large as one may be.
func stuffed(opening, item, closing string) string {
	return opening + list(item, (api.MaxRequestBytes-len(opening)-len(closing))/(len(item)+1)) + closing
}

// members are distinct names of an object, each with the same value.
func members(count int, value string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `,"%x":%s`, i, value)
	}
	return text.String()[1:]
}

func TestEveryLimitRefusesUnderTheMemoryCap(t *testing.T) {
	const half, group = `{"topic":"orders","body":1,`, "/topics/orders/groups/billing"
	headed := `{"headers":{` + members(api.MaxHeaders, `""`) + `}}`
	g := gatewaytest.Start(t)
	for _, limit := range []struct {
		name, request, body string
		status              int
	}{
		{"body", "POST /half", `{"topic":"orders","body":` + text(api.MaxBodyBytes+1) + `}`, 413},
		{"base64 body", "POST /half", `{"topic":"orders","bodyBase64":` + text(6<<20+2) + `}`, 413},
		{"request", "POST /half", strings.Repeat(" ", api.MaxRequestBytes+1), 413},
		{"request of unknown length", "POST /half", strings.Repeat(" ", 2*api.MaxRequestBytes), 413},
		{"key", "POST /half", half + `"key":` + text(7<<20) + `}`, 413},
		{"ordering key", "POST /half", half + `"orderingKey":` + text(7<<20) + `}`, 413},
		{"tag", "POST /half", half + `"tag":` + text(7<<20) + `}`, 413},
		{"size of headers", "POST /half", half + `"headers":{"a":` + text(7<<20) + `}}`, 413},
		{"count of headers", "POST /half", half + `"headers":{` + members(700_000, `""`) + `}}`, 400},
		{"messages", "POST /half", stuffed(`{"messages":[`, "{}", "]}"), 400},
		{"operations", "POST /batch", stuffed(`{"operations":[`, "{}", "]}"), 400},
		{"messages in operations", "POST /batch", stuffed(`{"operations":[`, `{"half":{"messages":[`+list("{}", 100)+`]}}`, "]}"), 400},
		{"headers in operations", "POST /batch", stuffed(`{"operations":[`, `{"half":{"messages":[`+list(headed, 7)+`]}}`, "]}"), 400},
		{"nesting", "POST /half", `{"topic":"orders","body":` + strings.Repeat("[", 2<<20-1) + strings.Repeat("]", 2<<20-1) + `}`, 400},
		{"elements of a body", "POST /half", stuffed(`{"topic":"orders","body":[`, "0", "]}"), 413},
		{"members of a body", "POST /half", `{"topic":"orders","body":{` + members(800_000, "0") + `}}`, 413},
		{"unknown fields", "POST /half", `{` + members(800_000, "0") + `}`, 400},
		{"name", "POST /half", `{"body":1,"topic":` + text(7<<20) + `}`, 400},
		{"receipts", "POST " + group + "/ack", stuffed(`{"receipts":[`, `""`, "]}"), 400},
		{"tags", "PUT " + group, stuffed(`{"tags":[`, `""`, "]}"), 400},
	} {
		t.Run(limit.name, func(t *testing.T) {
			defer capMemory(t, g)()
			method, path, _ := strings.Cut(limit.request, " ")
			send := func() (gatewaytest.Response, error) {
				request := g.Request(method, path, nil)
				request.Body, request.GetBody, request.ContentLength = io.NopCloser(strings.NewReader(limit.body)), nil, int64(len(limit.body))
				if strings.Contains(limit.name, "unknown length") {
					request.ContentLength = -1
				}
				return g.Try(request)
			}
			started := time.Now()
			alone, err := send()
			require.NoError(t, err)
			t.Logf("refused in %s", time.Since(started).Round(time.Millisecond))
			require.Equal(t, limit.status, alone.Status, "%.300s", alone.Body)
			require.Less(t, len(alone.Body), 2<<10, "a refusal does not quote the request back")

			var senders sync.WaitGroup
			for range 8 {
				senders.Go(func() {
					if answer, err := send(); err == nil { // a busy gateway may cut a refused body short
						assert.Contains(t, []int{limit.status, 429, 503}, answer.Status)
					}
				})
			}
			senders.Wait()
		})
	}
	require.Zero(t, gatewaytest.Get[api.Stats](g, "/stats").Halves)
}

func TestAMillionUndecidedHalvesFitUnderTheMemoryCap(t *testing.T) {
	if !*million {
		t.Skip("takes a minute: give -million")
	}
	g := gatewaytest.Start(t)
	check := capMemory(t, g)
	const half = `{"topic":"orders","key":"order-8812","body":{"sku":"A1","qty":2}}`
	first := gatewaytest.As[api.Transaction](g.Do("POST", "/half", half).Expect(201))
	c := newCrowd(t, g)
	c.flood(1, 1000, "/batch", `{"operations":[`+list(`{"half":`+half+`}`, 1000)+`]}`)
	c.running.Wait()
	g.Do("POST", "/half", half).Problem(429, api.CodeTooManyPending)
	check()

	g.Kill()
	g.Start()
	defer capMemory(t, g)()
	require.Equal(t, 1_000_000, gatewaytest.Get[api.Stats](g, "/stats").Pending)
	g.Do("POST", "/half", half).Problem(429, api.CodeTooManyPending)
	g.Do("PUT", "/tx/"+first.TxID, "commit").Expect(200)
	g.Do("POST", "/half", half).Expect(201)
}
