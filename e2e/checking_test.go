package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// startChecking runs a gateway that asks at once, and whose calls outlast a busy machine.
func startChecking(t *testing.T, flags ...string) *gt.Gateway {
	t.Helper()
	return gt.Start(t, append([]string{"--check-after=10ms", "--check-timeout=10m"}, flags...)...)
}

// heldUntil is an answer that waits for release.
func heldUntil(release <-chan struct{}, decision api.Decision) gt.Answer {
	return func(w http.ResponseWriter, call gt.Call) {
		select {
		case <-release:
			gt.Says(decision)(w, call)
		case <-call.Request.Context().Done():
		}
	}
}

func TestAProducerThatDiesAfterItsHalfIsAskedAndTheAnswerDecides(t *testing.T) {
	t.Parallel()
	g := startChecking(t)
	shop := g.Producer("shop", func(w http.ResponseWriter, call gt.Call) {
		fmt.Fprintf(w, `{"decision":%q,"txId":%q,"reason":"looked it up","rows":1}`, call.Messages[0].Key, call.TxID)
	})
	member, _ := g.Subscribe(stockQuery)
	assert.Empty(t, g.Prepare("lost", `"producer":"shop","key":"rollback"`).Warning)
	assert.Equal(t, api.DecidedByCheck, g.AwaitState("lost", api.StateRolledBack).DecidedBy)
	half := g.Prepare("saved", `"producer":"shop","key":"Commit","tag":"paid","headers":{"h":"1"}`)
	member.Take("saved")

	tx := g.Tx("saved")
	assert.Equal(t, api.DecidedByCheck, tx.DecidedBy)
	assert.Equal(t, "looked it up", tx.Reason)
	assert.Equal(t, 1, tx.Checks)
	assert.Zero(t, tx.NextCheckAt)
	calls := shop.Calls() // the endpoint has verified each signature
	require.Len(t, calls, 2)
	assert.Equal(t, api.CheckRequest{TxID: "saved", Producer: "shop", Attempt: 1, CreatedAt: half.CreatedAt, Messages: []api.CheckMessage{{
		ID: "saved:0", TxID: "saved", Topic: "orders", Key: "Commit", Tag: "paid", Headers: api.Headers{"h": "1"}, Body: []byte(`{"sku":"A1"}`),
	}}}, calls[1].CheckRequest)
	assert.NotEqual(t, calls[0].Request.Header.Get("webhook-id"), calls[1].Request.Header.Get("webhook-id"))
}

func TestACommitThatRacesItsCheckMakesOneLogEntry(t *testing.T) {
	t.Parallel()
	g := startChecking(t)
	ids := gt.Names("tx", 1000)
	var commits sync.WaitGroup
	commits.Add(len(ids))
	jitter := func() { time.Sleep(rand.N(3 * time.Millisecond)) }
	g.Producer("default", func(w http.ResponseWriter, call gt.Call) {
		committed := make(chan struct{})
		go func() {
			defer commits.Done()
			defer close(committed)
			jitter()
			response, err := g.Try(g.Request("PUT", "/tx/"+call.TxID, "commit"))
			assert.NoError(t, err)
			assert.Equal(t, 200, response.Status)
		}()
		if jitter(); rand.N(2) == 0 {
			<-committed
		}
		gt.Says("commit")(w, call)
	})
	g.PrepareAll(ids)
	gt.Await(g, "/stats", func(stats api.Stats) bool { return stats.Checks == 1000 })
	commits.Wait()
	assert.ElementsMatch(t, ids, gt.TxIDs(g.Browse("orders")))
	assert.Empty(t, g.Search("conflict=true"))
}

func TestACommitAfterACheckRolledBackIsAConflictThatRepairDeliversOnce(t *testing.T) {
	t.Parallel()
	g := startChecking(t)
	g.Producer("default", gt.Says("rollback"))
	member, _ := g.Subscribe(stockQuery)
	g.Prepare("a")
	g.AwaitState("a", api.StateRolledBack)
	problem := g.Decide("a", "commit").Problem(409, api.CodeAlreadyDecided)
	assert.Equal(t, api.StateRolledBack, problem.State)
	assert.Equal(t, api.DecidedByCheck, problem.DecidedBy)
	assert.Equal(t, []string{"a"}, g.Search("conflict=true"))
	g.Publish("before")
	member.Take("before")

	g.Post("/tx/a/repair", nil).Expect(200)
	g.Post("/tx/a/repair", nil).Expect(200)
	g.Publish("after")
	member.Take("a", "after")
	assert.Empty(t, g.Search("conflict=true"))
}

