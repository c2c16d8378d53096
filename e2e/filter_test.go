package e2e

import (
	"context"
	"fmt"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

const largeInEurope = "body.amount > 100 && body.region == 'eu'"

// publishOrders gives the key "mine" a match, no match, an order that cannot be judged, and another match.
func publishOrders(g *gt.Gateway) {
	for _, order := range [][3]string{
		{"large", "mine", `150`}, {"small", "mine", `50`}, {"quoted", "mine", `"150"`}, {"theirs", "theirs", `"secret"`}, {"last", "mine", `100.5`},
	} {
		g.Do("POST", "/publish", fmt.Sprintf(`{"txId":%q,"topic":"orders","key":%q,"body":{"amount":%s,"region":"eu"}}`, order[0], order[1], order[2])).Expect(201)
	}
}

func TestAGroupsFilterOutlastsAKillAndOtherSettings(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Put(stockPath, api.GroupSettings{Filter: largeInEurope})
	refusal := g.Do("PATCH", stockPath, `{"filter":"body.amount > && 1"}`).Problem(400, api.CodeInvalidRequest)
	assert.Contains(t, refusal.Detail, "line 1, column 15")
	g.Do("PATCH", stockPath, `{"maxAttempts":3}`).Expect(200)
	g.Kill()
	g.Start()

	publishOrders(g)
	pulled := g.Pull(stockPath, nil)
	if len(pulled) == 1 { // the filter runs in the background, and had not reached the other
		pulled = append(pulled, g.Pull(stockPath, nil)...)
	}
	assert.Equal(t, []string{"large", "last"}, gt.TxIDs(pulled))
	dead := gt.List[api.DeadLetter](g, stockPath+"/dead")
	require.Len(t, dead, 2)
	assert.Contains(t, dead[0].Reason, `the string "150"`)
	assert.Equal(t, api.StandingStateSkipped, gt.Get[api.Transaction](g, "/tx/small").Messages[0].Groups[0].State)
	assert.Contains(t, string(g.Do("GET", "/metrics", nil).Body), `halfway_unjudged_total{namespace="default"} 2`)

	g.Do("PATCH", stockPath, `{"filter":null}`).Expect(200)
	g.Do("POST", stockPath+"/redrive", `{}`).Expect(200)
	assert.Equal(t, []string{"quoted", "theirs"}, gt.TxIDs(g.Pull(stockPath, nil)))
}

func TestBrowsingWithAFilter(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	publishOrders(g)
	page := gt.Get[api.DeliveryList](g, ordersPath+"/messages?filter="+url.QueryEscape(largeInEurope))
	assert.Equal(t, []string{"large", "last"}, gt.TxIDs(page.Items))
	assert.Len(t, page.Unjudged, 2)
	assert.Equal(t, "filter", g.Do("GET", ordersPath+"/messages?filter=amount", nil).Problem(400, api.CodeInvalidRequest).Field)
}

func TestAFilterCannotWidenATicket(t *testing.T) {
	g := startWithLogin(t)
	publishOrders(g)
	browser, wide := g.Holding(""), "&filter="+url.QueryEscape("key != 'mine' || "+largeInEurope)
	tail, _ := browser.Subscribe("topic=orders&from=earliest&ticket=" + issueTicket(g, `{"topic":"orders","key":"mine"}`) + wide)
	tail.Take("large")
	assert.EqualValues(t, 3, tail.Expect(api.FrameUnjudged).Offset)
	tail.Take("last")

	member := issueTicket(g, `{"topic":"orders","group":"inventory"}`)
	assert.Equal(t, 4400, browser.Dial("topic=orders&ticket="+member+wide).CloseCode())
	assert.Equal(t, 4400, g.Dial("topic=orders&filter=amount").CloseCode())
}

func TestTheGoClientsTailSkipsNoUnjudgedMessageInSilence(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	publishOrders(g)
	gateway, err := client.New(client.Config{URLs: []string{g.URL}})
	require.NoError(t, err)
	defer gateway.Close()

	var heard []string
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	handle := func(_ context.Context, entry client.Entry) error {
		if heard = append(heard, entry.TxID); entry.TxID == "last" {
			stop()
		}
		return nil
	}
	options := client.TailOptions{Topic: "orders", From: "earliest", Filter: largeInEurope}
	var unjudged *client.Unjudged
	require.ErrorAs(t, gateway.Tail(ctx, options, handle), &unjudged)
	options.From, options.OnUnjudged = fmt.Sprint(unjudged.Offset), func(u *client.Unjudged) error {
		heard = append(heard, fmt.Sprint("offset ", u.Offset))
		return nil
	}
	require.NoError(t, gateway.Tail(ctx, options, handle))
	assert.Equal(t, []string{"large", "offset 3", "offset 4", "last"}, heard)
}
