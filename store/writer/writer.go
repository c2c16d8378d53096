// Package writer runs every change on one goroutine, and syncs many of them in
// one store write. While a batch syncs the next one fills, and nothing that a
// command did or saw is told to anyone before its batch is durable.
package writer

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/halfway/halfway/store"
)

// ErrStopped answers a command that the writer could not see through. After a
// failed write its outcome is unknown.
var ErrStopped = errors.New("the writer has stopped")

const (
	// fetchRounds lets one read lead to the next, as from an id to its record.
	fetchRounds = 2
	// A batch of unhurried commands, with fewer than lingerWrites, waits lingerFor.
	lingerFor    = 2 * time.Millisecond
	lingerWrites = 64
	// Timers may make keepUpFactor writes for each that commands make, and chores choreWrites more.
	keepUpFactor = 3
	choreWrites  = 1024
)

// Command is one change or query.
type Command struct {
	// Want, if set, names the keys that Run will read, through Batch.Want.
	Want func(*Batch)
	// Run does steps until the batch is full. It is called again, in a later
	// batch, until it reports that it is done.
	Run func(*Batch) (done bool)
	// Done gets nil once all of it is durable, or ErrStopped. It must not block.
	Done func(error)
	// Unhurried means that nobody waits for it, so it may wait a moment for a
	// command that needs a sync anyway.
	Unhurried bool
}

// Observer hears of each synced batch.
type Observer func(writes int, took time.Duration)

// Writer owns the state that its commands and timers touch.
type Writer struct {
	store   store.Store
	observe Observer

	mutex   sync.Mutex
	inbox   []*Command
	closing bool
	failure error

	delay   groupCommitDelay
	wake    chan struct{}
	sealed  chan sealedBatch
	synced  chan error
	stopped chan struct{}

	clock   clock
	timers  schedule
	behind  bool // the timers ran out of room, so commands get less of this batch
	backlog []*Command
	filling *Batch
	spare   *Batch // nil while it syncs, as filling.previous
}

type sealedBatch struct {
	writes    []store.Write
	callbacks []func()
	finished  []*Command
}

// Start runs a writer on the store, which nothing else may write to.
func Start(to store.Store, observe Observer) *Writer {
	w := &Writer{
		store:   to,
		observe: observe,
		wake:    make(chan struct{}, 1),
		sealed:  make(chan sealedBatch, 1),
		synced:  make(chan error, 1),
		stopped: make(chan struct{}),
		clock:   clock{started: time.Now()},
	}
	w.filling, w.spare = w.newBatch(), w.newBatch()
	w.filling.number = 1
	go w.fill()
	go w.sync()
	return w
}

func (w *Writer) newBatch() *Batch {
	return &Batch{store: w.store, clock: &w.clock, timers: &w.timers}
}

// Submit queues a command. Commands from one goroutine start in order.
func (w *Writer) Submit(command *Command) {
	w.mutex.Lock()
	closing, wake := w.closing, false
	if !closing {
		w.inbox = append(w.inbox, command)
		wake = w.delay.submitted()
	}
	w.mutex.Unlock()
	if closing {
		command.Done(ErrStopped)
	} else if wake {
		w.signal()
	}
}

// Do submits a command, and waits until it is durable.
func (w *Writer) Do(command Command) error {
	done := make(chan error, 1)
	command.Done = func(err error) { done <- err }
	w.Submit(&command)
	return <-done
}

func (w *Writer) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Stopped is closed when the writer has ended, by Close or by a failed write.
func (w *Writer) Stopped() <-chan struct{} { return w.stopped }

// Close finishes the commands already submitted, and returns the failed write
// that stopped the writer, if one did.
func (w *Writer) Close() error {
	w.mutex.Lock()
	w.closing = true
	w.mutex.Unlock()
	w.signal()
	<-w.stopped
	return w.failure
}

// fill is the writer's goroutine.
func (w *Writer) fill() {
	defer close(w.sealed)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		closing := w.collect()
		w.clock.tick()
		w.runCommands()
		wakeAt := int64(Never)
		if w.spare != nil {
			if !closing {
				w.runTimers()
			}
			if sealAt := w.filling.sealAt(); sealAt <= w.clock.now || sealAt != Never && (closing || len(w.backlog) > 0) {
				if w.handOver(); !closing {
					w.runChores(w.filling.previous.commandWrites())
				}
			} else if wakeAt = min(sealAt, w.timers.next()); closing && len(w.backlog) == 0 {
				return
			}
		}
		var due <-chan time.Time
		if w.spare != nil {
			if len(w.backlog) > 0 {
				continue
			}
			w.filling.Forget()
			if wakeAt != Never {
				alarm.Reset(time.Duration(wakeAt - w.clock.now))
				due = alarm.C
			}
		}
		select {
		case <-w.wake:
		case <-due:
		case err := <-w.synced:
			if err != nil {
				w.fail(err)
				return
			}
			w.spare, w.filling.previous = w.filling.previous, nil
			w.spare.reset()
		}
	}
}