func TestALateCheckAnswerThatDisagreesIsAConflict(t *testing.T) {
	t.Parallel()
	g := startChecking(t)
	release := make(chan struct{})
	endpoint := g.Producer("default", heldUntil(release, "commit"))
	g.Prepare("a")
	endpoint.AwaitCalls(1)
	g.Rollback("a")
	close(release)
	tx := gt.Await(g, "/tx/a", func(tx api.Transaction) bool { return tx.Conflict })
	assert.Equal(t, api.StateRolledBack, tx.State)
	assert.Equal(t, api.DecidedByCheck, gt.Events(tx, api.EventTypeConflict)[0].By)
}

func TestAfterAKillOnlyOpenHalvesAreCheckedWithTheirCountsIntact(t *testing.T) {
	t.Parallel()
	g := startChecking(t)
	endpoint := g.Producer("default", func(w http.ResponseWriter, call gt.Call) {
		if call.Attempt > 1 {
			gt.Hangs(w, call)
		}
		gt.Says("unknown")(w, call)
	}, `"checkConcurrency":300`)
	committed, undone, open := gt.Names("committed", 100), gt.Names("undone", 100), gt.Names("open", 100)
	for _, ids := range [][]string{committed, undone, open} {
		g.PrepareAll(ids)
	}
	before := len(endpoint.AwaitCalls(600)) // one answered for each, and one that hangs
	for i := range 100 {
		g.Commit(committed[i])
		g.Rollback(undone[i])
	}
	g.Kill()
	endpoint.Answer(gt.Says("commit"))
	g.Start()

	gt.Await(g, "/producers/default", func(p api.Producer) bool { return p.Pending == 0 })
	var asked []string
	for _, call := range endpoint.Calls()[before:] {
		asked = append(asked, call.TxID)
		assert.Equal(t, 2, call.Attempt)
	}
	assert.ElementsMatch(t, open, asked)
	assert.Equal(t, 2, g.Tx(open[0]).Checks)
	assert.ElementsMatch(t, undone, g.Search("state=rolled_back"))
	assert.ElementsMatch(t, append(committed, open...), gt.TxIDs(g.Browse("orders")))
}

func TestALongCheckAfterSpendsNoBudget(t *testing.T) {
	t.Parallel()
	g := startChecking(t, "--check-max=3", "--check-interval=50ms")
	endpoint := g.Producer("default", gt.Says("unknown"))
	half := g.Prepare("a", `"checkAfter":"1s"`)
	tx := g.AwaitState("a", api.StateParked)
	assert.Equal(t, 3, tx.Checks)
	assert.Len(t, gt.Events(tx, api.EventTypeCheck), 3)
	assert.Zero(t, tx.NextCheckAt)
	for i, call := range endpoint.Calls()[:3] {
		assert.Equal(t, i+1, call.Attempt)
		assert.GreaterOrEqual(t, call.At.Sub(half.CreatedAt), time.Second)
	}
	endpoint.AwaitCalls(5)
	tx = g.Tx("a")
	assert.NotEmpty(t, gt.Events(tx, api.EventTypeProbe))
	assert.Equal(t, 3, tx.Checks, "probes do not count")
	assert.Equal(t, api.StateParked, tx.State)
}

