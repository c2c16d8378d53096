package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/pgstore"
)

const (
	// ackGrace lets the acks that are on their way land before a handover.
	ackGrace = 100 * time.Millisecond
	// requestGrace bounds a handover's wait for the requests in progress.
	requestGrace = time.Second
	// retryAfterFault keeps a namespace that cannot load from flooding the log.
	retryAfterFault = 5 * time.Second
)

// tenant is one term of this node's ownership of one namespace. The node's mutex guards its fields.
type tenant struct {
	store   *pgstore.Store // once the lease is taken
	broker  *broker.Broker // while it serves
	release context.CancelFunc
	done    chan struct{}
}

func (t *tenant) abandon(reason error) {
	if t.store != nil {
		t.store.Abandon(reason)
	}
}

// startTenant needs the mutex held.
func (n *Node) startTenant(namespace string) {
	ctx, release := context.WithCancel(n.serving)
	t := &tenant{release: release, done: make(chan struct{})}
	n.tenants[namespace] = t
	go func() {
		defer close(t.done)
		defer release()
		if err := n.own(ctx, namespace, t); err != nil && !errors.Is(err, pgstore.ErrTaken) {
			n.Log.Warn("stopped serving a namespace", "namespace", namespace, "error", err)
		}
		n.mutex.Lock()
		defer n.mutex.Unlock()
		delete(n.tenants, namespace)
		if t.store != nil {
			n.durable = append(n.durable, t.store.Position())
		}
	}()
}

// own takes the namespace in a new term, so that no earlier write can land after
// the load, and serves it until it is released or lost.
func (n *Node) own(ctx context.Context, namespace string, t *tenant) error {
	records, err := n.acquire(ctx, namespace)
	if errors.Is(err, store.ErrCorrupt) {
		pause(ctx, nil)
	}
	if err != nil {
		return err
	}
	defer records.Close()
	n.locked(func() { t.store = records })
	// A shutdown does not wait long for a database that has gone silent.
	defer context.AfterFunc(ctx, func() { time.AfterFunc(n.Lease, func() { records.Abandon(ctx.Err()) }) })()

	served, err := n.load(namespace, records)
	if err != nil {
		pause(ctx, records.Ended())
		return err
	}
	n.locked(func() {
		t.broker = served
		n.announce()
	})
	n.Log.Info("serving a namespace", "namespace", namespace, "term", records.Position().Term)

	select {
	case <-served.Stopped():
	case <-records.Ended():
	case <-ctx.Done():
	}
	acksMayCome := served.Consuming() // asked first, since a drain sends the members away
	served.Drain()
	if acksMayCome {
		select {
		case <-served.Stopped():
		case <-time.After(ackGrace):
		}
	}
	n.locked(func() { t.broker = nil })
	served.AwaitRequests(requestGrace)
	if err := served.Close(); err != nil {
		return err
	}
	n.Log.Info("handing a namespace over", "namespace", namespace)
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return n.database.Release(releasing, records.Position())
}

func (n *Node) load(namespace string, records *pgstore.Store) (*broker.Broker, error) {
	if records.Rewound {
		if err := broker.RenewEpochs(records); err != nil {
			return nil, err
		}
		if err := records.Renewed(); err != nil {
			return nil, err
		}
	}
	return n.Open(namespace, store.Namespace(records, namespace))
}

// pause follows a failure to load. It is cut short if the cause was only that the database went away.
func pause(ctx context.Context, ended <-chan struct{}) {
	select {
	case <-ended:
	case <-ctx.Done():
	case <-time.After(retryAfterFault):
	}
}

func (n *Node) acquire(ctx context.Context, namespace string) (*pgstore.Store, error) {
	ctx, cancel := context.WithTimeout(ctx, n.Lease)
	defer cancel()
	defer time.AfterFunc(n.Lease/4, func() {
		if err := n.database.EndStuckSession(ctx, namespace); err != nil {
			n.Log.Debug("could not look for a session that holds the namespace", "namespace", namespace, "error", err)
		}
	}).Stop()
	return n.database.Acquire(ctx, namespace, n.self.ID, n.Log.With("namespace", namespace))
}

func (n *Node) locked(change func()) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	change()
}
