package broker

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"time"

	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/internal/filter"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/writer"
)

// Filters run off the writer, in turns that callers share fairly. A turn holds
// judgedBytes of bodies or one large one, and ends after judgeTurn.
const (
	judgeTurn   = 20 * time.Millisecond
	judgedBytes = 1 << 20
	// verdictWait is how long a pull may wait past its own limit, for the filter to judge messages that were already there.
	verdictWait = 2 * time.Second
)

// judgeSlots lets a lone caller, who gets half of a budget, use every processor.
var judgeSlots = int64(2 * runtime.GOMAXPROCS(0))

// takeTurn waits until the caller may run filters. Call release when the turn is over.
func (b *Broker) takeTurn(ctx context.Context, caller capacity.Caller, slots int64) (end time.Time, release func(), err error) {
	if err := b.shared.judging.Take(ctx, caller, slots); err != nil {
		return end, nil, err
	}
	return time.Now().Add(judgeTurn), func() { b.shared.judging.Release(caller, slots) }, nil
}

// judge gives the verdicts on the first of the entries, and on as many more as
// one turn allows. It returns an error only if the first cannot be read.
func (b *Broker) judge(ctx context.Context, by *filter.Filter, entries []queue.Entry) ([]queue.Verdict, error) {
	end, release, err := b.takeTurn(ctx, capacity.CallerOf(ctx), 1)
	if err != nil {
		return nil, err
	}
	defer release()
	return b.judgeUntil(end, by, entries)
}

func (b *Broker) judgeUntil(end time.Time, by *filter.Filter, entries []queue.Entry) ([]queue.Verdict, error) {
	request := entriesUpTo(judgedBytes, entries)
	count, _ := request.fit(judgedBytes)
	bodies, err := b.leadingBodies(count, func(i int) queue.Ref { return entries[i].Ref })
	verdicts := make([]queue.Verdict, 0, len(bodies))
	for _, stored := range bodies {
		if matches, fault := by.Match(stored); fault == nil {
			verdicts = append(verdicts, queue.Verdict{Matches: matches})
		} else {
			verdicts = append(verdicts, queue.Verdict{Fault: fault.Error()})
		}
		if time.Now().After(end) {
			break
		}
	}
	return verdicts, err
}

// judgeForGroup serves a group's request in the background.
func (b *Broker) judgeForGroup(j *queue.Judgement) {
	b.calling.Go(func() {
		defer close(j.Done)
		// Idle groups go one at a time, so that they leave processors to the rest.
		caller, slots := capacity.Caller{Namespace: strconv.FormatUint(b.number, 10), Name: "filtered groups"}, int64(1)
		if j.Idle {
			caller.Name, slots = "idle groups", judgeSlots/2
		}
		end, release, err := b.takeTurn(b.serving, caller, slots)
		if err != nil {
			return // the broker is stopping
		}
		for more := !j.Complete(); more; more = !j.Complete() && time.Now().Before(end) {
			j.Err = b.judgePage(end, j)
		}
		release()
		_ = b.do(func(batch *writer.Batch) error { // a stopped broker needs no verdicts
			b.ledger.Queue.Judged(batch, j)
			return nil
		})
	})
}

func (b *Broker) judgePage(end time.Time, j *queue.Judgement) error {
	page, err := j.Log.Read(b.store, j.Next(), tailPage)
	if err != nil {
		return err
	}
	taken, next := selectEntries(page, "", j.Tags), page[len(page)-1].Offset+1
	verdicts, err := b.judgeUntil(end, j.Filter, taken)
	if errors.Is(err, store.ErrCorrupt) { // one unreadable body must not stop the rest
		verdicts = []queue.Verdict{{Fault: b.Problem(err).Detail}}
	} else if err != nil {
		return err
	}
	if len(verdicts) < len(taken) {
		next = taken[len(verdicts)].Offset
	}
	for j.Next() < next {
		if len(verdicts) > 0 && taken[0].Offset == j.Next() {
			j.Add(verdicts[0])
			taken, verdicts = taken[1:], verdicts[1:]
		} else {
			j.Add(queue.Verdict{})
		}
	}
	return nil
}

// judgeAgain gives a redrive the verdicts that it has asked for.
func (b *Broker) judgeAgain(ctx context.Context, r *queue.Redrive) error {
	for len(r.Unjudged) > 0 {
		verdicts, err := b.judge(ctx, r.Filter, r.Unjudged)
		if errors.Is(err, store.ErrCorrupt) {
			verdicts = []queue.Verdict{{Fault: b.Problem(err).Detail}}
		} else if err != nil {
			return err
		}
		r.Add(verdicts)
	}
	return nil
}

// awaitVerdicts keeps a pull with a short wait from answering that there is nothing,
// while its group's filter has yet to see what there is. It reports as await does.
func (c *consumer) awaitVerdicts(ctx context.Context) bool {
	if c.joined.UnjudgedBefore == 0 {
		return false
	}
	timeout := time.NewTimer(verdictWait)
	defer timeout.Stop()
	for {
		judged, _ := query(c.broker, nil, func(*writer.Batch) (<-chan struct{}, error) { // nil if the writer has stopped
			return c.broker.ledger.Queue.Judging(&c.member, c.joined.UnjudgedBefore), nil
		})
		if judged == nil {
			return false
		}
		select {
		case <-judged:
			continue
		case <-c.wake:
			return true
		case <-timeout.C:
		case <-ctx.Done():
		case <-c.broker.Draining():
		}
		return false
	}
}
