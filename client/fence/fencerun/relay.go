package fencerun

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence/fencesql"
)

const (
	// refusedPause is how long refused rows are left alone, unless there are so many that trying them is slow.
	refusedPause = 5 * time.Second
	// requestBytes is under the 1 MiB that proxies commonly allow.
	requestBytes = 900 << 10
	// mostShown bounds the refusals and differences in a status.
	mostShown = 20
	// mostHeld bounds the keys in a report. Past it, every key is said to be held.
	mostHeld = 500
)

// Relay publishes carried rows in order. A row that the gateway refuses is kept, and so are
// the later rows with its ordering keys. Several relays may share a table with no lock:
// publishing a txId again changes nothing, and each keeps the order by itself.
type Relay struct {
	fence Fence
	log   *slog.Logger
	// rows is how many go in the next request. It falls to one after a failure, and grows again.
	rows int
	round

	// In a backlog, while the gateway takes one page, the database settles the one before and reads the one after.
	settling []int64 // by seq
	settled  errgroup.Group
}

// round is what the relay knows of the refused rows. It passes over them until the round ends, and then tries them all again.
type round struct {
	ends     time.Time
	through  int64             // the greatest seq that it has refused
	held     map[string]string // by topic/orderingKey, the refused row that it waits behind
	refused  int
	refusals []api.FenceRefusal
	// ahead is the next page, if it has been read. It lacks the refused rows, so it ends with the round.
	ahead []fencesql.Carried
}

// NewRelay returns a relay for one goroutine.
func (f Fence) NewRelay(log *slog.Logger) *Relay {
	return &Relay{fence: f, log: log, rows: fencesql.PageRows}
}

// Held lists the keys that wait behind a refused row, as a report has them.
func (r *Relay) Held() []string {
	if len(r.held) > mostHeld {
		return []string{"*"}
	}
	return slices.Collect(maps.Keys(r.held))
}

// Step publishes one page. Unless there are more, it has seen to every row that had committed when it was called.
func (r *Relay) Step(ctx context.Context) (found, more bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if time.Now().After(r.ends) {
		r.round = round{through: math.MinInt64, held: map[string]string{}}
	}
	started := time.Now()
	// Rows may have committed since a page was read ahead, so there may be more after it.
	rows, more := r.ahead, true
	if r.ahead = nil; len(rows) == 0 {
		rows, more, err = r.fence.Tables.NextCarried(bounded, r.through, r.settling)
	}
	p := page{Relay: r, newRefusals: map[string][]string{}}
	if err == nil {
		var reading errgroup.Group
		if through, skip := r.through, appendSeqs(slices.Clone(r.settling), rows); more {
			reading.Go(func() (err error) {
				r.ahead, _, err = r.fence.Tables.NextCarried(bounded, through, skip)
				return err
			})
		}
		err = errors.Join(p.publish(bounded, rows), p.saveRefusals(bounded), reading.Wait())
	}
	if err = errors.Join(err, r.awaitSettled()); len(p.published) > 0 {
		r.settle(ctx, p.published)
	}
	if !more || err != nil {
		err = errors.Join(err, r.awaitSettled())
	}
	// A round lasts longer the more time refused rows take, so that trying them is about a tenth of the work.
	switch took := time.Since(started); {
	case err != nil:
		r.ends = time.Time{} // the refusals may not have been saved, so start a new round
	case r.ends.IsZero():
		r.ends = time.Now().Add(refusedPause + 10*took)
	case len(p.published) < len(rows):
		r.ends = r.ends.Add(10 * took)
	}
	return len(rows) > 0, more, err
}

func (r *Relay) settle(ctx context.Context, rows []fencesql.Carried) {
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.TxID
	}
	r.settling = appendSeqs(r.settling, rows)
	r.settled.Go(func() error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return r.fence.Tables.Settle(ctx, ids)
	})
}

func appendSeqs(seqs []int64, rows []fencesql.Carried) []int64 {
	for _, row := range rows {
		seqs = append(seqs, row.Seq)
	}
	return seqs
}

func (r *Relay) awaitSettled() error {
	err := r.settled.Wait()
	r.settling, r.settled = nil, errgroup.Group{}
	return err
}
