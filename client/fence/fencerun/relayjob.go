package fencerun

import (
	"context"
	"time"

	"github.com/halfway/halfway/api"
)

// relayAll publishes carried rows until ctx ends. It prepares the table at first, and after each failure.
// New halves with ordering keys wait at the gateway under a ticket, which it reports once it has caught up.
func (r *Runner) relayAll(ctx context.Context) {
	relay, since := r.NewRelay(r.status.log), r.started
	var ticket string
	var refreshed time.Time
	for failing := true; ctx.Err() == nil; {
		var found, more bool
		var err error
		if failing {
			if err = r.prepare(ctx, since); err == nil {
				since, refreshed = time.Time{}, time.Time{}
			}
		}
		if err == nil {
			found, more, err = relay.Step(ctx)
		}
		if err == nil && (time.Since(refreshed) > time.Second || found && !more && relay.refused > 0) {
			refreshed, err = time.Now(), r.refreshStatus(ctx, relay, more)
		}
		r.status.setResult(ctx, relayJob, err)
		if ticket != "" && (!more || err != nil) {
			report := api.FenceReport{CaughtUp: ticket, Held: relay.Held()}
			if ticket = ""; err != nil {
				report.Behind = explain(err)
			}
			_ = r.Gateway.Report(ctx, report) // if this fails, the halves that wait get 503
		}
		if failing = err != nil; failing {
			r.config.Reconnect()
			sleep(ctx, pollPeriod/5)
		}
		if more && !failing {
			continue
		}
		pause := pollPeriod
		if found && !failing {
			pause = busyPollPeriod
		}
		select {
		case ticket = <-r.catchUp:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// prepare creates or migrates the table. A new table may roll back only halves that are younger than since.
// That is the runner's start at first. Later it is zero, which means now: the table was dropped, and its rows are lost.
func (r *Runner) prepare(ctx context.Context, since time.Time) error {
	if r.prepared.Load() {
		quick, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if _, err := r.Tables.Clock(quick); err == nil || quick.Err() != nil {
			return err
		}
	}
	if since.IsZero() {
		since = time.Now()
	}
	ctx, cancel := context.WithTimeout(ctx, migrationPatience)
	defer cancel()
	err := r.Tables.PrepareFence(ctx, since)
	if err == nil {
		r.prepared.Store(true)
	}
	return err
}

// refreshStatus finds out what the status shows, and whether the database is still the primary.
func (r *Runner) refreshStatus(ctx context.Context, relay *Relay, backlog bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	carried := relay.refused
	_, err := r.Tables.Clock(ctx)
	if err == nil && backlog {
		carried, err = r.Tables.CountCarried(ctx, mostCounted)
	}
	r.status.change(func(status *api.Fence) {
		status.Carried, status.Refused, status.Refusals = min(carried, mostCounted), relay.refused, relay.refusals
	})
	return err
}
