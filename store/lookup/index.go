// Package lookup finds records, which are stored under growing numbers, by names
// that users choose: one unique id each, and any number of keys.
//
// Such names are random, so a stored key for each would touch another page of the
// store for every record. Here the newest names are in memory, and the others in
// runs: hash tables that are written once for a range of numbers. Nothing is deleted
// from a run. So a look-up gives candidates, and the caller must read their records to be sure.
package lookup

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// Names are what one record is found by. No key appears twice.
type Names struct {
	Number uint64
	ID     string
	Keys   []string
}

// weight is the most entries that the record has in either table of a run.
func (n *Names) weight() int64 { return int64(max(1, len(n.Keys))) }

// Source visits up to limit of the records with first <= number < end, the newest
// first. It must not keep using the Keys that it has passed.
type Source func(from store.Reader, first, end uint64, limit int, visit func(Names)) error

// Index is a state machine that runs on the writer's goroutine.
type Index struct {
	source Source
	log    *slog.Logger

	runs   []*run    // in order of their ranges
	recent []*recent // the numbers after those of the runs; new ones go to the last
	next   uint64    // no record has this number yet, or a later one
	lastID uint64
	absent absentIDs

	timer      writer.Timer
	flush      *build // of the oldest recent names
	merge      *build // of runs
	quietUntil int64  // after a fault
}

// Load reads the list of runs, and the records that they do not cover, which end before next.
func Load(b *writer.Batch, source Source, next uint64, log *slog.Logger) (*Index, error) {
	x, covered, err := open(b, source, next, log)
	if err != nil {
		return nil, err
	}
	newest := newRecent(covered)
	x.recent = []*recent{newest}
	for end, more := next, true; more && err == nil; {
		count := 0
		err = source(b, covered, end, readStep, func(names Names) {
			newest.add(b.Now(), names)
			end, count = names.Number, count+1
		})
		more = count == readStep
	}
	b.Later(&x.timer)
	return x, err
}

func open(b *writer.Batch, source Source, next uint64, log *slog.Logger) (x *Index, covered uint64, err error) {
	x = &Index{source: source, log: log, next: next}
	x.timer = writer.Timer{Fire: x.work, Chore: true}
	runs, err := readRuns(b)
	for _, r := range runs {
		if x.lastID = max(x.lastID, r.id); r.complete {
			x.runs = append(x.runs, r)
		} else {
			r.delete(b)
		}
	}
	if err == nil {
		covered, err = record.GetNumber(b, record.LookupEndKey)
	}
	return x, covered, err
}

// Add takes a new record, whose number is greater than all before it.
func (x *Index) Add(b *writer.Batch, names Names) {
	newest := x.recent[len(x.recent)-1]
	x.absent.remove(xxhash.Sum64String(names.ID))
	newest.add(b.Now(), names)
	if x.next = names.Number + 1; newest.weight >= recentWeight {
		x.recent = append(x.recent, newRecent(x.next))
		b.Later(&x.timer)
	} else if !x.timer.Queued() && newest.weight >= smallestFlush {
		b.Set(&x.timer, newest.since+int64(recentFor))
	}
}

// Remove notes that a record has gone. Its entries stay: the count only shows when a run is worth building again.
func (x *Index) Remove(b *writer.Batch, names Names) {
	for _, building := range [...]*build{x.flush, x.merge} {
		if building != nil && building.unread <= names.Number && names.Number < building.end {
			building.live -= names.weight()
		}
	}
	for _, newer := range slices.Backward(x.recent) {
		if newer.first <= names.Number {
			newer.live -= names.weight()
			return
		}
	}
	at, found := slices.BinarySearchFunc(x.runs, names.Number, func(r *run, number uint64) int {
		if number < r.first {
			return 1
		}
		return min(0, cmp.Compare(r.end-1, number))
	})
	if found {
		r := x.runs[at]
		r.live -= names.weight()
		if r.save(b); r.needsRebuild() {
			b.SetBy(&x.timer, b.Now()+int64(recentFor))
		}
	}
}
