package engine

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/halfway/halfway/store"
)

const (
	// SegmentBytes is how much is appended, log and data together, before a new segment begins.
	SegmentBytes = 32 << 20
	// MaxWrites is the most writes that one Apply takes.
	MaxWrites = 24_000
	// A checkpoint starts when the changes in memory reach checkpointBytes, or up to twice
	// that (see checkpointDue), and at the next tick if there are any at all.
	checkpointBytes = 8 << 20
	tickEvery       = 2 * time.Second
)

// Options are an engine's settings. A zero field takes its default.
type Options struct {
	Cache *Cache
	Log   *slog.Logger
	// SegmentBytes and CheckpointBytes let tests reach every path with little data.
	SegmentBytes, CheckpointBytes int
	// ReadOnly makes an engine that does no work of its own, and refuses writes.
	ReadOnly bool
}

// Engine is a store.Store on a Volume. Several writers may call Apply, and they share syncs.
type Engine struct {
	Options
	volume     Volume
	cacheOwner uint64

	queue   sync.Mutex // guards waiting
	waiting []*request

	// appending is held for each append, and is taken before mutex.
	appending sync.Mutex
	head      head
	hasRoom   sync.Cond // on appending: the changes in memory have gone to a checkpoint

	mutex   sync.RWMutex
	active  *changes // those since the latest checkpoint began
	version *version

	// Only the goroutine that makes checkpoints touches these.
	buffers       mergeBuffers
	retired       []*version
	segments      map[uint32]*usage
	logNeededFrom uint64 // the first batch that the latest checkpoint lacks
	logReleasedTo uint64
	mergedBelow   uint32 // the tree knows of every value in the segments before this one

	failed  atomic.Pointer[error]
	closed  atomic.Bool
	due     chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

// changes are writes that the tree does not have yet.
type changes = btree.Map[string, value]

// version is the tree as a checkpoint left it. No segment that it needs is removed while it has readers.
type version struct {
	root    pointer
	merging *changes // those that the next checkpoint is merging, or nil
	number  uint64
	readers atomic.Int64
}

// Open reads the latest checkpoint of a volume, and replays the log after it.
func Open(volume Volume, options Options) (*Engine, error) {
	if options.Cache == nil {
		options.Cache = NewCache()
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.SegmentBytes = cmp.Or(options.SegmentBytes, SegmentBytes)
	options.CheckpointBytes = cmp.Or(options.CheckpointBytes, checkpointBytes)
	e := &Engine{
		Options: options, volume: volume, cacheOwner: options.Cache.owners.Add(1),
		active: new(changes), version: new(version), segments: map[uint32]*usage{}, due: make(chan struct{}, 1),
	}
	e.hasRoom.L, e.head.written = &e.appending, map[uint32]int64{}
	if err := e.replay(); err != nil {
		return nil, err
	}
	var ctx context.Context
	if ctx, e.stop = context.WithCancel(context.Background()); e.ReadOnly {
		_ = e.fail(errReadOnly)
	} else {
		e.running.Go(func() { e.run(ctx) })
	}
	return e, nil
}

// run makes checkpoints and reclaims space, until the engine stops or fails.
func (e *Engine) run(ctx context.Context) {
	ticks := time.NewTicker(tickEvery)
	defer ticks.Stop()
	for e.failure() == nil {
		select {
		case <-e.due:
		case <-ticks.C:
		case <-ctx.Done():
			return
		}
		if err := e.maintain(); err != nil && e.failure() == nil && ctx.Err() == nil {
			e.Log.Error("the store has failed, and takes no more writes", "error", e.fail(err))
		}
	}
}

// wake asks for a checkpoint now.
func (e *Engine) wake() {
	select {
	case e.due <- struct{}{}:
	default:
	}
}

func (e *Engine) failure() error {
	if err := e.failed.Load(); err != nil {
		return *err
	}
	return nil
}

// fail makes every later write fail with the first error.
func (e *Engine) fail(err error) error {
	e.appending.Lock()
	defer e.appending.Unlock()
	return e.failLocked(err)
}

func (e *Engine) failLocked(err error) error {
	if err != nil && e.failed.CompareAndSwap(nil, &err) {
		e.hasRoom.Broadcast()
	}
	return err
}

// MaxWrites implements store.Store.
func (e *Engine) MaxWrites() int { return MaxWrites }

// Close implements store.Store. It leaves a log of one entry, so that the next
// start has nothing to replay. The volume stays the caller's to close.
func (e *Engine) Close() error { return e.close(e.finalCheckpoint) }

// Abandon is Close with no last checkpoint. Nothing is lost: the next start replays the log.
func (e *Engine) Abandon() { _ = e.close(func() error { return nil }) }

func (e *Engine) close(last func() error) (err error) {
	if e.closed.Swap(true) {
		return nil
	}
	e.stop()
	if e.running.Wait(); e.failure() == nil {
		err = last()
	}
	_ = e.fail(store.ErrClosed)
	return err
}
