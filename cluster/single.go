package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/handlers"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/writer"
)

// Single is the Host of a gateway that has its store to itself.
type Single struct {
	whole store.Store
	open  Opener

	brokers           atomic.Pointer[map[string]*broker.Broker] // replaced, never changed
	changing          sync.Mutex
	deleting          map[string]chan struct{} // each is closed when that namespace's data is gone
	purges            sync.WaitGroup
	purgeErr          error
	leaving, draining atomic.Bool
	failed            chan struct{}
	fail              func()
}

// OpenSingle starts every namespace in the store, which stays the caller's to close.
func OpenSingle(whole store.Store, open Opener) (*Single, error) {
	s := &Single{whole: whole, open: open, deleting: map[string]chan struct{}{}, failed: make(chan struct{})}
	s.fail = sync.OnceFunc(func() { close(s.failed) })
	s.brokers.Store(&map[string]*broker.Broker{})
	names, err := store.Namespaces(whole)
	s.changing.Lock()
	for i := 0; i < len(names) && err == nil; i++ {
		var deleting bool
		if deleting, err = broker.IsDeleting(whole, names[i]); deleting {
			s.startPurge(names[i])
		} else if err == nil {
			err = s.start(names[i])
		}
	}
	s.changing.Unlock()
	if err != nil {
		return nil, cmp.Or(s.Close(), err)
	}
	return s, nil
}

func (s *Single) start(name string) error {
	started, err := s.open(name, store.Namespace(s.whole, name))
	if err != nil && name != store.DefaultNamespace {
		err = fmt.Errorf("namespace %q: %w", name, err)
	}
	if err != nil {
		return err
	}
	brokers := maps.Clone(s.Brokers())
	brokers[name] = started
	s.brokers.Store(&brokers)
	go func() {
		<-started.Stopped()
		if s.Brokers()[name] == started { // it was not deleted, and a failed write leaves the shared store in doubt for all
			s.fail()
		}
	}()
	return nil
}

// Route implements Host.
func (s *Single) Route(namespace string) (*broker.Broker, handlers.Forwarder, error) {
	return s.Brokers()[namespace], nil, nil
}

// Create implements Host.
func (s *Single) Create(ctx context.Context, namespace string) error {
	s.awaitPurge(ctx, namespace)
	s.changing.Lock()
	defer s.changing.Unlock()
	switch brokers := s.Brokers(); {
	case brokers[namespace] != nil:
		return nil
	case s.draining.Load():
		return writer.ErrStopped
	case s.deleting[namespace] != nil:
		return errStillDeleting(namespace)
	case len(brokers) >= maxNamespaces:
		return errTooMany()
	}
	return s.start(namespace)
}

// Brokers implements Host.
func (s *Single) Brokers() map[string]*broker.Broker { return *s.brokers.Load() }

// Describe implements Host. With one gateway there are no nodes or owners to list.
func (s *Single) Describe() (api.Cluster, error) {
	described := api.Cluster{Nodes: []api.Node{}}
	for _, name := range slices.Sorted(maps.Keys(s.Brokers())) {
		described.Namespaces = append(described.Namespaces, api.Ownership{Name: name})
	}
	return described, nil
}

// Ready implements Host.
func (s *Single) Ready() error {
	if s.leaving.Load() || s.draining.Load() {
		return errStopping()
	}
	return nil
}

// Leave implements Host.
func (s *Single) Leave() { s.leaving.Store(true) }

// Failed implements Host.
func (s *Single) Failed() <-chan struct{} { return s.failed }

// Drain implements Host.
func (s *Single) Drain() {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.draining.Store(true)
	for _, running := range s.Brokers() {
		running.Drain()
	}
}

// Close implements Host.
func (s *Single) Close() (err error) {
	s.Drain()
	s.purges.Wait()
	err = s.purgeErr
	for _, running := range s.Brokers() {
		err = cmp.Or(err, running.Close())
	}
	return err
}
