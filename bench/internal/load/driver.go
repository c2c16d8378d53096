package load

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/halfway/halfway/bench/internal/site"
)

// The events that a driver writes: a kind, a seq and nanoseconds.
const (
	eventBytes      = 1 + 8 + 8
	eventReady      = 'R'
	eventCommitting = 'C'
	eventFinished   = 'F'
	eventArrived    = 'A'
	eventStopped    = 'S'
)

// A driver is a program in another language that produces and consumes. It writes events to
// stdout, for the ledger. One byte on its stdin starts the producers, and the next stops them.
type driver struct {
	commands io.Writer
	stopped  chan struct{}
}

// DriveBy has the system's load come from the driver that command makes.
func (sys *System) DriveBy(s *site.Site, command func(*Load) *exec.Cmd) {
	d := &driver{stopped: make(chan struct{})}
	sys.Produce = d.produce
	sys.Consume = func(l *Load) (err error) {
		cmd := command(l)
		if d.commands, err = cmd.StdinPipe(); err != nil {
			return err
		}
		events, err := cmd.StdoutPipe()
		if err != nil {
			return err
		}
		context.AfterFunc(l.Ctx, func() { _ = events.Close() })
		process, err := s.Start(cmd, syscall.SIGKILL, func() error { return nil })
		if err != nil {
			return err
		}
		sys.generatorPIDs = []int{process.PID()}
		ready := make(chan struct{})
		l.Spawn(func() error { return d.readEvents(l, bufio.NewReaderSize(events, 1<<16), ready) })
		return l.awaitClosed(ready)
	}
}

func (d *driver) readEvents(l *Load, events io.Reader, ready chan struct{}) error {
	for event := make([]byte, eventBytes); ; {
		if _, err := io.ReadFull(events, event); err != nil {
			return fmt.Errorf("read from the driver: %w", err)
		}
		seq, nanos := binary.BigEndian.Uint64(event[1:]), time.Duration(binary.BigEndian.Uint64(event[9:]))
		switch event[0] {
		case eventReady:
			close(ready)
		case eventCommitting:
			l.expect(seq, nanos)
		case eventFinished:
			l.finished(1, nanos)
		case eventArrived:
			l.Arrived(seq, nanos)
		case eventStopped:
			close(d.stopped)
		default:
			return fmt.Errorf("the driver wrote %q", event)
		}
	}
}

func (d *driver) produce(l *Load) error {
	l.concurrency.Store(int64(l.Producers))
	if _, err := d.commands.Write([]byte{0}); err != nil {
		return err
	}
	for !l.Stopping.Load() {
		if err := site.Sleep(l.Ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	if _, err := d.commands.Write([]byte{0}); err != nil {
		return err
	}
	return l.awaitClosed(d.stopped)
}

func (l *Load) awaitClosed(done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-l.Ctx.Done():
		return context.Cause(l.Ctx)
	}
}
