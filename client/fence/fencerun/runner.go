package fencerun

import (
	"context"
	"fmt"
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
	// Connections is how many a Runner uses at most: one for each of its jobs, and a second for the relay.
	Connections = 5

	// pollPeriod is how often an idle relay looks for rows, and how soon a failed job tries again.
	pollPeriod = 250 * time.Millisecond
	// gatherPeriod spaces the reads for checks, so that under load each answers many.
	gatherPeriod = 10 * time.Millisecond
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
	board   board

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
		board: board{log: log, status: api.Fence{Database: config.Database}},
		asked: make(chan Question, mostQueued), rowless: make(chan Question, mostQueued), catchUp: make(chan string, 1),
	}
}

// Run works until ctx ends, through any failure of the database or the gateway.
func (r *Runner) Run(ctx context.Context) {
	var jobs sync.WaitGroup
	jobs.Go(func() { r.answerAll(ctx, findJob, r.asked, r.find) })
	jobs.Go(func() { r.answerAll(ctx, raceJob, r.rowless, r.race) })
	jobs.Go(func() { r.relayAll(ctx) })
	jobs.Go(func() { r.keepUp(ctx) })
	r.dispatch(ctx)
	jobs.Wait()
}

// dispatch hands the gateway's work to the jobs, and tells it how they are doing.
func (r *Runner) dispatch(ctx context.Context) {
	for ctx.Err() == nil {
		work, err := r.Gateway.Work(ctx)
		if err == nil {
			r.handOut(work)
			if status, due := r.board.news(); due {
				err = r.Gateway.Report(ctx, api.FenceReport{Status: &status})
			}
		}
		if r.board.note(ctx, dispatchJob, err); err != nil {
			sleep(ctx, pollPeriod)
		}
	}
}

func (r *Runner) handOut(work api.FenceWork) {
	r.unreconciled.Store(&work.Reconcile)
	now := time.Now()
	for _, check := range work.Checks {
		offer(r.asked, Question{TxID: check.TxID, At: now.Add(-time.Duration(check.AgeMs) * time.Millisecond)})
	}
	if work.CatchUp != "" {
		poll(r.catchUp) // a later ticket stands for the earlier ones too
		offer(r.catchUp, work.CatchUp)
	}
}

// offer drops what there is no room for, since the gateway asks again.
func offer[T any](queue chan<- T, value T) {
	select {
	case queue <- value:
	default:
	}
}

func poll[T any](queue <-chan T) (value T) {
	select {
	case value = <-queue:
	default:
	}
	return value
}

// answerAll takes from a queue all that waits, again and again.
func (r *Runner) answerAll(ctx context.Context, job job, queue <-chan Question, answer func(context.Context, []Question) ([]api.FenceAnswer, error)) {
	for ctx.Err() == nil {
		var questions []Question
		select {
		case first := <-queue:
			questions = append(questions, first)
		case <-time.After(patience):
			r.board.note(ctx, job, nil) // whatever it failed at has been decided in another way
			continue
		case <-ctx.Done():
			return
		}
		for len(queue) > 0 && len(questions) < fencesql.PageRows {
			questions = append(questions, <-queue)
		}
		next := time.Now().Add(gatherPeriod)
		bounded, cancel := context.WithTimeout(ctx, patience/2)
		answers, err := answer(bounded, questions)
		cancel()
		if r.board.note(ctx, job, err); err != nil {
			r.config.Reconnect()
			next = time.Now().Add(pollPeriod)
		}
		if len(answers) > 0 {
			_ = r.Gateway.Report(ctx, api.FenceReport{Answers: answers}) // or else it asks again
		}
		if len(queue) < fencesql.PageRows || err != nil {
			sleep(ctx, time.Until(next))
		}
	}
}

func (r *Runner) find(ctx context.Context, questions []Question) ([]api.FenceAnswer, error) {
	if !r.prepared.Load() {
		return unknown(questions), nil // the relay's job says why
	}
	answers, rowless, err := r.Find(ctx, questions)
	if err != nil {
		return append(answers, unknown(rowless)...), fmt.Errorf("read the fence table: %w", err)
	}
	for _, question := range rowless {
		offer(r.rowless, question)
	}
	return answers, nil
}

func (r *Runner) race(ctx context.Context, rowless []Question) ([]api.FenceAnswer, error) {
	answers, err := Decide(ctx, r.Tables.DecideEnded, rowless)
	if err != nil {
		err = fmt.Errorf("write to the fence table: %w", err)
	}
	return answers, err
}

// relayAll also prepares the table, at first and after each failure.
func (r *Runner) relayAll(ctx context.Context) {
	relay, since := r.NewRelay(r.board.log), r.started
	var ticket string
	var inspected time.Time
	for failing := true; ctx.Err() == nil; {
		var found, more bool
		var err error
		if failing {
			if err = r.prepare(ctx, since); err == nil {
				since, inspected = time.Time{}, time.Time{}
			}
		}
		if err == nil {
			found, more, err = relay.Step(ctx)
		}
		if err == nil && (time.Since(inspected) > time.Second || found && !more && relay.refused > 0) {
			inspected, err = time.Now(), r.inspect(ctx, relay, more)
		}
		r.board.note(ctx, relayJob, err)
		if ticket != "" && (!more || err != nil) {
			report := api.FenceReport{CaughtUp: ticket, Held: relay.Held()}
			if ticket = ""; err != nil {
				report.Behind = explain(err)
			}
			_ = r.Gateway.Report(ctx, report) // or else the halves that wait are refused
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
			pause = gatherPeriod
		}
		select {
		case ticket = <-r.catchUp:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// prepare lets a new table answer for the halves since the runner started. One that
// has to be made again has lost its rows, and answers only from now on: since is then zero.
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

// inspect finds out what the status shows, and whether the database is still the primary.
func (r *Runner) inspect(ctx context.Context, relay *Relay, backlog bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	carried := relay.refused
	_, err := r.Tables.Clock(ctx)
	if err == nil && backlog {
		carried, err = r.Tables.CountCarried(ctx, mostCounted)
	}
	r.board.change(func(status *api.Fence) {
		status.Carried, status.Refused, status.Refusals = min(carried, mostCounted), relay.refused, relay.refusals
	})
	return err
}
