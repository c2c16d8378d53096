package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/handlers"
	"github.com/halfway/halfway/store/pgstore"
)

// Create implements Host.
func (n *Node) Create(ctx context.Context, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, createWait)
	defer cancel()
	for {
		n.mutex.RLock()
		_, known := n.leases[namespace]
		full, deleting := len(n.leases) >= maxNamespaces, slices.Contains(n.view.Deleting, namespace)
		n.mutex.RUnlock()
		switch {
		case known && n.awaitOwner(ctx, namespace, createWait):
			return nil
		case ctx.Err() != nil && deleting:
			return errStillDeleting(namespace)
		case ctx.Err() != nil || known:
			return errMoving()
		case full:
			return errTooMany()
		}
		if err := n.database.Create(ctx, namespace); err != nil {
			return err
		}
		n.beatSoon()
		n.awaitBeats(ctx, 1)
	}
}

func (n *Node) awaitBeats(ctx context.Context, count int) {
	now := n.route("")
	for last := now.beats + count; now.beats < last && ctx.Err() == nil && n.serving.Err() == nil; {
		now = n.reroute(ctx, "", now)
	}
}

// Delete implements Host. The database refuses the namespace's reads and writes at once. The
// answer waits for a heartbeat more, by which every gateway has learnt that its tokens are void.
func (n *Node) Delete(ctx context.Context, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, createWait)
	defer cancel()
	found, err := n.database.Delete(ctx, namespace)
	if err != nil {
		return err
	}
	if !found {
		return handlers.NoSuchNamespace(namespace)
	}
	n.awaitBeats(ctx, wholeBeat+1)
	return nil
}

// List implements Host, as of the latest heartbeat.
func (n *Node) List() ([]api.ListedNamespace, error) {
	n.mutex.RLock()
	defer n.mutex.RUnlock()
	if !n.reached {
		return nil, errUnreachable()
	}
	return listOf(maps.Keys(n.leases), slices.Values(n.view.Deleting)), nil
}

// evict ends a deleted namespace's tokens and sockets, if it is served here.
func (n *Node) evict(namespace string) {
	n.mutex.RLock()
	defer n.mutex.RUnlock()
	if t := n.tenants[namespace]; t != nil {
		if t.broker != nil {
			t.broker.RevokeAll()
		}
		t.abandon(errors.New("the namespace was deleted"))
	}
}

// startPurge has the first node remove the rows of deleted namespaces. If it dies, the next goes on.
func (n *Node) startPurge(view pgstore.View) {
	if len(view.Deleting) == 0 || len(view.Nodes) == 0 || view.Nodes[0].ID != n.self.ID || !n.purging.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer n.purging.Store(false)
		for _, namespace := range view.Deleting {
			var err error
			for more := true; more && err == nil; {
				more, err = n.database.Purge(n.serving, namespace)
			}
			if err != nil && n.serving.Err() == nil {
				n.Log.Warn("could not remove a deleted namespace's rows, and will try again", "namespace", namespace, "error", err)
				pause(n.serving, nil)
			}
		}
	}()
}
