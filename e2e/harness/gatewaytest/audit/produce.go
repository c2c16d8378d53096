package audit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"

	"github.com/halfway/halfway/api"
)

const mostInBatch = 12

// step is one operation on a transaction.
type step struct {
	tx *transaction
	api.Operation
}

// produce takes one transaction, or a batch of them, from half to decision.
func (a *Audit) produce() error {
	count := 1
	if rand.IntN(4) == 0 {
		count += rand.IntN(mostInBatch)
	}
	steps := make([]step, count)
	a.record.update(func() {
		for i := range steps {
			steps[i] = a.nextStep()
		}
	})
	for len(steps) > 0 {
		results, err := a.send(steps)
		a.record.update(func() { steps = a.learn(steps, results) })
		if err != nil {
			return err
		}
	}
	return nil
}

// nextStep repeats a request that got no answer, or starts a transaction.
func (a *Audit) nextStep() step {
	r := &a.record
	if len(r.unfinished) > 0 {
		tx := r.unfinished[0]
		if r.unfinished = r.unfinished[1:]; tx.accepted {
			return tx.decision()
		}
		return tx.half()
	}
	tx := &transaction{serial: len(r.transactions)}
	r.transactions = append(r.transactions, tx)
	for range []int{1, 1, 1, 2, 5}[rand.IntN(5)] {
		size := rand.IntN(200)
		if rand.IntN(8) == 0 {
			size = a.config.LargeBody
		}
		tx.messages = append(tx.messages, message{a.topics[rand.IntN(len(a.topics))], size})
	}
	if rand.IntN(2) == 0 {
		tx.id = fmt.Sprintf("%s-%d", a.config.Name, tx.serial)
	}
	if rand.IntN(5) == 0 {
		tx.intent = api.DecisionCommit
	}
	return tx.half()
}

// half is a publish if the commit is intended from the start.
func (tx *transaction) half() step {
	half := &api.Half{}
	if tx.id != "" {
		half.TxID = new(tx.id)
	}
	for i, m := range tx.messages {
		sent := api.Message{Topic: m.topic, Body: tx.body(i), Key: fmt.Sprint("key-", tx.serial)}
		// Only publishes share ordering keys: a half that stays open would hold later messages out of the log.
		if tx.intent == api.DecisionCommit {
			sent.OrderingKey = fmt.Sprint("line-", tx.serial%100)
		} else if tx.serial%3 == 0 {
			sent.OrderingKey = fmt.Sprint("own-", tx.serial)
		}
		half.Messages = append(half.Messages, sent)
	}
	if only := half.Messages[0]; len(half.Messages) == 1 {
		half.Topic, half.Body, half.Key, half.OrderingKey, half.Messages = only.Topic, only.Body, only.Key, only.OrderingKey, nil
	}
	if tx.intent == api.DecisionCommit {
		return step{tx, api.Operation{Publish: half}}
	}
	return step{tx, api.Operation{Half: half}}
}

func (tx *transaction) decision() step {
	return step{tx, api.Operation{Resolve: &api.Resolve{TxID: tx.id, Decision: tx.intent}}}
}

// send returns a result for each step, which is empty if no answer came. It is
// never cancelled, so that a stopped load leaves no request on its way.
func (a *Audit) send(steps []step) ([]api.Result, error) {
	ctx := context.Background()
	if len(steps) > 1 {
		var batch api.Batch
		for _, s := range steps {
			batch.Operations = append(batch.Operations, s.Operation)
		}
		var answer api.BatchResults
		if err := a.call(ctx, http.MethodPost, "/batch", batch, &answer); err != nil {
			return make([]api.Result, len(steps)), err
		}
		return answer.Results, nil
	}
	var answer api.Transaction
	var err error
	switch s := steps[0]; {
	case s.Half != nil:
		err = a.call(ctx, http.MethodPost, "/half", s.Half, &answer)
	case s.Publish != nil:
		err = a.call(ctx, http.MethodPost, "/publish", s.Publish, &answer)
	default:
		err = a.call(ctx, http.MethodPut, "/tx/"+s.Resolve.TxID, api.Verdict{Decision: s.Resolve.Decision}, &answer)
	}
	if err != nil {
		problem, _ := errors.AsType[*api.Problem](err)
		return []api.Result{{Problem: problem}}, err
	}
	return []api.Result{{Transaction: &answer}}, nil
}

// learn records the results, and returns the decisions that follow from them.
func (a *Audit) learn(steps []step, results []api.Result) (next []step) {
	r := &a.record
	for i, s := range steps {
		switch tx, result := s.tx, results[i]; {
		case result.Transaction != nil:
			r.acknowledge(tx, *result.Transaction)
			// One half in twenty is left open for good.
			if roll := rand.IntN(20); tx.intent == "" && roll > 0 {
				if tx.intent = api.DecisionCommit; roll < 5 {
					tx.intent = api.DecisionRollback
				}
				next = append(next, tx.decision())
			}
		case result.Problem != nil && (result.Problem.Code == api.CodeTxNotFound || result.Problem.Status == http.StatusConflict):
			r.breach("%s was refused: %s", tx, result.Problem)
		case s.Resolve != nil || s.Half != nil && s.Half.TxID != nil || s.Publish != nil && s.Publish.TxID != nil:
			r.unfinished = append(r.unfinished, tx)
		}
	}
	return next
}

func (r *record) acknowledge(tx *transaction, answer api.Transaction) {
	if !tx.accepted {
		r.counts.Halves++
	}
	tx.id, tx.accepted, tx.decided = answer.TxID, true, tx.intent != ""
	switch tx.intent {
	case api.DecisionCommit:
		r.counts.Commits++
	case api.DecisionRollback:
		r.counts.Rollbacks++
	}
	r.checkState(tx, answer.State)
}
