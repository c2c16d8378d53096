package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestDiscardTakesOnlyWhatItsDryRunCounted(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Post("/batch", `{"operations":[{"publish":{"txId":"a","topic":"orders","body":1}},{"publish":{"txId":"b","topic":"orders","body":1}}]}`).Expect(200)
	pulled := gt.As[api.Pulled](g.Post(stockPath+"/pull", `{}`).Expect(200)).Messages
	require.Len(t, pulled, 2)
	bury := func(i int) {
		g.Post(stockPath+"/nack", api.Nack{Receipts: []string{pulled[i].Receipt}, Dead: true}).Expect(204)
	}
	discard := func(body any) api.Discarded {
		return gt.As[api.Discarded](g.Post(stockPath+"/discard", body).Expect(200))
	}

	bury(1)
	counted := gt.As[api.Discarded](g.Post(stockPath+"/discard?dryRun=true", "{}").Expect(200))
	assert.Equal(t, 1, counted.Discarded)
	bury(0) // earlier in the log, but dead later
	assert.Equal(t, api.Discarded{Discarded: 1, Remaining: 1, DeadBefore: counted.DeadBefore},
		discard(api.Discard{DeadBefore: new(counted.DeadBefore.Format(time.RFC3339Nano))}))
	assert.Zero(t, discard(`{"ids":["b:0"]}`).Discarded)
	assert.Equal(t, 1, discard(`{"ids":["a:0"]}`).Discarded)
	g.Post(stockPath+"/discard", `{"deadBefore":"soon"}`).Problem(400, api.CodeInvalidRequest)
}

func TestProducersResultsBelongToItsPresentURL(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path[1:]) }))
	defer endpoint.Close()
	g.Post("/producers/default/test", nil).Problem(400, api.CodeInvalidRequest)
	for _, answer := range []string{"commit", "rollback", "nonsense", "unknown"} {
		saved := gt.As[api.Producer](g.Do("PUT", "/producers/shop", api.ProducerSettings{CheckURL: endpoint.URL + "/" + answer}).Expect(200))
		assert.Empty(t, saved.RecentChecks)
		result := gt.As[api.CheckResult](g.Post("/producers/shop/test", nil).Expect(200))
		producer := gt.As[api.Producer](g.Do("GET", "/producers/shop", nil).Expect(200))
		assert.Equal(t, []api.CheckResult{result}, producer.RecentChecks)
		assert.Equal(t, answer == "commit" || answer == "nonsense", producer.Failing, answer)
	}
}

func TestRepeatedRequestLeavesOneToken(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	grant := api.Grant{Name: "on call", Viewer: true, RequestID: "once"}
	lost := gt.As[api.Token](g.Post("/tokens", grant).Expect(201))
	g.Restart()
	kept := gt.As[api.Token](g.Post("/tokens", grant).Expect(201))
	assert.Len(t, gt.As[api.TokenList](g.Do("GET", "/tokens", nil).Expect(200)).Items, 1)
	g.Holding(lost.Token).Do("GET", "/stats", nil).Expect(401)
	g.Holding(kept.Token).Do("GET", "/stats", nil).Expect(200)
}

func TestOperatorIsToldWhenNothingWasLeftToDo(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Prepare("a")
	for _, step := range [][3]string{{"PUT", "/tx/a", `{"decision":"rollback","operator":true}`}, {"POST", "/tx/a/repair", `{"overturn":true}`}} {
		for _, repeated := range []bool{false, true} {
			assert.Equal(t, repeated, gt.As[api.Transaction](g.Do(step[0], step[1], step[2]).Expect(200)).Unchanged, step[1])
		}
	}
	g.Decide("a", api.DecisionRollback).Expect(409)
	g.Delete("/tx/a/conflict?strict=true")
	g.Do("DELETE", "/tx/a/conflict?strict=true", nil).Problem(409, api.CodeNoConflict)
	g.Delete("/tx/a/conflict")
}
