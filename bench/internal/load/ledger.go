package load

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

var clockStart = time.Now()

// Now reads the monotonic clock.
func Now() time.Duration { return time.Since(clockStart) }

// A ledger follows each transaction from its commit to its consumer.
type ledger struct {
	mu       sync.Mutex
	awaited  map[uint64]time.Duration // when the commit was sent, by seq
	produced int64
	acked    int64
	period   period
	missing  atomic.Int64 // the length of awaited, to read without the lock
}

// A period is what happened between two calls of lap.
type period struct {
	began, ended    time.Duration
	produced, acked int64
	repeats         int64
	transaction     latencies // from sending the half to the commit's answer
	delivery        latencies // from sending the commit to the message's arrival
}

func newLedger() *ledger {
	return &ledger{awaited: map[uint64]time.Duration{}, period: newPeriod()}
}

func newPeriod() period {
	return period{began: Now(), transaction: newLatencies(), delivery: newLatencies()}
}

// expect comes before the commit is sent, since the message may outrun the commit's answer.
func (l *ledger) expect(seq uint64, at time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaited[seq] = at
	l.missing.Store(int64(len(l.awaited)))
}

// finished notes that a producer is through with count transactions, each of which took so long.
func (l *ledger) finished(count int, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.produced += int64(count)
	l.period.produced += int64(count)
	l.period.transaction.record(took, count)
}

// Arrived notes a message that the consumer acknowledges. Only its first arrival counts.
func (l *ledger) Arrived(seq uint64, at time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	committed, awaited := l.awaited[seq]
	if !awaited {
		l.period.repeats++
		return
	}
	delete(l.awaited, seq)
	l.missing.Add(-1)
	l.acked++
	l.period.acked++
	l.period.delivery.record(at-committed, 1)
}

func (l *ledger) totals() (produced, acked int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.produced, l.acked
}

// lap ends the period and begins another.
func (l *ledger) lap() period {
	next := newPeriod()
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.period
	last.ended, l.period = next.began, next
	return last
}

func (p period) perSecond(amount float64) float64 { return amount / (p.ended - p.began).Seconds() }

type latencies struct{ microseconds *hdrhistogram.Histogram }

// LongestLatency is the most that is recorded.
const LongestLatency = time.Hour

func newLatencies() latencies {
	return latencies{hdrhistogram.New(1, LongestLatency.Microseconds(), 3)}
}

func (l latencies) record(d time.Duration, count int) {
	// It fails only for a value out of range.
	_ = l.microseconds.RecordValues(min(max(d, 0), LongestLatency).Microseconds(), int64(count))
}

func (l latencies) millisecondsAt(percentile float64) float64 {
	return float64(l.microseconds.ValueAtQuantile(percentile)) / 1000
}
