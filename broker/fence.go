package broker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence/fencerun"
	"github.com/halfway/halfway/internal/fencedb"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

// Fences are the producers' databases that a broker reads for as long as it serves.
type Fences struct {
	Databases map[string]fencedb.Database // by producer
	Keep      time.Duration
}

// fence is one producer's. Its work is done by a runner in this process, or else by "gateway fence".
type fence struct {
	producer  string
	runner    *fencerun.Runner // nil if it is remote
	closePool func() error
	queue     *fenceQueue
	// reconciled is the latest epoch in which the table and the gateway were seen to agree.
	reconciled atomic.Pointer[string]
}

// fences returns them by producer. The writer replaces the map, and nobody changes it.
func (b *Broker) fences() map[string]*fence { return *b.fenceMap.Load() }

func (b *Broker) loadFences(batch *writer.Batch) error {
	b.fenceMap.Store(&map[string]*fence{})
	reconciled := map[string]string{}
	err := record.Each(batch, record.Fence, func(pair store.Pair) error {
		name, fields := pair.Key[len(record.Fence):], record.Read(pair.Value)
		remote := fields.Bool()
		reconciled[name] = fields.Text()
		if err := fields.Close("a fence", pair.Key); err != nil || !remote {
			return err
		}
		return b.attach(batch, &fence{producer: name}, reconciled[name])
	})
	for name, database := range b.config.Fences.Databases {
		if _, unknown := b.ledger.Producer(name); unknown != nil && err == nil {
			_, err = b.ledger.PutProducer(batch, name, txn.ProducerSettings{}, webhook.NewSecret())
		}
		if err != nil {
			break
		}
		config, closePool := database.Open(b.config.Fences.Keep)
		f := &fence{producer: name, closePool: closePool}
		f.runner = fencerun.NewRunner(config, localGateway{b, f}, b.config.Log.With("producer", name))
		err = b.attach(batch, f, reconciled[name])
		f.queue.status.Database = config.Database
		f.save(batch)
	}
	return err
}

func (b *Broker) attach(batch *writer.Batch, f *fence, reconciled string) error {
	f.queue = newFenceQueue()
	f.reconciled.Store(&reconciled)
	if err := b.ledger.SetFenced(batch, f.producer, true); err != nil {
		return err
	}
	fences := maps.Clone(b.fences())
	fences[f.producer] = f
	b.fenceMap.Store(&fences)
	return b.noteRetention(batch)
}

func (f *fence) save(batch *writer.Batch) {
	batch.Put(record.Fence+f.producer, record.NewValue(16).Bool(f.runner == nil).Text(*f.reconciled.Load()))
}

// runFences starts the runners, which stop when the broker drains.
func (b *Broker) runFences() {
	for _, f := range b.fences() {
		if f.runner != nil {
			b.calling.Go(func() {
				f.runner.Run(b.serving)
				_ = f.closePool()
			})
		}
	}
}

func errRunsHere(producer string) error {
	return api.Problemf(api.CodeFenceElsewhere, "the gateway runs the fence of producer %q itself: take its --fence away first", producer)
}

// remoteFence returns the fence that "gateway fence" runs, and attaches it at the first call.
// That is stored, so that after a restart no new half overtakes a carried row.
func (b *Broker) remoteFence(producer string) (*fence, error) {
	f := b.fences()[producer]
	if f == nil {
		if err := b.change(api.CheckName("name", producer), func(batch *writer.Batch) (err error) {
			if f = b.fences()[producer]; f == nil {
				f = &fence{producer: producer}
				if err = b.attach(batch, f, ""); err == nil {
					f.save(batch)
				}
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	if f.runner != nil {
		return nil, errRunsHere(producer)
	}
	return f, nil
}

// DetachFence stops waiting for "gateway fence".
func (b *Broker) DetachFence(producer string) error {
	return b.change(api.CheckName("name", producer), func(batch *writer.Batch) error {
		if f := b.fences()[producer]; f != nil && f.runner != nil {
			return errRunsHere(producer)
		}
		err := b.ledger.SetFenced(batch, producer, false)
		if err == nil {
			b.forgetFence(batch, producer)
		}
		return err
	})
}

func (b *Broker) forgetFence(batch *writer.Batch, producer string) {
	batch.Delete(record.Fence + producer)
	fences := maps.Clone(b.fences())
	if f := fences[producer]; f != nil {
		delete(fences, producer)
		b.fenceMap.Store(&fences)
		b.calling.Go(func() { b.checked(f.queue.close()...) })
	}
}

func (b *Broker) deleteProducer(batch *writer.Batch, name string) error {
	if f := b.fences()[name]; f != nil && f.runner != nil {
		return api.Problemf(api.CodeProducerInUse, "producer %q has a --fence: take that away first", name)
	}
	err := b.ledger.DeleteProducer(batch, name)
	if err == nil {
		b.forgetFence(batch, name)
	}
	return err
}

// describeProducer runs on the writer.
func (b *Broker) describeProducer(name string) (api.Producer, error) {
	return b.withFence(b.ledger.Producer(name))
}

func (b *Broker) withFence(producer api.Producer, err error) (api.Producer, error) {
	if f := b.fences()[producer.Name]; f != nil {
		producer.Fence = new(b.describeFence(f))
		producer.Failing = producer.Fence.Error != ""
	}
	return producer, err
}

func (b *Broker) describeFence(f *fence) api.Fence {
	status, silence := f.queue.latest()
	if status.Remote = f.runner == nil; status.Remote && silence > mostSilence {
		status.Error = "'gateway fence' has stopped asking for work: start it again"
	}
	if *f.reconciled.Load() == b.epoch {
		status.Reconciliation = nil
	}
	return status
}

func (b *Broker) describeFences() (described map[string]api.Fence) {
	for name, f := range b.fences() {
		if described == nil {
			described = map[string]api.Fence{}
		}
		described[name] = b.describeFence(f)
	}
	return described
}

// Reconcile compares one page, for a fence that runs here.
func (b *Broker) Reconcile(ctx context.Context, producer string, request api.ReconcileRequest) (page api.ReconcilePage, err error) {
	if _, err := b.Producer(producer); err != nil {
		return page, err
	}
	f := b.fences()[producer]
	if f == nil || f.runner == nil {
		return page, api.Problemf(api.CodeFenceElsewhere, "the gateway has no --fence for producer %q, so it cannot read the table: run 'gateway reconcile' with --database", producer)
	}
	page, err = f.runner.Reconcile(ctx, request)
	if _, told := errors.AsType[*api.Problem](err); err != nil && !told {
		err = api.Problemf(api.CodeUnavailable, "the fence of producer %q cannot work: %s", producer, err)
	}
	return page, err
}

// DismissReconciliation accepts whatever differs in this epoch.
func (b *Broker) DismissReconciliation(producer string) error {
	return b.change(api.CheckName("name", producer), func(batch *writer.Batch) error {
		f := b.fences()[producer]
		if f == nil {
			_, unknown := b.ledger.Producer(producer)
			return cmp.Or[error](unknown, api.Problemf(api.CodeFenceElsewhere, "producer %q has no fence", producer))
		}
		f.reconciled.Store(&b.epoch)
		f.save(batch)
		return nil
	})
}
