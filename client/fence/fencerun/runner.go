package fencerun

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence/fencesql"
)

const (
	// DefaultKeep is how long rows are kept.
	DefaultKeep = 7 * 24 * time.Hour
	// Connections is how many a Runner uses at most: one for each of its jobs, and a second for the relay, which borrows more in a backlog.
	Connections = 5

	// pollPeriod is how often an idle relay looks for rows, and how soon a failed job tries again.
	pollPeriod = 250 * time.Millisecond
	// busyPollPeriod is how soon a relay that has just found rows looks again.
	busyPollPeriod = 10 * time.Millisecond
	// gatherPeriod spaces the reads for checks, so that under load each answers many. Every recheck waits half of it.
	gatherPeriod = time.Millisecond
	// migrationPatience lets a large old table be rewritten.
	migrationPatience = time.Hour
	mostCounted       = 10_000
	mostQueued        = 4 * fencesql.PageRows
)

// Config is a Runner's settings.
type Config struct {
	Tables *fencesql.Tables
	// Database is how the table's place is shown.
	Database string
	// Reconnect drops the idle connections, which after a failure may lead to a former primary.
	Reconnect func()
	Keep      time.Duration
}

// Runner does all of one fence's work for a gateway. Each job has a goroutine, so that none holds up another.
type Runner struct {
	Fence
	config  Config
	started time.Time
	status  sharedStatus

	prepared     atomic.Bool
	unreconciled atomic.Pointer[string] // the epoch that waits to be reconciled, or ""; nil until the gateway has said
	asked        chan Question
	rowless      chan Question
	catchUp      chan string
}

// NewRunner touches neither the database nor the gateway.
func NewRunner(config Config, gateway Gateway, log *slog.Logger) *Runner {
	return &Runner{
		Fence: Fence{Tables: config.Tables, Gateway: gateway}, config: config, started: time.Now(),
		status: sharedStatus{log: log, fence: api.Fence{Database: config.Database}},
		asked:  make(chan Question, mostQueued), rowless: make(chan Question, mostQueued), catchUp: make(chan string, 1),
	}
}

// Run works until ctx ends, through any failure of the database or the gateway.
func (r *Runner) Run(ctx context.Context) {
	var jobs sync.WaitGroup
	jobs.Go(func() { r.answerAll(ctx, findJob, r.asked, r.find) })
	jobs.Go(func() { r.answerAll(ctx, raceJob, r.rowless, r.race) })
	jobs.Go(func() { r.relayAll(ctx) })
	jobs.Go(func() { r.reconcileOrPurge(ctx) })
	r.dispatch(ctx)
	jobs.Wait()
}

// dispatch hands the gateway's work to the jobs, and tells it how they are doing.
func (r *Runner) dispatch(ctx context.Context) {
	for ctx.Err() == nil {
		work, err := r.Gateway.Work(ctx)
		if err == nil {
			r.handOut(work)
			if status, due := r.status.forReport(); due {
				err = r.Gateway.Report(ctx, api.FenceReport{Status: &status})
			}
		}
		if r.status.setResult(ctx, dispatchJob, err); err != nil {
			sleep(ctx, pollPeriod)
		}
	}
}

func (r *Runner) handOut(work api.FenceWork) {
	r.unreconciled.Store(&work.Reconcile)
	now := time.Now()
	for _, check := range work.Checks {
		trySend(r.asked, Question{TxID: check.TxID, At: now.Add(-time.Duration(check.AgeMs) * time.Millisecond)})
	}
	if work.CatchUp != "" {
		tryReceive(r.catchUp) // a later ticket stands for the earlier ones too
		trySend(r.catchUp, work.CatchUp)
	}
}

// trySend drops what there is no room for, since the gateway asks again.
func trySend[T any](queue chan<- T, value T) {
	select {
	case queue <- value:
	default:
	}
}

func tryReceive[T any](queue <-chan T) (value T) {
	select {
	case value = <-queue:
	default:
	}
	return value
}
