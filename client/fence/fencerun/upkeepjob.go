package fencerun

import (
	"context"
	"fmt"
	"time"

	"github.com/halfway/halfway/api"
)

// lateCommitTime is how long after a restore a transaction from before it may still commit.
const lateCommitTime = 5 * time.Minute

// reconcileOrPurge compares the table with the gateway after a restore or a rewind, until they agree or an
// operator dismisses the differences. It purges only at other times, so the rows that show what was lost stay.
func (r *Runner) reconcileOrPurge(ctx context.Context) {
	var doing string // the epoch, or "" for purging
	var next, final time.Time
	for sleep(ctx, pollPeriod) {
		epoch := r.unreconciled.Load()
		if epoch == nil || !r.prepared.Load() || *epoch == doing && time.Now().Before(next) {
			continue
		}
		if *epoch != doing {
			r.status.change(func(status *api.Fence) { status.Reconciliation = nil })
			final = time.Now().Add(min(lateCommitTime, r.config.Keep/10))
		}
		doing = *epoch
		started, pause := time.Now(), min(r.config.Keep/10, time.Minute)
		var err error
		if doing == "" {
			if _, _, err = r.Purge(ctx, r.config.Keep); err != nil {
				err = fmt.Errorf("purge the fence table: %w", err)
			}
		} else if pause, err = 2*time.Second, r.reconcileAll(ctx, doing, started.After(final)); err != nil {
			err = fmt.Errorf("reconcile: %w", err)
		}
		// A long run earns a long pause, to spare the database. The wait for a step that
		// failed does not count, or the fence would show as failing long after it could work again.
		worked := time.Since(started)
		if r.status.setResult(ctx, upkeepJob, err); err != nil {
			pause, worked = time.Second, worked-patience
		}
		next = time.Now().Add(max(pause, min(10*worked, time.Hour)))
	}
}

// reconcileAll shows the first differences as it finds them. A later run replaces them when it ends.
// If it is final and nothing differs, the epoch has been reconciled.
func (r *Runner) reconcileAll(ctx context.Context, epoch string, final bool) error {
	result := api.Reconciliation{Differences: []api.Difference{}}
	var earlier api.Reconciliation
	for request := (api.ReconcileRequest{}); result.FinishedAt.IsZero(); {
		page, err := r.Reconcile(ctx, request)
		if err != nil || *r.unreconciled.Load() != epoch {
			return err
		}
		result.Compared += page.Compared
		for _, difference := range page.Items {
			if Differs(difference.Kind) {
				if result.Differing++; len(result.Differences) < mostShown {
					result.Differences = append(result.Differences, difference)
				}
			}
		}
		if request.Cursor = page.NextCursor; page.NextCursor == "" {
			result.FinishedAt = time.Now().UTC().Truncate(time.Millisecond)
		}
		r.status.change(func(status *api.Fence) {
			if shown := status.Reconciliation; shown != nil && !shown.FinishedAt.IsZero() {
				earlier = *shown
			}
			if earlier.FinishedAt.IsZero() || !result.FinishedAt.IsZero() {
				if status.Reconciliation = nil; result.Differing > 0 {
					status.Reconciliation = new(result)
				}
			}
		})
	}
	if result.Differing == 0 && final {
		return r.Gateway.Report(ctx, api.FenceReport{Reconciled: epoch})
	}
	if result.Differing > earlier.Differing {
		r.status.log.Warn("the fence table and the gateway differ, as after a restore: run 'gateway reconcile'", "transactions", result.Differing)
	}
	return nil
}