func TestGapsBetweenChecksDoubleUpToTheInterval(t *testing.T) {
	t.Parallel()
	g := startChecking(t)
	g.Producer("default", gt.Says("unknown"), `"checkAfter":"6h","checkInterval":"60h"`)
	half := g.Prepare("a")
	assert.WithinDuration(t, half.CreatedAt.Add(6*time.Hour), g.Tx("a").NextCheckAt, time.Minute)
	for i, hours := range []time.Duration{12, 24, 48, 60, 60} {
		g.Post("/tx/a/recheck", nil).Expect(200)
		tx := g.AwaitChecks("a", i+1)
		assert.WithinDuration(t, gt.Events(tx, api.EventTypeCheck)[i].At.Add(hours*time.Hour), tx.NextCheckAt, time.Minute)
	}

	before := g.Tx("a")
	g.Decide("a", "unknown").Expect(200)
	g.Restart()
	after := g.Tx("a")
	assert.Equal(t, before.Checks, after.Checks)
	assert.WithinDuration(t, before.NextCheckAt, after.NextCheckAt, 10*time.Millisecond, "neither an unknown nor a restart moves the schedule")
}

func TestParkedHalvesHealWhenTheProducerComesBack(t *testing.T) {
	t.Parallel()
	g := startChecking(t, "--check-max=2", "--check-interval=100ms")
	endpoint := g.Producer("default", func(http.ResponseWriter, gt.Call) { panic(http.ErrAbortHandler) })
	ids := gt.Names("tx", 20)
	g.PrepareAll(ids)
	assert.True(t, gt.Await(g, "/producers/default", func(p api.Producer) bool { return p.Parked == len(ids) }).Failing)
	g.Restart()
	assert.ElementsMatch(t, ids, g.Search("state=parked&overdue=true"))
	member, _ := g.Subscribe(stockQuery)
	g.Publish("before")
	member.Take("before")

	endpoint.Answer(gt.Says("commit"))
	assert.ElementsMatch(t, ids, gt.TxIDs(member.Receive(len(ids))))
	g.Publish("after")
	member.Take("after")
	assert.False(t, gt.Get[api.Producer](g, "/producers/default").Failing)
}

func TestProbesTakeTurnsAndGoStraightOnWhileTheyBringDecisions(t *testing.T) {
	t.Parallel()
	g := startChecking(t, "--check-max=1", "--check-interval=300ms")
	endpoint := g.Producer("default", gt.Says("unknown"))
	g.PrepareAll(gt.Names("tx", 3))
	gt.Await(g, "/producers/default", func(p api.Producer) bool { return p.Parked == 3 })
	before := len(endpoint.Calls())
	probes := endpoint.AwaitCalls(before + 3)[before:]
	assert.ElementsMatch(t, gt.Names("tx", 3), []string{probes[0].TxID, probes[1].TxID, probes[2].TxID})
	assert.GreaterOrEqual(t, probes[2].At.Sub(probes[0].At), 600*time.Millisecond)

	// With an interval of an hour from here on, the other two can only follow at once.
	release := make(chan struct{})
	held := make(chan struct{}, 3)
	endpoint.Answer(func(w http.ResponseWriter, call gt.Call) {
		held <- struct{}{}
		heldUntil(release, "rollback")(w, call)
	})
	<-held
	g.Put("/producers/default", api.ProducerSettings{CheckURL: endpoint.URL, CheckInterval: new("1h")})
	close(release)
	gt.Await(g, "/producers/default", func(p api.Producer) bool { return p.Parked == 0 })
	assert.Len(t, g.Search("state=rolled_back"), 3)
}

func TestAParkedHalfTakesADecisionOrAFreshBudget(t *testing.T) {
	t.Parallel()
	g := startChecking(t, "--check-max=2", "--check-interval=1h")
	g.Producer("default", gt.Says("unknown"))
	g.PrepareAll([]string{"committed", "undone", "one", "all"})
	gt.Await(g, "/producers/default", func(p api.Producer) bool { return p.Parked == 4 })
	assert.Equal(t, api.StateCommitted, g.Commit("committed").State)
	assert.Equal(t, api.StateRolledBack, g.Rollback("undone").State)
	assert.Equal(t, api.StateParked, gt.As[api.Transaction](g.Decide("one", "unknown").Expect(200)).State)
	g.Post("/tx/committed/recheck", nil).Problem(409, api.CodeAlreadyDecided)

	assert.Equal(t, api.StatePending, gt.As[api.Transaction](g.Post("/tx/one/recheck", nil).Expect(200)).State)
	assert.Equal(t, 4, g.AwaitState("one", api.StateParked).Checks)
	assert.Equal(t, 2, g.Tx("all").Checks)
	assert.Equal(t, api.Rechecked{Rechecked: 2}, gt.As[api.Rechecked](g.Post("/producers/default/recheck", nil).Expect(200)))
	assert.Equal(t, 6, g.AwaitState("one", api.StateParked).Checks)
	assert.Equal(t, 4, g.AwaitState("all", api.StateParked).Checks)
}

