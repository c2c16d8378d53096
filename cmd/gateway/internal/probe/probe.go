// Package probe calls a producer's check endpoint as the gateway would, and
// says whether its answers can be trusted.
package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker/checker"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

// Target is an endpoint, and what the made-up checks say.
type Target struct {
	URL string
	// Secret may be empty, which only an endpoint that verifies nothing lets through.
	Secret   string
	Headers  webhook.Headers
	Timeout  time.Duration
	Producer string
	Topic    string
	Body     json.RawMessage
	// Committed, if set, is the txId of a local transaction that did commit.
	Committed string
}

// Result is how one test went.
type Result string

// A warning leaves the endpoint sound.
const (
	Passed  Result = "ok"
	Warned  Result = "warning"
	Failed  Result = "failed"
	Skipped Result = "skipped"
)

// Finding is one test's result. Whatever did not pass has a remedy.
type Finding struct {
	Test   string `json:"test"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Report is all that a probe found.
type Report struct {
	Reached  bool      `json:"reached"`
	Sound    bool      `json:"sound"`
	Findings []Finding `json:"findings"`
}

func (r *Report) add(test string, finding Finding) (passed bool) {
	finding.Test = test
	r.Findings = append(r.Findings, finding)
	r.Sound = r.Sound && finding.Result != Failed
	return finding.Result != Failed
}

// Run makes up to five calls. It stops after the first if that brings no answer.
func Run(ctx context.Context, target Target) Report {
	calls := checker.Checker{Client: webhook.NewClient(webhook.Guard{}, 1)}
	report := Report{Sound: true}

	check, messages := target.check(madeUpID())
	began := time.Now()
	first := calls.Call(ctx, check, messages)
	report.Reached = report.add("answers in time", judgeTime(first, time.Since(began), target.Timeout))
	if !report.Reached || !report.add("answers in form", judgeForm(first, target.Secret != "")) {
		return report
	}
	report.add("no commit for an unknown id", judgeUnknownID(first))
	check.Attempt++
	report.add("the same answer twice", judgeRepeat(first, calls.Call(ctx, check, messages)))
	report.add("a bad signature refused", judgeForgery(target.forge(ctx, func(http.Header) {})))
	report.add("no signature refused", judgeForgery(target.forge(ctx, func(header http.Header) {
		header.Del(standardwebhooks.HeaderWebhookSignature)
	})))

	committed := Finding{Result: Skipped, Detail: "no committed id was given", Remedy: "Add --committed TXID, to rule out an endpoint that never says commit."}
	if target.Committed != "" {
		check, messages = target.check(target.Committed)
		committed = judgeCommitted(calls.Call(ctx, check, messages))
	}
	report.add("commit for a committed id", committed)
	return report
}

func madeUpID() string { return "probe-" + rand.Text() }

// check is a first check, as old as the gateway's are by default.
func (t Target) check(txID string) (txn.Check, [][]byte) {
	message, _ := json.Marshal(api.CheckMessage{ID: txID + ":0", TxID: txID, Topic: t.Topic, Key: txID, Body: t.Body}) // Body is valid
	return txn.Check{
		TxID: txID, Producer: t.Producer, Attempt: 1, CreatedAt: time.Now().UTC().Add(-txn.DefaultCheckSettings.CheckAfter),
		URL: t.URL, Secret: cmp.Or(t.Secret, webhook.NewSecret()), Headers: t.Headers, Timeout: t.Timeout,
	}, [][]byte{message}
}

// forge sends a check that is signed with another secret, and returns the reply's status.
func (t Target) forge(ctx context.Context, tamper func(http.Header)) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	t.Secret = webhook.NewSecret()
	check, messages := t.check(madeUpID())
	request, err := checker.Question(check, messages).Request(ctx)
	if err != nil {
		return 0, err
	}
	tamper(request.Header)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return response.StatusCode, nil
}
