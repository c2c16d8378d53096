package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
)

// A Checker says what became of a local transaction. An error counts as unknown.
//
// It may answer rollback only if the transaction can never commit. "I found no
// row" does not show that, as the transaction may just be slow. Package fence
// has a Checker that does.
type Checker func(ctx context.Context, check api.CheckRequest) (api.Decision, error)

// CheckHandler answers the gateway's checks, and refuses any request that is not
// signed with the producer's secret, which [Client.PutProducer] returns.
func CheckHandler(secret string, checker Checker) (http.Handler, error) {
	return signedHandler(secret, func(w http.ResponseWriter, r *http.Request, body []byte) {
		var check api.CheckRequest
		if json.Unmarshal(body, &check) != nil || api.CheckTxID("txId", check.TxID) != nil {
			http.Error(w, "the body is not a check with a txId", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, checker.answer(r.Context(), check)) // the gateway asks again
	})
}

func (checker Checker) answer(ctx context.Context, check api.CheckRequest) api.CheckAnswer {
	decision, err := checker(ctx, check)
	if err == nil {
		decision, err = api.ParseDecision(string(decision))
	}
	if err != nil {
		return api.CheckAnswer{TxID: check.TxID, Decision: api.DecisionUnknown, Reason: reasonOf(err)}
	}
	return api.CheckAnswer{TxID: check.TxID, Decision: decision}
}

// AnswerOverdue is the check for a producer that the gateway cannot call: it asks
// the checker about each of the producer's overdue halves, and sends the decisions.
// Call it every few seconds. The checks carry no messages.
func (c *Client) AnswerOverdue(ctx context.Context, checker Checker) (decided int, err error) {
	// An admin's token would list other producers' halves, which this checker would roll back.
	if c.config.Producer == "" {
		return 0, errors.New("answering overdue halves needs Config.Producer, to say whose they are")
	}
	var firstFailure error
	for overdue, err := range c.Transactions(ctx, Filter{Producer: c.config.Producer, Overdue: true}) {
		if err != nil {
			return decided, err
		}
		decision, err := checker(ctx, api.CheckRequest{TxID: overdue.TxID, Producer: overdue.Producer, CreatedAt: overdue.CreatedAt})
		if err == nil && decision != api.DecisionUnknown {
			if _, err = c.Resolve(ctx, api.Resolve{TxID: overdue.TxID, Decision: decision}); err == nil {
				decided++
			} else if unreached(err) {
				return decided, err
			}
		}
		if err != nil && firstFailure == nil {
			firstFailure = fmt.Errorf("transaction %s: %w", overdue.TxID, err)
		}
	}
	return decided, firstFailure
}
