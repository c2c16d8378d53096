package e2e

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestPushesStopWhenTheirNamespaceIsDeleted(t *testing.T) {
	t.Parallel()
	g := gatewaytest.NewWithLogin(t)
	g.Start()
	newTenant := func() *gatewaytest.Gateway {
		return g.Holding(gatewaytest.As[api.Namespace](g.Put("/namespaces/shop", nil)).Token)
	}
	// The old tenant's endpoint answers no call, so one is under way and the other messages wait for it.
	calls, cutOff := make(chan struct{}, 10), make(chan struct{}, 10)
	url := serveEndpoint(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		calls <- struct{}{}
		<-r.Context().Done()
		cutOff <- struct{}{}
	})
	await := func(event <-chan struct{}, what string) {
		select {
		case <-event:
		case <-gatewaytest.Patiently(t).Done():
			require.FailNow(t, what)
		}
	}
	old := newTenant()
	old.Put(pushedGroup, fmt.Sprintf(`{"push":{"url":%q,"concurrency":1,"timeout":"5m"}}`, url))
	old.PublishAll(gatewaytest.Names("old", 5))
	await(calls, "no push came")

	g.Delete("/namespaces/shop")
	await(cutOff, "the push that was under way was left open")

	// The next tenant has the same topic and group. Its pushes show that any of the old ones had time to come.
	fresh := newTenant()
	fresh.Put(pushedGroup, fmt.Sprintf(`{"push":{"url":%q}}`, serveEndpoint(t, func(http.ResponseWriter, *http.Request) {})))
	for _, id := range []string{"before-a-restart", "after-it"} {
		fresh.Publish(id)
		gatewaytest.Await(fresh, pushedGroup, func(group api.Group) bool { return group.Lag == 0 })
		require.Empty(t, calls)
		if id == "before-a-restart" {
			g.Restart()
			fresh = g.Holding(fresh.Token)
		}
	}
}