func TestOnExhaustedRollbackIsFinalAndAProducerOverridesIt(t *testing.T) {
	t.Parallel()
	g := startChecking(t, "--check-max=2", "--on-exhausted=rollback")
	g.Producer("default", gt.Says("unknown"))
	g.Producer("careful", gt.Says("unknown"), `"onExhausted":"Park"`)
	g.Prepare("a")
	g.Prepare("b", `"producer":"careful"`)
	assert.Equal(t, 2, g.AwaitState("a", api.StateRolledBack).Checks)
	assert.Equal(t, api.DecidedByExhausted, g.Decide("a", "commit").Problem(409, api.CodeAlreadyDecided).DecidedBy)
	g.AwaitState("b", api.StateParked)
}

func TestOnlyA2xxWithADecisionIsAnAnswer(t *testing.T) {
	t.Parallel()
	g := startChecking(t, "--check-max=1")
	const commit = `{"decision":"commit"}`
	replies := map[string]struct {
		status       int
		body, reason string
	}{
		"trace":    {200, "java.lang.NullPointerException: commit\n\tat Shop.check(Shop.java:41)", "NullPointerException"},
		"nothing":  {200, "", "empty"},
		"object":   {200, "{}", "{}"},
		"other":    {200, `{"decision":"commit","txId":"someone-else"}`, "someone-else"},
		"bad":      {400, commit, "400"},
		"blank":    {204, "", "204"},
		"redirect": {302, commit, "redirect"},
		"missing":  {404, `{"decision":"rollback"}`, "404"},
		"broken":   {500, commit, "500"},
	}
	endpoint := g.Producer("default", func(w http.ResponseWriter, call gt.Call) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(replies[call.TxID].status)
		_, _ = io.WriteString(w, replies[call.TxID].body)
	})
	for id, reply := range replies {
		g.Prepare(id)
		check := gt.Events(g.AwaitState(id, api.StateParked), api.EventTypeCheck)[0]
		assert.Equal(t, reply.status, check.Status, id)
		assert.Contains(t, check.Error, reply.reason, id)
		assert.Empty(t, check.Decision, id)
	}
	for _, call := range endpoint.Calls() {
		assert.Equal(t, "/check", call.Request.URL.Path)
	}

	g.Producer("slow", gt.Hangs, `"checkTimeout":"50ms"`)
	g.Prepare("slow", `"producer":"slow"`)
	assert.Contains(t, gt.Events(g.AwaitState("slow", api.StateParked), api.EventTypeCheck)[0].Error, "timeout")
}

func TestATransactionHasOneCheckAtATimeAndNoneAfterItsDecision(t *testing.T) {
	t.Parallel()
	g := startChecking(t, "--check-interval=10ms")
	release := make(chan struct{})
	endpoint := g.Producer("default", heldUntil(release, "unknown"), `"checkConcurrency":2,"checkMax":1000`)
	g.Prepare("a")
	endpoint.AwaitCalls(1)
	g.Post("/tx/a/recheck", nil).Expect(200)
	g.Post("/producers/default/recheck", nil).Expect(200)
	g.Prepare("b")
	assert.Equal(t, "b", endpoint.AwaitCalls(2)[1].TxID)
	g.Prepare("queued") // both lanes are taken
	g.Commit("a")
	g.Rollback("queued")
	close(release)
	g.AwaitChecks("b", 5)
	assert.Len(t, endpoint.CallsAbout("a"), 1)
	assert.Empty(t, endpoint.CallsAbout("queued"))
}

