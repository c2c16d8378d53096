package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"

	"github.com/halfway/halfway/api"
)

// inFlight holds a member's messages from their arrival until the gateway has
// confirmed their outcome. It outlives sockets, and does no I/O.
type inFlight struct {
	ctx         context.Context
	concurrency int
	handle      Handler
	log         *slog.Logger
	settled     chan struct{} // signals that newFrames has something

	mutex       sync.Mutex
	idle        sync.Cond
	workers     int
	waiting     []api.Delivery
	held        map[string]string // the latest receipt of each waiting or running message, by id
	acks        []string
	nacks       []api.ConsumerFrame
	unconfirmed map[string]api.ConsumerFrame // by ref
	refs        int64
}

func newInFlight(ctx context.Context, concurrency int, handle Handler, log *slog.Logger) *inFlight {
	f := &inFlight{
		ctx: ctx, concurrency: concurrency, handle: handle, log: log, settled: make(chan struct{}, 1),
		held: map[string]string{}, unconfirmed: map[string]api.ConsumerFrame{},
	}
	f.idle.L = &f.mutex
	return f
}

// accept never blocks: the window bounds what can arrive.
func (f *inFlight) accept(messages []api.Delivery) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, message := range messages {
		// One that is offered again while its handler runs only takes the new lease.
		if _, known := f.held[message.ID]; !known {
			f.waiting = append(f.waiting, message)
		}
		f.held[message.ID] = message.Receipt
	}
	for range min(len(f.waiting), f.concurrency-f.workers) {
		f.workers++
		go f.work()
	}
}

func (f *inFlight) work() {
	for message, ok := f.next(); ok; message, ok = f.next() {
		f.settle(message.ID, f.handle.recovering(f.ctx, message, f.log))
	}
}

func (f *inFlight) next() (message api.Delivery, ok bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.waiting) == 0 || f.ctx.Err() != nil {
		f.workers--
		f.idle.Broadcast()
		return message, false
	}
	message, f.waiting[0] = f.waiting[0], api.Delivery{}
	f.waiting = f.waiting[1:]
	return message, true
}

// recovering runs the handler, and makes an error of a panic.
func (handle Handler) recovering(ctx context.Context, message api.Delivery, log *slog.Logger) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			log.Error("halfway: a handler panicked", "id", message.ID, "topic", message.Topic, "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	if err = handle(ctx, message); err != nil {
		log.Warn("halfway: a handler failed", "id", message.ID, "topic", message.Topic, "attempt", message.Attempt, "error", err)
	}
	return err
}

func (f *inFlight) settle(id string, failure error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if receipt := f.held[id]; failure == nil {
		f.acks = append(f.acks, receipt)
	} else {
		asked, _ := errors.AsType[nack](failure)
		f.nacks = append(f.nacks, api.ConsumerFrame{
			Type: api.FrameNack, Receipts: []string{receipt}, Reason: reasonOf(failure), Delay: asked.delay, Dead: asked.dead, Snooze: asked.snooze,
		})
	}
	delete(f.held, id)
	select {
	case f.settled <- struct{}{}:
	default:
	}
}

// newFrames returns the outcomes since the last call, and remembers them until they are confirmed.
func (f *inFlight) newFrames() []api.ConsumerFrame {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	frames := append(framesOf(api.FrameAck, f.acks), f.nacks...)
	f.acks, f.nacks = nil, nil
	for i := range frames {
		f.refs++
		frames[i].Ref = new(strconv.FormatInt(f.refs, 10))
		f.unconfirmed[*frames[i].Ref] = frames[i]
	}
	return frames
}

func (f *inFlight) confirm(ref string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	delete(f.unconfirmed, ref)
}

func (f *inFlight) unconfirmedFrames() []api.ConsumerFrame {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Collect(maps.Values(f.unconfirmed))
}

// receipts names the leases that must not lapse.
func (f *inFlight) receipts() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Collect(maps.Values(f.held))
}

// disconnected drops the messages that have not begun, as the gateway now offers them to others.
func (f *inFlight) disconnected() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, message := range f.waiting {
		delete(f.held, message.ID)
	}
	f.waiting = nil
}

// wait returns once no handler runs.
func (f *inFlight) wait() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for f.workers > 0 {
		f.idle.Wait()
	}
}

func framesOf(kind string, receipts []string) (frames []api.ConsumerFrame) {
	for some := range slices.Chunk(receipts, api.MaxWindow) {
		frames = append(frames, api.ConsumerFrame{Type: kind, Receipts: some})
	}
	return frames
}