func (w *Writer) collect() (closing bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.backlog = append(w.backlog, w.inbox...)
	clear(w.inbox)
	w.inbox = w.inbox[:0]
	return w.closing
}

// runCommands adds at most a third of a batch, and stops at its half. Timers may go on to two thirds,
// so that deliveries go on under load. The last third is for a step that starts just below its limit.
func (w *Writer) runCommands() {
	batch, share := w.filling, w.store.MaxWrites()/3
	if w.behind {
		share /= 4
	}
	batch.room = min(batch.timerWrites+share, w.store.MaxWrites()/2)
	if batch.Full() {
		return
	}
	for range fetchRounds {
		for _, command := range w.backlog {
			if len(batch.wanted) >= batch.room {
				break // the rest will not run in this batch
			}
			if command.Want != nil {
				command.Want(batch)
			}
		}
		if !batch.Fetch() {
			break
		}
	}
	ran := 0
	for waiting := len(w.backlog); ran < waiting && !batch.Full(); ran++ {
		if command := w.backlog[ran]; command.Run(batch) {
			batch.finished = append(batch.finished, command)
		} else {
			w.backlog = append(w.backlog, command) // a long job waits its turn again
		}
	}
	left := copy(w.backlog, w.backlog[ran:])
	clear(w.backlog[left:])
	w.backlog = w.backlog[:left]
}

// runTimers comes just before a batch is sealed. Chores join in if nothing is waiting for that.
func (w *Writer) runTimers() {
	batch := w.filling
	if batch.sealAt() > w.clock.now {
		w.runChores(batch.commandWrites())
	}
	batch.keepUpTo = len(batch.writes.list) + keepUpFactor*batch.commandWrites()
	w.behind = w.fire(&w.timers.urgent, w.store.MaxWrites()*2/3)
}

// runChores does enough to keep up with the latest commands, and not much more, since the next ones wait meanwhile.
func (w *Writer) runChores(commandWrites int) {
	batch, most := w.filling, w.store.MaxWrites()/3
	batch.keepUpTo = len(batch.writes.list) + keepUpFactor*commandWrites
	if full := w.fire(&w.timers.chores, min(batch.keepUpTo+choreWrites, most)); full && batch.room == most {
		w.behind = true
	}
}

// fire reports whether the timers ran out of room.
func (w *Writer) fire(timers *Heap[*Timer], room int) (full bool) {
	if !timers.Due(w.clock.now) {
		return false
	}
	batch, before := w.filling, len(w.filling.writes.list)
	batch.room, batch.bytes = room, 0
	for timers.Due(w.clock.now) && !batch.Full() {
		timers.Pop().Fire(batch)
	}
	batch.timerWrites += len(batch.writes.list) - before
	return batch.Full()
}

func (w *Writer) handOver() {
	batch := w.filling
	batch.seal()
	w.filling, w.spare = w.spare, nil
	w.filling.number, w.filling.previous = batch.number+1, batch
	w.sealed <- sealedBatch{batch.writes.list, batch.callbacks, batch.finished}
}

// fail gives up on everything not yet durable: memory is now ahead of the store.
func (w *Writer) fail(cause error) {
	w.mutex.Lock()
	w.closing, w.failure = true, fmt.Errorf("write to the store: %w", cause)
	w.mutex.Unlock()
	w.collect()
	finish(w.filling.finished, ErrStopped)
	finish(w.backlog, ErrStopped)
}

// sync is the goroutine that waits for the disk. A batch with no writes passes
// through too, so that what it read from the batch before is durable by then.
func (w *Writer) sync() {
	defer close(w.stopped)
	for batch := range w.sealed {
		err := w.apply(batch.writes)
		if err != nil {
			w.synced <- err
			finish(batch.finished, ErrStopped)
			continue
		}
		// The next batch is sealed only after the send on synced, so holding that back is the delay.
		refilled := w.delay.answering(len(batch.finished))
		if refilled == nil {
			w.synced <- nil
		}
		for _, callback := range batch.callbacks {
			callback()
		}
		finish(batch.finished, nil)
		if refilled != nil {
			w.delay.await(refilled)
			w.synced <- nil
		}
	}
}

func (w *Writer) apply(writes []store.Write) error {
	if len(writes) == 0 {
		if shared, ok := w.store.(store.Shared); ok {
			return shared.Confirm() // only a write shows a takeover, so a former owner would go on answering reads
		}
		return nil
	}
	started := time.Now()
	err := w.store.Apply(writes)
	if err == nil && w.observe != nil {
		w.observe(len(writes), time.Since(started))
	}
	return err
}

func finish(commands []*Command, err error) {
	for _, command := range commands {
		command.Done(err)
	}
}
