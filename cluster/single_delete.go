package cluster

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/handlers"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/writer"
)

// One step of a deletion is about as large as a busy batch, since other namespaces share its sync.
const (
	purgeKeys  = 4096
	purgeBytes = 4 << 20
)

// Delete implements Host. Once its mark is stored, the deletion goes on after any crash.
func (s *Single) Delete(_ context.Context, namespace string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	brokers := maps.Clone(s.Brokers())
	running := brokers[namespace]
	switch {
	case s.deleting[namespace] != nil:
		return nil
	case running == nil:
		return handlers.NoSuchNamespace(namespace)
	case s.draining.Load():
		return writer.ErrStopped
	}
	if err := s.whole.Apply([]store.Write{broker.DeletingMark(namespace)}); err != nil {
		return err
	}
	delete(brokers, namespace)
	s.brokers.Store(&brokers)
	running.RevokeAll()
	_ = running.Close() // if its last write failed, so does the first of the purge
	s.startPurge(namespace)
	return nil
}

// startPurge needs changing held.
func (s *Single) startPurge(namespace string) {
	gone := make(chan struct{})
	s.deleting[namespace] = gone
	s.purges.Go(func() {
		var err error
		for more := true; more && err == nil && !s.draining.Load(); {
			more, err = s.purgeSome(namespace)
		}
		s.changing.Lock()
		defer s.changing.Unlock()
		if err != nil {
			s.purgeErr = fmt.Errorf("delete namespace %q: %w", namespace, err)
			s.fail()
		} else if !s.draining.Load() {
			delete(s.deleting, namespace)
			close(gone)
		}
	})
}

func (s *Single) purgeSome(namespace string) (more bool, err error) {
	now, err := s.whole.Snapshot()
	if err != nil {
		return false, err
	}
	from, to := store.NamespaceRange(namespace)
	pairs, err := now.ScanBytes(from, to, purgeKeys, purgeBytes)
	now.Close()
	if len(pairs) == 0 || err != nil {
		return false, err
	}
	deletions := make([]store.Write, len(pairs))
	for i, pair := range pairs {
		deletions[i].Key = pair.Key
	}
	return true, s.whole.Apply(deletions)
}

func (s *Single) awaitPurge(ctx context.Context, namespace string) {
	s.changing.Lock()
	gone := s.deleting[namespace]
	s.changing.Unlock()
	if gone != nil {
		select {
		case <-gone:
		case <-ctx.Done():
		case <-time.After(createWait):
		}
	}
}

// List implements Host.
func (s *Single) List() ([]api.ListedNamespace, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	return listOf(maps.Keys(s.Brokers()), maps.Keys(s.deleting)), nil
}

// Snapshot implements Host. It leaves out what remains of deleted namespaces.
func (s *Single) Snapshot(context.Context) (store.Snapshot, error) {
	now, err := s.whole.Snapshot()
	if err != nil {
		return nil, err
	}
	visible := withoutDeleted{Snapshot: now}
	names, err := store.Namespaces(now) // in the order of their keys
	for i := 0; i < len(names) && err == nil; i++ {
		var deleting bool
		if deleting, err = broker.IsDeleting(now, names[i]); deleting {
			visible.deleted = append(visible.deleted, names[i])
		}
	}
	if err != nil {
		now.Close()
		return nil, err
	}
	return visible, nil
}

// withoutDeleted hides some namespaces from ScanBytes, which is how a backup reads.
type withoutDeleted struct {
	store.Snapshot
	deleted []string
}

func (w withoutDeleted) ScanBytes(from, to string, limit, maxBytes int) ([]store.Pair, error) {
	for _, name := range w.deleted {
		start, end := store.NamespaceRange(name)
		if from < min(start, to) {
			if pairs, err := w.Snapshot.ScanBytes(from, min(start, to), limit, maxBytes); len(pairs) > 0 || err != nil {
				return pairs, err
			}
		}
		from = max(from, end)
	}
	if from >= to {
		return nil, nil
	}
	return w.Snapshot.ScanBytes(from, to, limit, maxBytes)
}
