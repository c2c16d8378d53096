package broker

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/txn"
)

const (
	// workWait is how long a runner's request for work is held. It reports its status between two.
	workWait = 500 * time.Millisecond
	// checkLease is how long a runner has to answer, before the check is handed out again.
	checkLease = 10 * time.Second
	// mostSilence is how long a remote runner may stay away before its producer is failing.
	mostSilence = 10 * time.Second
	// catchUpWait is how long a new half waits for the relay.
	catchUpWait = 2 * time.Second
)

// fenceQueue holds a fence's work until a runner has taken it and reported on it.
type fenceQueue struct {
	wake chan struct{}

	mutex   sync.Mutex
	closed  bool
	waiting []txn.Check
	out     map[string]*leasedCheck // by txId
	sweptAt time.Time
	next    *catchUp   // what new halves join
	issued  []*catchUp // oldest first
	status  api.Fence
	seenAt  time.Time
}

// leasedCheck has several checks if an operator decided the half while one was out.
type leasedCheck struct {
	checks []txn.Check
	until  time.Time
}

// catchUp is one request to the relay, to publish all that the table carries at this moment.
type catchUp struct {
	ticket   string
	issuedAt time.Time
	done     chan struct{} // closed once the fields below are set
	held     []string
	failure  string
}

func newFenceQueue() *fenceQueue {
	return &fenceQueue{wake: make(chan struct{}, 1), out: map[string]*leasedCheck{}, seenAt: time.Now()}
}

func (q *fenceQueue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// ask queues a check. It reports false if the fence has been detached.
func (q *fenceQueue) ask(check txn.Check) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if !q.closed {
		q.waiting = append(q.waiting, check)
	}
	q.signal()
	return !q.closed
}

// requestCatchUp returns a request that no runner has seen yet.
func (q *fenceQueue) requestCatchUp() *catchUp {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.next == nil {
		q.next = &catchUp{ticket: rand.Text(), done: make(chan struct{})}
		q.signal()
	}
	return q.next
}

// take waits a little for work.
func (q *fenceQueue) take(ctx context.Context) (api.FenceWork, error) {
	select {
	case <-q.wake:
	case <-time.After(workWait):
	case <-ctx.Done():
		return api.FenceWork{}, ctx.Err()
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	now := time.Now()
	q.sweep(now)
	work := api.FenceWork{Checks: make([]api.FenceCheck, 0, len(q.waiting))}
	for _, check := range q.waiting {
		leased := q.out[check.TxID]
		if leased == nil {
			leased = &leasedCheck{until: now.Add(checkLease)}
			q.out[check.TxID] = leased
			// CreatedAt is rounded down to the millisecond, so this rounds the other way.
			work.Checks = append(work.Checks, api.FenceCheck{TxID: check.TxID, AgeMs: now.Sub(check.CreatedAt).Milliseconds() - 1})
		}
		leased.checks = append(leased.checks, check)
	}
	clear(q.waiting)
	if q.waiting, q.seenAt = q.waiting[:0], now; q.next != nil {
		q.next.issuedAt, work.CatchUp = now, q.next.ticket
		q.issued, q.next = append(q.issued, q.next), nil
	}
	return work, nil
}

// sweep queues again the checks whose leases have run out, and forgets the catch-ups that nobody waits for any more.
func (q *fenceQueue) sweep(now time.Time) {
	if now.Sub(q.sweptAt) < workWait/2 {
		return
	}
	q.sweptAt = now
	for id, leased := range q.out {
		if now.After(leased.until) {
			q.waiting = append(q.waiting, leased.checks...)
			delete(q.out, id)
		}
	}
	q.issued = slices.DeleteFunc(q.issued, func(c *catchUp) bool { return now.Sub(c.issuedAt) > catchUpWait })
}

// report returns the outcomes that the ledger is to be told of. It ignores an answer to what was not asked.
func (q *fenceQueue) report(report api.FenceReport) (answered []answeredCheck) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if report.Status != nil {
		q.status = *report.Status
	}
	covered := slices.IndexFunc(q.issued, func(c *catchUp) bool { return c.ticket == report.CaughtUp }) + 1
	for _, c := range q.issued[:covered] {
		c.held, c.failure = report.Held, report.Behind
		close(c.done)
	}
	q.issued = q.issued[covered:]
	for _, answer := range report.Answers {
		leased := q.out[answer.TxID]
		if leased == nil {
			continue
		}
		outcome := txn.Outcome{Called: true, Decision: answer.Decision, Reason: api.Shorten(answer.Never, api.MaxReasonBytes)}
		if answer.Decision == api.DecisionUnknown && answer.Never == "" && slices.ContainsFunc(leased.checks, txn.Check.Confirms) {
			leased.until = time.Now().Add(time.Second) // the ledger has no schedule for a decided half
			continue
		}
		for _, check := range leased.checks {
			answered = append(answered, answeredCheck{check, outcome})
		}
		delete(q.out, answer.TxID)
	}
	return answered
}

// close gives back every check, unanswered.
func (q *fenceQueue) close() (unanswered []answeredCheck) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, leased := range q.out {
		q.waiting = append(q.waiting, leased.checks...)
	}
	for _, check := range q.waiting {
		unanswered = append(unanswered, answeredCheck{check: check})
	}
	q.closed, q.waiting, q.out = true, nil, map[string]*leasedCheck{}
	return unanswered
}

// latest is the status that the runner last reported, and how long ago it asked for work.
func (q *fenceQueue) latest() (api.Fence, time.Duration) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.status, time.Since(q.seenAt)
}
