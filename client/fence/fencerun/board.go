package fencerun

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/halfway/halfway/api"
)

// maxErrorBytes has room for the SQL that a login may not run.
const maxErrorBytes = 4 << 10

// job is one of a Runner's goroutines. The failure of an earlier one is shown first, as the likelier cause.
type job int

const (
	relayJob job = iota
	findJob
	raceJob
	upkeepJob
	dispatchJob
	jobCount
)

// board is where the jobs post how they are doing.
type board struct {
	log *slog.Logger

	mutex    sync.Mutex
	status   api.Fence
	failures [jobCount]string
	toldAt   time.Time
}

func (b *board) change(edit func(*api.Fence)) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	edit(&b.status)
}

// note logs only when the fence begins or ceases to fail.
func (b *board) note(ctx context.Context, job job, err error) {
	if ctx.Err() != nil {
		return
	}
	b.change(func(status *api.Fence) {
		before := status.Error
		b.failures[job] = explain(err)
		switch status.Error = cmp.Or(b.failures[:]...); {
		case before == "" && status.Error != "":
			b.log.Warn("the fence cannot work, and will keep trying", "error", status.Error)
		case before != "" && status.Error == "":
			b.log.Info("the fence works again")
		}
	})
}

// news returns the status, and whether it is time to report it.
func (b *board) news() (_ api.Fence, due bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if due = time.Since(b.toldAt) > pollPeriod; due {
		b.toldAt = time.Now()
	}
	return b.status, due
}

func explain(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return api.Shorten("no answer in time, as when a host is down or a synchronous standby is stopped: "+err.Error(), maxErrorBytes)
	}
	return api.Shorten(err.Error(), maxErrorBytes)
}
