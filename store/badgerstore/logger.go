package badgerstore

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

// logger passes Badger's log on, and latches the first failure: some, Badger
// reports in no other way.
type logger struct {
	pace
	log    *slog.Logger
	failed atomic.Pointer[error]
	stop   atomic.Pointer[func(format string, args []any) bool]
}

func (l *logger) failure() error {
	if err := l.failed.Load(); err != nil {
		return *err
	}
	return nil
}

// fail latches an error, and returns it.
func (l *logger) fail(err error) error {
	if err != nil {
		l.failed.CompareAndSwap(nil, &err)
	}
	return err
}

// report is fail for background work, which has no caller to tell.
func (l *logger) report(err error) { l.log.Error("the store has failed", "error", l.fail(err)) }

func (l *logger) Errorf(format string, args ...any) {
	// A value that cannot be read is its reader's error, and stops nothing else.
	for _, ofOneRead := range []string{"Unable to read", "Key: "} {
		if strings.HasPrefix(format, ofOneRead) {
			return
		}
	}
	l.report(fmt.Errorf("badger: %s", firstLine(fmt.Sprintf(format, args...))))
}

func (l *logger) Warningf(format string, args ...any) {
	l.log.Warn("badger: " + firstLine(fmt.Sprintf(format, args...)))
}

// errInterrupted ends one of Badger's long calls, as a panic and then as its error.
var errInterrupted = errors.New("interrupted")

// interruptible runs a call that takes no context, and asks stop at each line that
// Badger logs. Stop must say yes only to a line from the caller's goroutine, with no lock held.
func (l *logger) interruptible(call func() error, stop func(format string, args []any) bool) (err error) {
	l.stop.Store(&stop)
	defer func() {
		l.stop.Store(nil)
		if cause := recover(); cause == errInterrupted { //nolint:errorlint // It is never wrapped.
			err = errInterrupted
		} else if cause != nil {
			panic(cause)
		}
	}()
	return call()
}

func (l *logger) Infof(format string, args ...any) {
	if stop := l.stop.Load(); stop != nil && (*stop)(format, args) {
		panic(errInterrupted)
	}
}

// firstLine leaves out the stack traces that Badger's errors carry.
func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