func TestWithNoCheckURLHalvesWaitUntilOneIsRegistered(t *testing.T) {
	t.Parallel()
	g := startChecking(t, "--check-max=1", "--on-exhausted=rollback")
	assert.Equal(t, api.WarningNoCheckURL, g.Prepare("a").Warning)
	g.Prepare("young", `"checkAfter":"1h"`)
	tx := gt.Await(g, "/tx/a", func(tx api.Transaction) bool { return tx.Overdue })
	assert.Equal(t, api.StatePending, tx.State)
	assert.Zero(t, tx.Checks)
	assert.Equal(t, []string{"a"}, g.Search("overdue=true"))
	assert.Empty(t, g.Publish("decided").Warning)

	g.Producer("default", gt.Says("commit"))
	g.AwaitState("a", api.StateCommitted)
}

func TestCorrectingTheCheckURLRescuesOldHalves(t *testing.T) {
	t.Parallel()
	g := startChecking(t, "--check-interval=20ms")
	g.Producer("default", func(w http.ResponseWriter, call gt.Call) { http.NotFound(w, call.Request) })
	g.Prepare("a")
	g.AwaitChecks("a", 1)
	g.Producer("default", gt.Says("commit"))
	g.AwaitState("a", api.StateCommitted)
}

func TestTheSecretIsShownOnlyToAPutAndSurvivesLaterOnes(t *testing.T) {
	t.Parallel()
	g := startChecking(t)
	secretOf := func(name, body string) string { return gt.As[api.Producer](g.Put("/producers/"+name, body)).Secret }
	generated := secretOf("shop", `{}`)
	assert.True(t, strings.HasPrefix(generated, "whsec_"))
	assert.NotEqual(t, generated, secretOf("other", `{}`))
	g.Restart()
	assert.Equal(t, generated, secretOf("shop", `{"checkMax":3}`))

	own := "whsec_" + strings.Repeat("abcd", 8)
	g.Producer("shop", gt.Says("commit"), `"secret":"`+own+`"`)
	assert.Equal(t, own, secretOf("shop", string(g.Do("GET", "/producers/shop", nil).Body)))
	g.Prepare("a", `"producer":"shop"`)
	g.AwaitState("a", api.StateCommitted)
	for _, path := range []string{"/producers", "/producers/shop", "/tx/a"} {
		assert.NotContains(t, string(g.Do("GET", path, nil).Expect(200).Body), "whsec_")
	}
	assert.NotContains(t, g.Log(), "whsec_")
}

func TestAProducerIsDeletedOnlyWithNoUndecidedHalf(t *testing.T) {
	t.Parallel()
	g := gt.Start(t)
	g.Put("/producers/shop", `{}`)
	g.Prepare("a", `"producer":"shop"`)
	g.Do("DELETE", "/producers/shop", nil).Problem(409, api.CodeProducerInUse)
	g.Do("DELETE", "/producers/default", nil).Problem(409, api.CodeProducerInUse)
	g.Commit("a")
	g.Delete("/producers/shop")
	g.Restart()
	g.Post("/half", gt.Half("b", `"producer":"shop"`)).Problem(400, api.CodeUnknownProducer)
	assert.Equal(t, "shop", g.Commit("a").Producer)
}

func TestTheDialledAddressIsJudgedAndARefusalSpendsNoBudget(t *testing.T) {
	t.Parallel()
	g := startChecking(t, "--check-max=1", "--check-interval=20ms")
	g.Do("PUT", "/producers/default", api.ProducerSettings{CheckURL: g.URL + "/publish"}).Problem(400, api.CodeTargetRefused)
	endpoint := g.Producer("default", gt.Says("commit"))

	g.Args = append(g.Args, "--allow-target=127.0.0.2/32")
	g.Restart()
	g.Do("PUT", "/producers/default", api.ProducerSettings{CheckURL: endpoint.URL}).Problem(400, api.CodeTargetRefused)
	g.Prepare("a")
	tx := gt.Await(g, "/tx/a", func(tx api.Transaction) bool { return len(gt.Events(tx, api.EventTypeCheck)) >= 2 })
	assert.Contains(t, gt.Events(tx, api.EventTypeCheck)[0].Error, "--allow-target")
	assert.Equal(t, api.StatePending, tx.State)
	assert.Zero(t, tx.Checks)
	assert.Empty(t, endpoint.Calls())

	g.Args = append(g.Args, "--allow-target=127.0.0.1/32")
	g.Restart()
	g.AwaitState("a", api.StateCommitted)
}
