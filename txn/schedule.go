package txn

import (
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/rotation"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/webhook"
)

// mostBytesInCalls keeps one hanging producer from holding the memory that all checks share.
const mostBytesInCalls = 4 << 20

// Check is one call to make to a producer.
type Check struct {
	Contents
	TxID      string
	Producer  string
	Attempt   int
	CreatedAt time.Time
	URL       string
	Secret    string
	Retired   rotation.Retired
	Headers   webhook.Headers
	Timeout   time.Duration
	Fenced    bool

	tx       *Tx
	asked    *producer
	probe    bool
	confirms bool
	decided  *atomic.Bool
}

// Moot reports that the transaction was decided after the check was planned, so
// the call must not start. It is safe on any goroutine.
func (c Check) Moot() bool { return c.decided.Load() }

// Confirms reports that it is about an operator's decision, and is not made again if it brings no answer.
func (c Check) Confirms() bool { return c.confirms }

// Outcome is what came of a check.
type Outcome struct {
	// Called is false if the fault was on our side, and the producer was never tried.
	Called   bool
	Status   int
	Decision api.Decision // empty if there was no answer
	Reason   string
	Error    string
}

func (o Outcome) decides() bool {
	return o.Decision == api.DecisionCommit || o.Decision == api.DecisionRollback
}

// scheduleFirst has a new half wait for the time of its first check. It then
// becomes overdue, even if its producer has no check URL or is too busy to be asked.
func (p *producer) scheduleFirst(b *writer.Batch, tx *Tx, at int64) {
	tx.early = true
	p.early.Set(tx, at)
	p.arm(b)
}

func (p *producer) heapOf(tx *Tx) *writer.Heap[*Tx] {
	if tx.early {
		return &p.early
	}
	return &p.waiting[tx.state]
}

// schedule has an undecided transaction wait for its check or, if parked, its turn.
func (p *producer) schedule(b *writer.Batch, tx *Tx, at int64) {
	if tx.early {
		p.early.Remove(tx)
		tx.early = false
		p.ledger.indexes.overdue.Add(b, tx.seq)
	}
	p.waiting[tx.state].Set(tx, at)
	p.arm(b)
}

func (p *producer) canCall() bool {
	if p.fenced {
		return len(p.calls) < fencedCalls
	}
	return p.url != "" && len(p.calls) < p.effective.CheckConcurrency && p.bytesInCalls < mostBytesInCalls
}

func (p *producer) nextProbe() int64 {
	if p.probing || p.waiting[parked].Len() == 0 {
		return writer.Never
	}
	return p.probeAt
}

// arm sets the producer's timer for the next thing that falls due. It never
// moves the timer later, so the timer may fire once with nothing to do.
func (p *producer) arm(b *writer.Batch) {
	b.SetBy(&p.timer, p.early.Next())
	if p.canCall() {
		b.SetBy(&p.timer, min(p.waiting[pending].Next(), p.nextProbe()))
	}
}

// ask is a producer's timer: it starts the checks that are due, and a probe.
func (p *producer) ask(b *writer.Batch) {
	for p.early.Due(b.Now()) && !b.Full() {
		p.schedule(b, p.early.First(), p.early.Next())
	}
	if p.canCall() && p.nextProbe() <= b.Now() {
		p.probing = true
		p.call(b, p.waiting[parked].Pop())
	}
	for p.canCall() && p.waiting[pending].Due(b.Now()) {
		p.call(b, p.waiting[pending].Pop())
	}
	p.arm(b)
}

func (p *producer) call(b *writer.Batch, tx *Tx) {
	check := p.newCheck(tx.id, tx.createdAt)
	check.Attempt, check.Contents, check.tx, check.probe = int(tx.checks)+1, tx.contents(), tx, tx.state == parked
	check.Fenced, check.confirms = p.fenced, !tx.state.open()
	check.decided.Store(check.confirms)
	p.calls[tx] = check.decided
	p.bytesInCalls += check.Bytes
	b.AfterDurable(func() { p.ledger.config.Ask(check) })
}

