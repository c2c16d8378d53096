package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	standardProducers = 64
	groupName         = "bench"
	maxWindowBytes    = 32 << 20
	// maxLag is how far a closed loop may run ahead of its consumer. With no bound, retention would
	// take messages that a slow consumer had not reached.
	maxLag = 20_000
)

// A load is one run of a shape: its producers, its consumers and their ledger.
type load struct {
	shape
	*ledger
	ctx        context.Context // its cause is the first thing that went wrong
	fail       context.CancelCauseFunc
	topicList  []string
	unconsumed bool // nobody reads the messages, so none is awaited

	began       time.Duration
	begun       atomic.Uint64
	concurrency atomic.Int64 // transactions really in flight: a batch may not hold all that were asked for
	stopping    atomic.Bool
	background  sync.WaitGroup
}

// newLoad fails the load if it stalls. The caller must close it.
func newLoad(s *site, sh shape) *load {
	sh.producers = cmp.Or(sh.producers, standardProducers)
	sh.window = min(sh.window, maxWindowBytes/sh.bodyBytes)
	noise() // made now, not while the clock runs
	sh = sh.withTopics()
	l := &load{shape: sh, ledger: newLedger(), topicList: sh.topicNames()}
	l.ctx, l.fail = context.WithCancelCause(s.ctx)
	l.spawn(func() error { return l.watch(s.opts.Patience) })
	return l
}

func (l *load) close() {
	l.fail(nil)
	l.background.Wait()
}

// spawn runs work until the load closes. Its error fails the load.
func (l *load) spawn(work func() error) {
	l.background.Go(func() {
		if err := work(); err != nil {
			l.fail(err)
		}
	})
}

// together runs count workers to their end. The first error fails the load.
func (l *load) together(count int, work func(worker int) error) error {
	var workers sync.WaitGroup
	for worker := range count {
		workers.Go(func() {
			if err := work(worker); err != nil {
				l.fail(err)
			}
		})
	}
	workers.Wait()
	return context.Cause(l.ctx)
}

func (l *load) watch(patience time.Duration) error {
	for last := int64(0); sleep(l.ctx, patience) == nil; {
		produced, acked := l.totals()
		missing := l.missing.Load()
		steps := produced + acked
		if steps == last && (missing > 0 || !l.stopping.Load()) {
			return fmt.Errorf("no progress for %s: %d produced, %d arrived, %d committed and still missing",
				patience, produced, acked, missing)
		}
		last = steps
	}
	return nil
}

// awaitArrivals returns once the consumer has had everything that was committed.
func (l *load) awaitArrivals() error {
	for {
		if l.missing.Load() == 0 {
			return context.Cause(l.ctx)
		}
		if err := sleep(l.ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
}

func (l *load) topic(seq uint64) string { return l.topicList[seq%uint64(l.topics)] }

func (l *load) isStuck(seq uint64) bool { return l.stuck != nil && l.stuck(seq) }

// A turn is one producer's next transactions: seqs first up to, but not including, end.
type turn struct {
	first, end uint64
	// late is how long the turn waited for a free producer. An open loop adds it to each latency,
	// or a stalled server would be charged for only the few requests that it stalled.
	late time.Duration
}

// A transact runs a turn: its halves, then load.committing, then its commits.
type transact func(turn) error

// produce runs workers, each of which takes size transactions at a time, until the load stops.
func (l *load) produce(workers, size int, connect func() (transact, error)) error {
	l.began = now()
	l.concurrency.Store(int64(workers * size))
	return l.together(workers, func(int) error {
		run, err := connect()
		if err != nil {
			return err
		}
		for t, more := l.nextTurn(size); more; t, more = l.nextTurn(size) {
			began := now()
			if err := run(t); err != nil {
				return err
			}
			l.finished(int(t.end-t.first), now()-began+t.late)
		}
		return nil
	})
}

func (l *load) nextTurn(size int) (t turn, more bool) {
	for l.rate == 0 && l.missing.Load() > maxLag && l.ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	t.end = l.begun.Add(uint64(size))
	t.first = t.end - uint64(size)
	if l.total > 0 {
		t.end = min(t.end, l.total)
	}
	if l.rate > 0 {
		due := l.began + time.Duration(float64(t.first)/l.rate*float64(time.Second))
		if t.late = now() - due; t.late < 0 {
			_ = sleep(l.ctx, -t.late) // the context is checked below
			t.late = 0
		}
	}
	return t, t.first < t.end && !l.stopping.Load() && l.ctx.Err() == nil
}

// committing must be called just before a turn's commits are sent.
func (l *load) committing(t turn) {
	if l.unconsumed {
		return
	}
	at := now() - t.late
	for seq := t.first; seq < t.end; seq++ {
		if !l.isStuck(seq) {
			l.expect(seq, at)
		}
	}
}

// receive notes the arrival of the one message in data.
func (l *load) receive(data []byte) error {
	seq, _, found := nextSeq(data)
	if !found || len(data) != l.bodyBytes {
		return fmt.Errorf("a message arrived with a body that was never sent: %.100q", data)
	}
	l.arrived(seq, now())
	return nil
}
