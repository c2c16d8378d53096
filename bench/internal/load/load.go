// Package load applies a load to any system, follows each transaction to its consumer, and measures the result.
package load

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/bench/internal/site"
)

const (
	StandardProducers = 64
	GroupName         = "bench"
	maxWindowBytes    = 32 << 20
	// maxLag is how far a closed loop may run ahead of its consumer. With no bound, retention would
	// take messages that a slow consumer had not reached.
	maxLag = 20_000
)

// A Load is one run of a shape: its producers, its consumers and their ledger.
type Load struct {
	Shape
	*ledger
	Ctx        context.Context // its cause is the first thing that went wrong
	Fail       context.CancelCauseFunc
	TopicList  []string
	Unconsumed bool // nobody reads the messages, so none is awaited

	began       time.Duration
	begun       atomic.Uint64
	concurrency atomic.Int64 // transactions really in flight: a batch may not hold all that were asked for
	Stopping    atomic.Bool
	background  sync.WaitGroup
}

// New fails the load if it stalls. The caller must close it.
func New(s *site.Site, sh Shape) *Load {
	sh.Producers = cmp.Or(sh.Producers, StandardProducers)
	sh.Window = min(sh.Window, maxWindowBytes/sh.BodyBytes)
	noise() // made now, not while the clock runs
	sh = sh.WithTopics()
	l := &Load{Shape: sh, ledger: newLedger(), TopicList: sh.TopicNames()}
	l.Ctx, l.Fail = context.WithCancelCause(s.Ctx)
	l.Spawn(func() error { return l.watch(s.Options.Patience) })
	return l
}

// Close ends the load, and waits for all that it spawned.
func (l *Load) Close() {
	l.Fail(nil)
	l.background.Wait()
}

// Spawn runs work until the load closes. Its error fails the load.
func (l *Load) Spawn(work func() error) {
	l.background.Go(func() {
		if err := work(); err != nil {
			l.Fail(err)
		}
	})
}

// together runs count workers to their end. The first error fails the load.
func (l *Load) together(count int, work func(worker int) error) error {
	var workers sync.WaitGroup
	for worker := range count {
		workers.Go(func() {
			if err := work(worker); err != nil {
				l.Fail(err)
			}
		})
	}
	workers.Wait()
	return context.Cause(l.Ctx)
}

func (l *Load) watch(patience time.Duration) error {
	for last := int64(0); site.Sleep(l.Ctx, patience) == nil; {
		produced, acked := l.totals()
		missing := l.missing.Load()
		steps := produced + acked
		if steps == last && (missing > 0 || !l.Stopping.Load()) {
			return fmt.Errorf("no progress for %s: %d produced, %d arrived, %d committed and still missing",
				patience, produced, acked, missing)
		}
		last = steps
	}
	return nil
}

// awaitArrivals returns once the consumer has had everything that was committed.
func (l *Load) awaitArrivals() error {
	for {
		if l.missing.Load() == 0 {
			return context.Cause(l.Ctx)
		}
		if err := site.Sleep(l.Ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
}

// Topic spreads transactions evenly.
func (l *Load) Topic(seq uint64) string { return l.TopicList[seq%uint64(l.Topics)] }

// A Turn is one producer's next transactions: seqs first up to, but not including, end.
type Turn struct {
	First, End uint64
	// late is how long the turn waited for a free producer. An open loop adds it to each latency,
	// or a stalled server would be charged for only the few requests that it stalled.
	late time.Duration
}

// A Transact runs a turn: its halves, then Load.Committing, then its commits.
type Transact func(Turn) error

// Produce runs workers, each of which takes size transactions at a time, until the load stops.
func (l *Load) Produce(workers, size int, connect func() (Transact, error)) error {
	l.began = Now()
	l.concurrency.Store(int64(workers * size))
	return l.together(workers, func(int) error {
		run, err := connect()
		if err != nil {
			return err
		}
		for t, more := l.nextTurn(size); more; t, more = l.nextTurn(size) {
			began := Now()
			if err := run(t); err != nil {
				return err
			}
			l.finished(int(t.End-t.First), Now()-began+t.late)
		}
		return nil
	})
}

func (l *Load) nextTurn(size int) (t Turn, more bool) {
	for l.Rate == 0 && l.missing.Load() > maxLag && l.Ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	t.End = l.begun.Add(uint64(size))
	t.First = t.End - uint64(size)
	if l.Total > 0 {
		t.End = min(t.End, l.Total)
	}
	if l.Rate > 0 {
		due := l.began + time.Duration(float64(t.First)/l.Rate*float64(time.Second))
		if t.late = Now() - due; t.late < 0 {
			_ = site.Sleep(l.Ctx, -t.late) // the context is checked below
			t.late = 0
		}
	}
	return t, t.First < t.End && !l.Stopping.Load() && l.Ctx.Err() == nil
}

// Committing must be called just before a turn's commits are sent.
func (l *Load) Committing(t Turn) {
	if l.Unconsumed {
		return
	}
	at := Now() - t.late
	for seq := t.First; seq < t.End; seq++ {
		l.expect(seq, at)
	}
}

// Receive notes the arrival of the one message in data.
func (l *Load) Receive(data []byte) error {
	seq, _, found := NextSeq(data)
	if !found || len(data) != l.BodyBytes {
		return fmt.Errorf("a message arrived with a body that was never sent: %.100q", data)
	}
	l.Arrived(seq, Now())
	return nil
}
