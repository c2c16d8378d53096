package client

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/internal/wire"
)

const (
	// maxInFlight is how many writes are on the wire at once. Calls that find them
	// all taken go together in the next, so batches grow with load and need no timer.
	maxInFlight = 4
	// maxBatchBytes is under the 1 MiB that proxies commonly allow.
	maxBatchBytes = 1000 << 10
	// envelopeBytes is at least what a batch adds to each operation.
	envelopeBytes = len(`{"publish":},`)
	// resultRetryAfter stands in for the header, which a batch's results lack.
	resultRetryAfter = time.Second
)

const (
	kindHalf    = "half"
	kindPublish = "publish"
	kindResolve = "resolve"
)

var errQueuedTooLong = errors.New("earlier requests are still unanswered")

// operation is one attempt at a half, a publish or a decision.
type operation struct {
	ctx     context.Context
	kind    string
	json    []byte       // as it goes in a batch
	verdict *api.Resolve // for kindResolve
	queued  time.Time

	done   chan struct{}    // closed once the fields below are set
	answer *api.Transaction // nil with an error
	err    error
	resend bool // its whole batch was refused, perhaps because of another operation, so it goes again alone
}

type batcher struct {
	client   *Client
	mutex    sync.Mutex
	inFlight int
	// Decisions go first and apart, since a gateway under pressure sheds batches of halves.
	decisions, halves []*operation
}

// write repeats an operation until it is answered. Answers travel as pointers, since
// a thousand waiting goroutines with copies on their stacks overflow the processor's cache.
func (c *Client) write(ctx context.Context, kind string, json []byte, verdict *api.Resolve) (answer *api.Transaction, err error) {
	err = c.retry(ctx, func() (err error) {
		answer, err = c.batcher.submit(&operation{ctx: ctx, kind: kind, json: json, verdict: verdict})
		return err
	})
	return answer, err
}

func (b *batcher) submit(op *operation) (*api.Transaction, error) {
	b.mutex.Lock()
	if b.inFlight < maxInFlight {
		b.inFlight++
		b.mutex.Unlock()
		defer b.handOver()
		b.sendAlone(op)
		return op.answer, op.err
	}
	op.done, op.queued = make(chan struct{}), time.Now()
	if op.kind == kindResolve {
		b.decisions = append(b.decisions, op)
	} else {
		b.halves = append(b.halves, op)
	}
	b.mutex.Unlock()
	select {
	case <-op.done:
	case <-op.ctx.Done():
		return nil, op.ctx.Err()
	}
	if op.resend {
		b.sendAlone(op)
	}
	return op.answer, op.err
}

// handOver passes a caller's place on the wire to the queue, without delaying the caller.
func (b *batcher) handOver() {
	if batch := b.take(); batch != nil {
		go func() {
			for ; batch != nil; batch = b.take() {
				b.send(batch)
				for _, op := range batch {
					close(op.done)
				}
			}
		}()
	}
}

// take returns the next batch. If there is none, it gives up the place on the wire.
func (b *batcher) take() (batch []*operation) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for len(batch) == 0 && len(b.decisions)+len(b.halves) > 0 {
		if len(b.decisions) > 0 {
			batch, b.decisions = b.takeFrom(b.decisions)
		} else {
			batch, b.halves = b.takeFrom(b.halves)
		}
	}
	if len(batch) == 0 {
		b.inFlight--
		return nil
	}
	return batch
}

func (b *batcher) takeFrom(queue []*operation) (batch, rest []*operation) {
	taken, size, stale := 0, 0, time.Now().Add(-b.client.config.AttemptTimeout)
	batch = make([]*operation, 0, min(len(queue), api.MaxOperations))
	for _, op := range queue {
		if len(batch) == api.MaxOperations || len(batch) > 0 && size+len(op.json)+envelopeBytes > maxBatchBytes {
			break
		}
		if taken++; op.queued.Before(stale) {
			// It goes back to its caller, who knows when to give up.
			op.err = &transient{cause: errQueuedTooLong}
			close(op.done)
		} else if op.ctx.Err() == nil {
			batch, size = append(batch, op), size+len(op.json)+envelopeBytes
		}
	}
	clear(queue[:taken])
	return batch, queue[taken:]
}

func (b *batcher) sendAlone(op *operation) {
	method, path, body := http.MethodPost, "/"+op.kind, op.json
	if op.kind == kindResolve {
		method, path = http.MethodPut, "/tx/"+op.verdict.TxID
		body, _ = wire.Verdict("", op.verdict) // it has been encoded once already
	}
	answer := new(api.Transaction)
	switch op.err = b.client.attempt(op.ctx, true, method, path, body, answer); {
	case op.err != nil:
	case answer.State.Valid():
		op.answer = answer
	default:
		op.err = errNoTransaction()
	}
}

func (b *batcher) send(batch []*operation) {
	if len(batch) == 1 {
		b.sendAlone(batch[0])
		return
	}
	answer := api.BatchResults{Results: make([]api.Result, 0, len(batch))}
	err := b.client.attempt(context.Background(), true, http.MethodPost, "/batch", encodeBatch(batch), &answer)
	if err == nil && len(answer.Results) != len(batch) {
		err = errNoTransaction()
	}
	_, retryable := errors.AsType[*transient](err)
	for i, op := range batch {
		switch {
		case err != nil:
			op.err, op.resend = err, !retryable
		case answer.Results[i].Problem != nil:
			op.err = markIfTransient(answer.Results[i].Problem, resultRetryAfter)
		case answer.Results[i].Transaction != nil:
			op.answer = answer.Results[i].Transaction
		default:
			op.err = errNoTransaction()
		}
	}
}

func encodeBatch(batch []*operation) []byte {
	const opening = `{"operations":[`
	size := len(opening) + 1
	for _, op := range batch {
		size += len(op.json) + envelopeBytes
	}
	body := append(make([]byte, 0, size), opening...)
	for _, op := range batch {
		body = append(append(append(body, `{"`...), op.kind...), `":`...)
		body = append(append(body, op.json...), "},"...)
	}
	return append(body[:len(body)-1], "]}"...)
}

func errNoTransaction() error {
	return &api.Problem{Status: http.StatusOK, Code: CodeUnexpectedAnswer, Detail: "the answer holds no transaction: check that the URL is a gateway's"}
}
