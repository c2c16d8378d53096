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

// sharedStatus is the fence's status, which all the jobs write to.
type sharedStatus struct {
	log *slog.Logger

	mutex      sync.Mutex
	fence      api.Fence
	failures   [jobCount]string
	reportedAt time.Time
}

func (s *sharedStatus) change(edit func(*api.Fence)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	edit(&s.fence)
}

// setResult keeps a job's latest error, or nil. It logs only when the fence begins or ceases to fail.
func (s *sharedStatus) setResult(ctx context.Context, job job, err error) {
	if ctx.Err() != nil {
		return
	}
	s.change(func(status *api.Fence) {
		before := status.Error
		s.failures[job] = explain(err)
		switch status.Error = cmp.Or(s.failures[:]...); {
		case before == "" && status.Error != "":
			s.log.Warn("the fence cannot work, and will keep trying", "error", status.Error)
		case before != "" && status.Error == "":
			s.log.Info("the fence works again")
		}
	})
}

// forReport returns the status, and whether it is time to report it.
func (s *sharedStatus) forReport() (_ api.Fence, due bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if due = time.Since(s.reportedAt) > pollPeriod; due {
		s.reportedAt = time.Now()
	}
	return s.fence, due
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
