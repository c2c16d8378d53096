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

// desk holds a member's messages from their arrival until the gateway has
// confirmed their outcome. It outlives sockets, and does no I/O.
type desk struct {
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

func newDesk(ctx context.Context, concurrency int, handle Handler, log *slog.Logger) *desk {
	d := &desk{
		ctx: ctx, concurrency: concurrency, handle: handle, log: log, settled: make(chan struct{}, 1),
		held: map[string]string{}, unconfirmed: map[string]api.ConsumerFrame{},
	}
	d.idle.L = &d.mutex
	return d
}

// accept never blocks: the window bounds what can arrive.
func (d *desk) accept(messages []api.Delivery) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, message := range messages {
		// One that is offered again while its handler runs only takes the new lease.
		if _, known := d.held[message.ID]; !known {
			d.waiting = append(d.waiting, message)
		}
		d.held[message.ID] = message.Receipt
	}
	for range min(len(d.waiting), d.concurrency-d.workers) {
		d.workers++
		go d.work()
	}
}

func (d *desk) work() {
	for message, ok := d.next(); ok; message, ok = d.next() {
		d.settle(message.ID, d.run(message))
	}
}

func (d *desk) next() (message api.Delivery, ok bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.waiting) == 0 || d.ctx.Err() != nil {
		d.workers--
		d.idle.Broadcast()
		return message, false
	}
	message, d.waiting[0] = d.waiting[0], api.Delivery{}
	d.waiting = d.waiting[1:]
	return message, true
}

func (d *desk) run(message api.Delivery) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			d.log.Error("halfway: a handler panicked", "id", message.ID, "topic", message.Topic, "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	if err = d.handle(d.ctx, message); err != nil {
		d.log.Warn("halfway: a handler failed", "id", message.ID, "topic", message.Topic, "attempt", message.Attempt, "error", err)
	}
	return err
}

func (d *desk) settle(id string, failure error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if receipt := d.held[id]; failure == nil {
		d.acks = append(d.acks, receipt)
	} else {
		wish, _ := errors.AsType[nack](failure)
		d.nacks = append(d.nacks, api.ConsumerFrame{
			Type: api.FrameNack, Receipts: []string{receipt}, Reason: reasonOf(failure), Delay: wish.delay, Dead: wish.dead,
		})
	}
	delete(d.held, id)
	select {
	case d.settled <- struct{}{}:
	default:
	}
}

// newFrames returns the outcomes since the last call, and remembers them until they are confirmed.
func (d *desk) newFrames() []api.ConsumerFrame {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	frames := append(framesOf(api.FrameAck, d.acks), d.nacks...)
	d.acks, d.nacks = nil, nil
	for i := range frames {
		d.refs++
		frames[i].Ref = new(strconv.FormatInt(d.refs, 10))
		d.unconfirmed[*frames[i].Ref] = frames[i]
	}
	return frames
}

func (d *desk) confirm(ref string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	delete(d.unconfirmed, ref)
}

func (d *desk) unconfirmedFrames() []api.ConsumerFrame {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return slices.Collect(maps.Values(d.unconfirmed))
}

// receipts names the leases that must not lapse.
func (d *desk) receipts() []string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return slices.Collect(maps.Values(d.held))
}

// disconnected drops the messages that have not begun, as the gateway now offers them to others.
func (d *desk) disconnected() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, message := range d.waiting {
		delete(d.held, message.ID)
	}
	d.waiting = nil
}

// wait returns once no handler runs.
func (d *desk) wait() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for d.workers > 0 {
		d.idle.Wait()
	}
}

func framesOf(kind string, receipts []string) (frames []api.ConsumerFrame) {
	for some := range slices.Chunk(receipts, api.MaxWindow) {
		frames = append(frames, api.ConsumerFrame{Type: kind, Receipts: some})
	}
	return frames
}
