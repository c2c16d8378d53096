// Package broker is the only way into a namespace. It assembles the writer, the
// ledger, the queue and the checker, and keeps off the writer's goroutine all
// that can be done elsewhere: validation, searching, and reading bodies. Its
// methods return once what they did or saw is durable.
package broker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker/checker"
	"github.com/halfway/halfway/internal/access"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

// DefaultRetention is how long acknowledged messages and decided transactions are kept.
const DefaultRetention = 72 * time.Hour

const defaultSockets = 8192

// Caller asks a producer about a transaction.
type Caller interface {
	Call(ctx context.Context, check txn.Check, messages [][]byte) txn.Outcome
}

// Config holds the broker's settings. A zero field takes its default.
type Config struct {
	Checks       txn.CheckSettings
	Retention    time.Duration
	MaxUndecided int
	Resources    *Resources
	Guard        webhook.Guard
	Fences       Fences
	// Caller and Push replace the webhook calls.
	Caller Caller
	Push   func(ctx context.Context, call webhook.Call) (webhook.Reply, error)
	// Disk reports the latest state of the disk under the store, or nil.
	Disk func() *api.Disk
	// OnBatch, OnCheck and OnPush are told of each sync and each call, for metrics.
	OnBatch writer.Observer
	OnCheck func(outcome txn.Outcome, took time.Duration)
	OnPush  func(result api.PushResult, took time.Duration)
	Log     *slog.Logger
}

// Broker is one running set of transactions and topics.
type Broker struct {
	shared    *Resources
	config    Config
	store     store.Store
	writer    *writer.Writer
	ledger    *txn.Ledger // touched only on the writer's goroutine
	keyring   access.Keyring
	tokens    map[string]string // the requestId of each token by id, durable or not; only the writer uses it
	startedAt time.Time
	epoch     string
	fenceMap  atomic.Pointer[map[string]*fence]

	number   uint64
	diskLow  diskRefusal
	maxBytes int64        // zero for no limit; only the writer uses it
	requests sync.RWMutex // see Hold

	pushes  pushes
	calling sync.WaitGroup
	serving context.Context // done once the broker drains
	stop    context.CancelFunc
}

// Open loads what the store holds, or starts an empty one. The store stays the caller's to close.
func Open(from store.Store, config Config) (*Broker, error) {
	config.Checks = config.Checks.Or(txn.DefaultCheckSettings)
	config.Retention = cmp.Or(config.Retention, DefaultRetention)
	config.MaxUndecided = cmp.Or(config.MaxUndecided, txn.MaxUndecided)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if config.Disk == nil {
		config.Disk = func() *api.Disk { return nil }
	}
	if config.Resources == nil {
		config.Resources = NewResources(config.Guard, defaultSockets)
	}
	if config.Caller == nil {
		config.Caller = checker.Checker{Client: config.Resources.webhooks}
	}
	if config.Push == nil {
		config.Push = config.Resources.webhooks.Do
	}
	b := &Broker{
		config: config, store: from, writer: writer.Start(from, config.OnBatch), startedAt: time.Now(),
		shared: config.Resources, number: config.Resources.brokers.Add(1),
	}
	b.serving, b.stop = context.WithCancel(context.Background())
	b.pushes.ctx, b.pushes.cutShort = context.WithCancel(context.Background())
	context.AfterFunc(b.serving, b.endPushesSoon)
	if err := b.do(b.load); err != nil {
		return nil, cmp.Or(b.Close(), err)
	}
	b.runFences()
	return b, nil
}

func (b *Broker) load(batch *writer.Batch) error {
	epoch, err := openFormat(batch)
	if err == nil {
		err = cmp.Or(b.loadTokens(batch), b.loadMaxBytes(batch))
	}
	if err == nil {
		b.ledger, err = txn.Load(batch, txn.Config{
			Epoch: epoch, Defaults: b.config.Checks, Retention: b.config.Retention,
			MaxUndecided: b.config.MaxUndecided, Ask: b.ask, PushSink: b.newPushSink, Log: b.config.Log,
		})
	}
	if b.epoch = epoch; err == nil {
		err = b.loadFences(batch)
	}
	if err != nil {
		batch.StopTimers() // the state is only partly loaded
		return err
	}
	b.ledger.Queue.Judge = b.judgeForGroup
	return nil
}

// Drain begins a shutdown: checks stop, no push starts, waiting pulls return, and the sockets
// that close from now on spend no attempt. Writes are still taken.
func (b *Broker) Drain() {
	_ = b.do(func(*writer.Batch) error { // a stopped writer spends nothing anyway
		b.ledger.Queue.Drain()
		return nil
	})
	b.stop()
}

// Draining is closed once Drain or Close has been called.
func (b *Broker) Draining() <-chan struct{} { return b.serving.Done() }

// Stopped is closed when the broker takes nothing more, after Close or a failed write.
func (b *Broker) Stopped() <-chan struct{} { return b.writer.Stopped() }

// Close finishes the writes in progress. It returns the failed write that
// stopped the broker, if one did.
func (b *Broker) Close() error {
	b.stop()
	b.awaitPushes()
	err := b.writer.Close()
	b.calling.Wait()
	return err
}

// steps runs a command that may take several batches.
func (b *Broker) steps(step func(*writer.Batch) (done bool, err error)) error {
	var fault error
	err := b.writer.Do(writer.Command{Run: func(batch *writer.Batch) (done bool) {
		done, fault = step(batch)
		return done
	}})
	if err != nil {
		return err
	}
	return fault
}

func (b *Broker) do(command func(*writer.Batch) error) error {
	return b.steps(func(batch *writer.Batch) (bool, error) { return true, command(batch) })
}

// query is do for a command with an answer. Invalid is the result of validating
// the user's input: if it is not nil, it is returned, and the command does not run.
func query[T any](b *Broker, invalid error, command func(*writer.Batch) (T, error)) (T, error) {
	var answer, none T
	if invalid != nil {
		return none, invalid
	}
	if err := b.do(func(batch *writer.Batch) (err error) {
		answer, err = command(batch)
		return err
	}); err != nil {
		return none, err
	}
	return answer, nil
}

// change is query for a command with no answer.
func (b *Broker) change(invalid error, command func(*writer.Batch) error) error {
	if invalid != nil {
		return invalid
	}
	return b.do(command)
}

// Stats describes the broker at a glance.
func (b *Broker) Stats() (api.Stats, error) {
	stats, err := query(b, nil, func(batch *writer.Batch) (api.Stats, error) {
		stats, err := b.ledger.Totals(batch)
		stats.Full = b.full()
		return stats, err
	})
	stats.StartedAt, stats.Disk = writer.Time(b.startedAt.UnixNano()), b.config.Disk()
	stats.Fences = b.describeFences()
	return stats, err
}

// Problem is what to tell a user of any error. It logs those that are our fault.
func (b *Broker) Problem(err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	switch {
	case errors.Is(err, writer.ErrStopped), errors.Is(err, store.ErrClosed), errors.Is(err, store.ErrUnavailable):
		return api.Problemf(api.CodeUnavailable, "the gateway is stopping or cannot write, so the outcome is unknown: send the request again")
	case errors.Is(err, context.Canceled):
		return api.Problemf(api.CodeUnavailable, "the request was cancelled: send it again")
	case errors.Is(err, store.ErrCorrupt):
		b.config.Log.Error("damaged data", "error", err)
		return api.Problemf(api.CodeCorruptData, "%s: restore the data from a backup", err)
	}
	b.config.Log.Error("a request failed", "error", err)
	return api.Problemf(api.CodeInternal, "the gateway failed: its log has the cause")
}
