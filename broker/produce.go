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
	return halfOperation(sent, publish, api.Trace{})
}

func halfOperation(sent *api.Half, publish bool, trace api.Trace) Operation {
	half, err := txn.ParseHalf(sent, trace)
	return Operation{Half: half, Publish: publish, Err: err}
}

// BatchOperation validates one operation of a batch.
func BatchOperation(sent *api.Operation) Operation { return TracedOperation(sent, api.Trace{}) }

// TracedOperation is BatchOperation for a request that may be part of a trace.
func TracedOperation(sent *api.Operation, trace api.Trace) Operation {
	switch {
	case sent.Half != nil && sent.Publish == nil && sent.Resolve == nil:
		return halfOperation(sent.Half, false, trace)
	case sent.Half == nil && sent.Publish != nil && sent.Resolve == nil:
		return halfOperation(sent.Publish, true, trace)
	case sent.Half == nil && sent.Publish == nil && sent.Resolve != nil:
		resolution, err := txn.ParseResolution(sent.Resolve)
		return Operation{Resolution: resolution, Err: err}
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
	b.awaitRelays(operations)
	if admitted := b.shed(caller, operations); admitted > 0 {
		defer b.shared.halves.Release(caller, admitted)
	}
	results := make([]Result, len(operations))
	for next, stride := 0, len(operations); next < len(operations); {
		// A half that may be a repeat must be compared with stored bodies, which is too slow
		// for the writer. The command stops at that half, and the next one goes on from it.
		var earlier *txn.Earlier
		first, end := next, min(next+stride, len(operations))
		err := b.writer.Do(writer.Command{
			Want: func(batch *writer.Batch) {
				for _, operation := range operations[next:end] {
					b.want(batch, operation)
				}
			},
			Run: func(batch *writer.Batch) bool {
				for ; next < end && !batch.Full(); next++ {
					var err error
					if earlier, err = b.run(batch, operations[next], &results[next]); earlier != nil {
						return true
					} else if err != nil {
						results[next] = Result{Problem: b.Problem(err)}
						if half := operations[next].Half; half != nil && half.Relayed() { // the rows behind it must not overtake it
							operations, results, end = operations[:next+1], results[:next+1], next+1
						}
					}
				}
				return next == end
			},
		})
		if err != nil {
			return nil, err
		}
		// The next command looks only twice as far as this one got. Otherwise each stop would fetch for all the rest again.
		stride = 2 * (next - first + 1)
		if earlier != nil {
			operations[next].Err = b.compare(caller, operations[next].Half, earlier)
		}
	}
	return results, nil
}

// comparingBytes is the budget for stored messages that are read to be compared with a repeat.
const comparingBytes = 16 << 20

func (b *Broker) compare(caller capacity.Caller, half *txn.Half, earlier *txn.Earlier) error {
	if err := b.shared.comparing.Take(b.serving, caller, int64(earlier.Bytes)); err != nil {
		return err
	}
	defer b.shared.comparing.Release(caller, int64(earlier.Bytes))
	stored, err := b.bodies(earlier.Refs)
	if err == nil {
		half.Compare(earlier, stored)
	}
	return err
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

func (b *Broker) run(batch *writer.Batch, operation Operation, result *Result) (earlier *txn.Earlier, err error) {
	if operation.Err != nil {
		return nil, operation.Err
	}
	if operation.Half == nil {
		result.Transaction, err = b.ledger.Resolve(batch, operation.Resolution)
		return nil, err
	}
	accepted, err := b.ledger.Accept(batch, operation.Half, operation.Publish, b.refusal(batch))
	result.Transaction, result.Created = accepted.Transaction, accepted.Seq != 0
	if !result.Created {
		return accepted.Earlier, err
	}
	for i, body := range operation.Half.Bodies {
		b.shared.cache.put(cacheKey{b.number, queue.Ref{Tx: accepted.Seq, Index: i}}, body)
	}
	return nil, err
}
