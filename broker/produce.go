package broker

import (
	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

// Operation is a half, a publish or a decision, validated and ready for the writer.
type Operation struct {
	Half       *txn.Half
	Publish    bool
	Resolution *txn.Resolution
	// Err, if set, is the operation's result, and it is not run.
	Err error
}

// HalfOperation validates a half, or with publish one that commits at once.
func HalfOperation(sent *api.Half, publish bool) Operation {
	half, err := txn.ParseHalf(sent)
	return Operation{Half: half, Publish: publish, Err: err}
}

// resolveOperation validates a decision.
func resolveOperation(sent *api.Resolve) Operation {
	resolution, err := txn.ParseResolution(sent)
	return Operation{Resolution: resolution, Err: err}
}

// BatchOperation validates one operation of a batch.
func BatchOperation(sent *api.Operation) Operation {
	switch {
	case sent.Half != nil && sent.Publish == nil && sent.Resolve == nil:
		return HalfOperation(sent.Half, false)
	case sent.Half == nil && sent.Publish != nil && sent.Resolve == nil:
		return HalfOperation(sent.Publish, true)
	case sent.Half == nil && sent.Publish == nil && sent.Resolve != nil:
		return resolveOperation(sent.Resolve)
	}
	return Operation{Err: api.Problemf(api.CodeInvalidRequest, "an operation has exactly one of half, publish and resolve")}
}

// Result is what came of an operation: a transaction, or else a problem.
type Result struct {
	Transaction api.Transaction
	// Created means that the half was new, and not a repeat.
	Created bool
	Problem *api.Problem
}

// Submit is SubmitFor on behalf of the gateway itself.
func (b *Broker) Submit(operations ...Operation) ([]Result, error) {
	return b.SubmitFor(capacity.Caller{}, operations...)
}

// SubmitFor runs a caller's operations in order, each on its own. After an
// error, any of them may have happened.
func (b *Broker) SubmitFor(caller capacity.Caller, operations ...Operation) ([]Result, error) {
	if admitted := b.shed(caller, operations); admitted > 0 {
		defer b.shared.halves.Release(caller, admitted)
	}
	results := make([]Result, len(operations))
	next := 0
	err := b.writer.Do(writer.Command{
		Want: func(batch *writer.Batch) {
			for _, operation := range operations[next:] {
				b.want(batch, operation)
			}
		},
		Run: func(batch *writer.Batch) bool {
			for ; next < len(operations) && !batch.Full(); next++ {
				if err := b.run(batch, operations[next], &results[next]); err != nil {
					results[next] = Result{Problem: b.Problem(err)}
				}
			}
			return next == len(operations)
		},
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (b *Broker) want(batch *writer.Batch, operation Operation) {
	switch {
	case operation.Err != nil:
	case operation.Half != nil:
		b.ledger.WantHalf(batch, operation.Half)
	default:
		b.ledger.Want(batch, operation.Resolution.ID)
	}
}

func (b *Broker) run(batch *writer.Batch, operation Operation, result *Result) (err error) {
	if operation.Err != nil {
		return operation.Err
	}
	if operation.Half == nil {
		result.Transaction, err = b.ledger.Resolve(batch, operation.Resolution)
		return err
	}
	accepted, err := b.ledger.Accept(batch, operation.Half, operation.Publish, b.diskRefusal(batch))
	result.Transaction, result.Created = accepted.Transaction, accepted.Seq != 0
	if !result.Created {
		return err
	}
	for i, body := range operation.Half.Bodies {
		b.shared.cache.put(cacheKey{b.number, queue.Ref{Tx: accepted.Seq, Index: i}}, body)
	}
	return err
}