// Checked records the outcome of a check, and acts on it.
func (l *Ledger) Checked(b *writer.Batch, check Check, outcome Outcome) error {
	p, tx := check.asked, check.tx
	delete(p.calls, tx)
	p.bytesInCalls -= check.Bytes
	defer p.arm(b)
	if check.probe {
		p.probing = false
		if !outcome.decides() && (outcome.Called || !check.Moot()) {
			p.probeAt = b.Now() + int64(p.effective.CheckInterval)
		}
	}
	if check.Fenced && !outcome.decides() {
		p.askLater(b, tx, check, outcome)
		return nil
	}
	if check.Moot() {
		// The copy in memory was dropped at the decision. The record may have moved on, or be gone.
		value, err := record.Get(b, txKey(tx.seq))
		if value == nil || !outcome.Called {
			return err
		}
		if tx, err = decodeTx(txKey(tx.seq), value); err != nil {
			return err
		}
	}
	l.recordOutcome(b, p, tx, check, outcome)
	if outcome.decides() {
		// If the answer opposes an earlier decision, decide marks a conflict. Its error is for a caller, and a check has none.
		_ = l.decide(b, tx, verdict{decision: outcome.Decision, by: byCheck, reason: outcome.Reason})
	}
	if tx.state.open() { // also if the store could not be read for the decision
		l.reschedule(b, p, tx, outcome.Called)
	}
	tx.save(b)
	return nil
}

func (l *Ledger) recordOutcome(b *writer.Batch, p *producer, tx *Tx, check Check, outcome Outcome) {
	e := event{
		kind: eventCheck, at: b.Stamp(), attempt: check.Attempt,
		status: outcome.Status, failure: outcome.Error, decision: outcome.Decision, reason: outcome.Reason,
	}
	if check.probe {
		e.kind = eventProbe
	} else if outcome.Called {
		tx.checks++
		tx.spent++
	}
	if outcome.Called {
		l.Checks++
	}
	tx.note(b, e)
	p.remember(check, api.CheckResult{TxID: tx.id, At: writer.Time(e.at), Status: e.status, Error: e.failure, Decision: e.decision})
}

func (l *Ledger) reschedule(b *writer.Batch, p *producer, tx *Tx, called bool) {
	switch settings := p.effective; {
	case tx.askAgain:
		tx.askAgain = false
		p.schedule(b, tx, b.Now())
	case tx.state == parked:
		p.schedule(b, tx, b.Now())
	case int(tx.spent) < settings.CheckMax:
		wait := gap(tx.checkAfter, settings.CheckInterval, tx.spent)
		if !called {
			// A call that the gateway refused is not counted, so the count cannot widen
			// the gap. Waiting for as long as the half has lived doubles it all the same.
			wait = min(max(wait, time.Duration(b.Now()-tx.createdAt)+tx.checkAfter), settings.CheckInterval)
		}
		p.schedule(b, tx, b.Now()+int64(wait))
	case settings.OnExhausted == api.OnExhaustedRollback:
		if err := l.conclude(b, tx, verdict{decision: api.DecisionRollback, by: byExhaustion}); err != nil {
			l.config.Log.Error("a transaction that ran out of checks could not be rolled back", "txId", tx.id, "error", err)
			p.schedule(b, tx, b.Now()+int64(settings.CheckInterval))
		}
	default:
		p.park(b, tx, "the check URL decides nothing")
	}
}

func (p *producer) park(b *writer.Batch, tx *Tx, why string) {
	if p.counts[parked] == 0 {
		p.probeAt = b.Now() + int64(p.effective.CheckInterval)
		p.ledger.config.Log.Warn("transactions are being parked: "+why, "producer", p.name, "txId", tx.id)
	}
	tx.note(b, event{kind: eventParked})
	p.setState(b, tx, parked)
	p.schedule(b, tx, b.Now())
}

// gap is the wait after some checks: it doubles from checkAfter up to the interval.
func gap(checkAfter, interval time.Duration, checks uint32) time.Duration {
	wait := checkAfter
	for range max(checks, 1) {
		if wait *= 2; wait >= interval {
			return interval
		}
	}
	return wait
}

func (p *producer) setState(b *writer.Batch, tx *Tx, to state) {
	p.waiting[tx.state].Remove(tx)
	p.counts[tx.state]--
	p.counts[to]++
	if tx.state = to; to == parked {
		p.ledger.indexes.parked.Add(b, tx.seq)
	} else {
		p.ledger.indexes.parked.Remove(b, tx.seq)
	}
}
