// Package checker asks a producer about a half by webhook: it writes the
// question, and judges the answer.
package checker

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/strictjson"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

// Checker calls check URLs.
type Checker struct{ Client *webhook.Client }

// Call asks about one transaction, whose stored messages are given.
func (c Checker) Call(ctx context.Context, check txn.Check, messages [][]byte) txn.Outcome {
	reply, err := c.Client.Do(ctx, Question(check, messages))
	if err != nil {
		return txn.Outcome{Called: reply.Tried, Status: reply.Status, Error: api.Shorten(check.Headers.Redact(err.Error()), webhook.MaxErrorBytes)}
	}
	return readAnswer(check, reply)
}

// Question is the call that makes a check.
func Question(check txn.Check, messages [][]byte) webhook.Call {
	payload := fmt.Appendf(make([]byte, 0, 512+check.Bytes), `{"txId":%q,"producer":%q,"attempt":%d,"createdAt":%q,"messages":[`,
		check.TxID, check.Producer, check.Attempt, check.CreatedAt.Format(time.RFC3339Nano))
	for i, message := range messages {
		if i > 0 {
			payload = append(payload, ',')
		}
		payload = append(payload, message...)
	}
	payload = append(payload, "]}"...)
	header := check.Headers.HTTP()
	for _, message := range messages { // they nearly always share one trace
		if trace := api.TraceOfMessage(txn.ReadEnvelope(message).Headers); trace.Parent != "" {
			trace.AddTo(header)
			break
		}
	}
	// A new id each time, or a receiver that drops repeats would drop every later check.
	return webhook.Call{
		URL: check.URL, Secret: check.Secret, Retired: check.Retired, Timeout: check.Timeout,
		ID: "check_" + rand.Text(), Header: header, Body: payload,
	}
}

// readAnswer judges a check URL's reply. Only a 2xx with a decision is an answer.
func readAnswer(check txn.Check, reply webhook.Reply) txn.Outcome {
	status, body := reply.Status, reply.Body
	outcome := txn.Outcome{Called: true, Status: status}
	var answer api.CheckAnswer
	var err error
	if word, bare := strictjson.Word(body); bare {
		answer.Decision = api.Decision(word)
	} else {
		err = strictjson.DecodeKnown(body, &answer)
	}
	decision, notDecision := api.ParseDecision(string(answer.Decision))
	switch unreadable, _ := errors.AsType[*api.Problem](err); {
	case status >= 300 && status < 400:
		outcome.Error = fmt.Sprintf("status %d: redirects are not followed, so register the final URL", status)
	case status/100 != 2:
		outcome.Error = fmt.Sprintf("status %d, where only a 2xx is an answer%s", status, reply.Excerpt(check.Headers))
	case reply.Truncated:
		outcome.Error = fmt.Sprintf("the answer is over %d bytes%s", webhook.MaxReplyBytes, reply.Excerpt(check.Headers))
	case unreadable != nil && bytes.HasPrefix(strictjson.Trim(body), []byte("{")):
		outcome.Error = "the answer cannot be read: " + api.Shorten(unreadable.Detail, webhook.MaxErrorBytes) + reply.Excerpt(check.Headers)
	case err != nil || notDecision != nil:
		outcome.Error = fmt.Sprintf(`status %d, but the answer is not {"decision":"commit"}, "rollback" or "unknown"%s`, status, reply.Excerpt(check.Headers))
	case answer.TxID != "" && answer.TxID != check.TxID:
		outcome.Error = fmt.Sprintf("the answer is about another transaction, %.128q", answer.TxID)
	default:
		outcome.Decision, outcome.Reason = decision, api.Shorten(check.Headers.Redact(answer.Reason), api.MaxReasonBytes)
	}
	return outcome
}
