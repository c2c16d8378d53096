package probe

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

var secret = webhook.NewSecret()

func targetOf(t *testing.T, handler http.Handler) Target {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Target{URL: server.URL, Secret: secret, Timeout: time.Minute, Producer: "orders", Topic: "orders", Body: json.RawMessage(`{}`), Committed: "paid"}
}

// verifying says commit for "paid", and for other ids first one thing and then another.
func verifying(t *testing.T, first, later api.Decision) http.Handler {
	handler, err := client.CheckHandler(secret, func(_ context.Context, check api.CheckRequest) (api.Decision, error) {
		switch {
		case check.TxID == "paid":
			return api.DecisionCommit, nil
		case check.Attempt == 1:
			return first, nil
		}
		return later, nil
	})
	require.NoError(t, err)
	return handler
}

func replying(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func faults(t *testing.T, report Report) map[string]Result {
	results := map[string]Result{}
	for _, finding := range report.Findings {
		if finding.Result != Passed {
			results[finding.Test] = finding.Result
			assert.NotEmpty(t, finding.Remedy, finding.Test)
		}
	}
	return results
}

func TestEachFaultIsFound(t *testing.T) {
	sound := verifying(t, "rollback", "rollback")
	for name, test := range map[string]struct {
		handler http.Handler
		sound   bool
		faults  map[string]Result
	}{
		"sound":            {sound, true, map[string]Result{}},
		"always commits":   {verifying(t, "commit", "commit"), false, map[string]Result{"no commit for an unknown id": Failed}},
		"never knows":      {verifying(t, "unknown", "unknown"), true, map[string]Result{"no commit for an unknown id": Warned}},
		"changes its mind": {verifying(t, "rollback", "commit"), false, map[string]Result{"the same answer twice": Failed}},
		"commits later":    {verifying(t, "unknown", "commit"), false, map[string]Result{"no commit for an unknown id": Warned, "the same answer twice": Failed}},
		"makes up its mind": {
			verifying(t, "unknown", "rollback"), true, map[string]Result{"no commit for an unknown id": Warned, "the same answer twice": Warned},
		},
		"a stub": {
			replying(200, "rollback"), false, map[string]Result{"a bad signature refused": Failed, "no signature refused": Failed, "commit for a committed id": Failed},
		},
		"verifies only what is signed": {http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("webhook-signature") == "" {
				replying(200, "rollback")(w, r)
			} else {
				sound.ServeHTTP(w, r)
			}
		}), false, map[string]Result{"no signature refused": Failed}},
	} {
		t.Run(name, func(t *testing.T) {
			report := Run(t.Context(), targetOf(t, test.handler))
			assert.Equal(t, test.faults, faults(t, report))
			assert.Equal(t, test.sound, report.Sound)
			assert.Len(t, report.Findings, 7)
		})
	}
}

func TestAReplyThatIsNoAnswerEndsTheProbeWithItsRemedy(t *testing.T) {
	for remedy, handler := range map[string]http.Handler{
		"redirects to":        http.RedirectHandler("/check/", http.StatusTemporaryRedirect),
		"Compare the two":     replying(401, ""),
		"URL's path":          replying(404, ""),
		"Accept POST":         replying(405, ""),
		"service's log":       replying(500, "boom"),
		"Answer 200 with":     replying(200, `{"state":"COMMIT_MESSAGE"}`),
		"the one asked about": replying(200, `{"decision":"rollback","txId":"other"}`),
	} {
		report := Run(t.Context(), targetOf(t, handler))
		require.Len(t, report.Findings, 2, remedy)
		assert.True(t, report.Reached)
		assert.False(t, report.Sound)
		assert.Contains(t, report.Findings[1].Remedy, remedy)
	}
}

func TestAMissingSecretIsNamed(t *testing.T) {
	target := targetOf(t, verifying(t, "rollback", "rollback"))
	target.Secret = ""
	assert.Contains(t, Run(t.Context(), target).Findings[1].Remedy, "--secret")
}

func TestSilenceIsATimeout(t *testing.T) {
	target := targetOf(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	target.Timeout = 20 * time.Millisecond
	report := Run(t.Context(), target)
	assert.False(t, report.Reached)
	assert.Equal(t, []Finding{{"answers in time", Failed, "timeout: no answer within 20ms", beQuicker}}, report.Findings)
}

func TestLittleTimeToSpareIsAWarning(t *testing.T) {
	answered := txn.Outcome{Status: 200, Decision: api.DecisionRollback}
	assert.Equal(t, Passed, judgeTime(answered, 2*time.Second, 6*time.Second).Result)
	assert.Equal(t, Warned, judgeTime(answered, 4*time.Second, 6*time.Second).Result)
}
