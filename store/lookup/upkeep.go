package lookup

import (
	"errors"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

const (
	// The newest runs are joined once the oldest of them is at most 1/joinFactor of them all. So
	// there are few runs to ask, and an entry is written again only when its run grows that many times.
	joinFactor = 7
	// Runs that together reach fullRun need only double, since there is no room for them to grow more.
	fullRun         = largestRun * 3 / 4
	retryAfterFault = 30 * time.Second
)

// work is the index's timer. It does one step of the flush and one of the merge,
// or recent names would pile up in memory while a long merge runs.
func (x *Index) work(b *writer.Batch) {
	newest := x.recent[len(x.recent)-1]
	if due := newest.since + int64(recentFor); newest.weight >= smallestFlush && due <= b.Now() {
		x.recent = append(x.recent, newRecent(x.next))
	} else if newest.weight >= smallestFlush {
		b.SetBy(&x.timer, due)
	}
	flushing, err := x.flushStep(b)
	if err != nil {
		x.log.Error("recent ids cannot be indexed", "error", err)
		b.SetBy(&x.timer, b.Now()+int64(retryAfterFault))
	}
	merging := false
	if b.Now() >= x.quietUntil {
		if merging, err = x.mergeStep(b); err != nil {
			x.log.Error("the index of ids cannot be tidied", "error", err)
			x.quietUntil = b.Now() + int64(retryAfterFault)
		}
	}
	if flushing || merging {
		b.Later(&x.timer)
	} else if b.Now() < x.quietUntil {
		b.SetBy(&x.timer, x.quietUntil)
	}
}

func (x *Index) flushStep(b *writer.Batch) (worked bool, err error) {
	if len(x.recent) == 1 {
		return false, nil
	}
	if x.flush == nil {
		x.flush = x.newFlush(x.recent[0], x.recent[1].first)
	}
	done, err := x.flush.step(b, x.source)
	if done {
		b.Put(record.LookupEndKey, record.Number(x.flush.end))
		x.install(b, x.flush)
		x.flush, x.recent = nil, slices.Delete(x.recent, 0, 1)
	}
	return err == nil, err
}

func (x *Index) mergeStep(b *writer.Batch) (worked bool, err error) {
	if x.merge == nil {
		runs := slices.Clone(x.runsToRebuild())
		if len(runs) == 0 {
			return false, nil
		}
		x.merge = x.newMerge(runs)
	}
	done, err := x.merge.step(b, x.source)
	if done {
		x.install(b, x.merge)
	} else if err != nil {
		if x.merge.delete(b); x.merge.copying {
			x.noteDamage(b, err, x.merge.replaces...)
		}
	}
	if done || err != nil {
		x.merge = nil
	}
	return err == nil, err
}

// noteDamage has runs built again from the records, if reading them met damage.
func (x *Index) noteDamage(b *writer.Batch, err error, runs ...*run) {
	if errors.Is(err, store.ErrCorrupt) {
		for _, r := range runs {
			r.damaged = true
		}
		b.Later(&x.timer)
	}
}

func (x *Index) install(b *writer.Batch, built *build) {
	for _, old := range built.replaces {
		old.delete(b)
	}
	x.runs = slices.DeleteFunc(x.runs, func(r *run) bool { return slices.Contains(built.replaces, r) })
	if built.complete = true; built.built > 0 {
		built.save(b)
		before := slices.IndexFunc(x.runs, func(r *run) bool { return r.first > built.first })
		if before < 0 {
			before = len(x.runs)
		}
		x.runs = slices.Insert(x.runs, before, built.run)
	}
}

// runsToRebuild picks neighbours that should become one run, if there are any.
func (x *Index) runsToRebuild() []*run {
	if at := slices.IndexFunc(x.runs, (*run).needsRebuild); at >= 0 {
		// A dead letter or a long retention keeps a few records of an old run alive. Such
		// small runs would pile up, so those just before this one are joined to it.
		first := at
		for first > 0 && x.runs[first-1].live <= 2*liveIn(x.runs[first:at+1]) && fitInOne(x.runs[first-1:at+1]) {
			first--
		}
		return x.runs[first : at+1]
	}
	var best []*run
	for first := len(x.runs) - 2; first >= 0 && fitInOne(x.runs[first:]); first-- {
		oldest, all := x.runs[first].live, liveIn(x.runs[first:])
		if oldest*joinFactor <= all || all >= fullRun && oldest*2 <= all {
			best = x.runs[first:]
		}
	}
	return best
}

// fitInOne bounds the new run, and the writes that delete these.
func fitInOne(runs []*run) bool {
	pages := 0
	for _, r := range runs {
		pages += r.pages
	}
	return pages <= largestRun/pageEntries && liveIn(runs) <= largestRun && len(runs) <= 64 && runs[len(runs)-1].end-runs[0].first <= math.MaxUint32
}

func liveIn(runs []*run) (weight int64) {
	for _, r := range runs {
		weight += r.live
	}
	return weight
}

// Rebuild indexes records that were stored without an index, which end before next.
// It returns a step, which must be called again, in later batches, until it is done.
func Rebuild(b *writer.Batch, source Source, next uint64) (step func(*writer.Batch) (done bool, err error), err error) {
	// Even if each of these has a hundred keys, they fit in a run.
	const numbersInRun = 1 << 14
	x, covered, err := open(b, source, next, slog.New(slog.DiscardHandler))
	return func(b *writer.Batch) (bool, error) {
		if merging, err := x.mergeStep(b); merging || err != nil {
			return err != nil, err
		}
		if len(x.recent) < 2 {
			if covered >= next {
				return true, nil
			}
			end := min(next, covered+numbersInRun)
			// With no live weight, the flush reads the records.
			x.recent, covered = []*recent{{first: covered, weight: int64(end - covered)}, {first: end}}, end
		}
		_, err := x.flushStep(b)
		return err != nil, err
	}, err
}
