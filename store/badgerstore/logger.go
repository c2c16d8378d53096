package badgerstore

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

// logger passes Badger's log on, and latches the first failure: some, Badger
// reports in no other way.
type logger struct {
	pace
	log      *slog.Logger
	failed   atomic.Pointer[error]
	surveyed atomic.Uint64 // the one file that the collector may rewrite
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

func (l *logger) Errorf(format string, args ...any) {
	// A value that cannot be read is its reader's error, and stops nothing else.
	for _, ofOneRead := range []string{"Unable to read", "Key: "} {
		if strings.HasPrefix(format, ofOneRead) {
			return
		}
	}
	l.log.Error("the store has failed", "error", l.fail(fmt.Errorf("badger: %s", firstLine(fmt.Sprintf(format, args...)))))
}

func (l *logger) Warningf(format string, args ...any) {
	l.log.Warn("badger: " + firstLine(fmt.Sprintf(format, args...)))
}

// notSurveyed is the panic that stops the collector before it starts on a file.
type notSurveyed struct{}

func (l *logger) Infof(format string, args ...any) {
	if format == "Rewriting fid: %d" && args[0] != uint32(l.surveyed.Load()) {
		panic(notSurveyed{})
	}
}

// firstLine leaves out the stack traces that Badger's errors carry.
func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
