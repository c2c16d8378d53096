package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/halfway/halfway/store/pgstore"
)

func (n *Node) run() {
	defer close(n.stopped)
	defer n.leave()
	beats := time.NewTicker(n.Lease / beatsInLease)
	defer beats.Stop()
	for {
		select {
		case <-beats.C:
		case <-n.hurry:
		case <-n.serving.Done():
			return
		}
		if err := n.beat(); errors.Is(err, pgstore.ErrUnusable) {
			n.failure = err
			return
		}
	}
}

// beat renews the lease, checks the database against what this node remembers,
// and then takes and gives up namespaces.
func (n *Node) beat() error {
	view, err := n.observe()
	// Migrate is called until it succeeds, so that it also learns when another gateway has done the work.
	if n.migrating || errors.Is(err, pgstore.ErrOlderTables) {
		if err = n.Migrate(); err == nil {
			view, err = n.observe()
		}
		n.migrating = err != nil
	}

	n.mutex.Lock()
	defer n.mutex.Unlock()
	switch {
	case err == nil:
		if !n.reached {
			n.Log.Info("the database is reachable")
		}
		if !view.HasStandby && (n.view.HasStandby || !n.reached || n.renewedAt.IsZero()) {
			n.Log.Warn("PostgreSQL has no synchronous standby, so a failover to a standby could lose acknowledged writes")
		}
		n.renewedAt = time.Now()
		n.adopt(view)
		n.startPurge(view)
	case errors.Is(err, pgstore.ErrFsyncOff) && n.renewedAt.IsZero():
		err = fmt.Errorf("%w: %w", pgstore.ErrUnusable, pgstore.ErrFsyncOff)
	case errors.Is(err, pgstore.ErrFsyncOff):
		// The gateway waits and does not exit, since it alone remembers how far the database had come.
		if !n.unsynced {
			n.Log.Error("serving nothing until the database is durable again", "error", pgstore.ErrFsyncOff)
			n.abandonAll(err)
		}
	case n.serving.Err() == nil && !errors.Is(err, pgstore.ErrUnusable):
		if n.reached {
			n.Log.Error("the database is unreachable", "error", err)
			n.database.Reconnect()
		}
		if time.Since(n.renewedAt) > n.Lease {
			n.abandonAll(err)
		}
	}
	n.reached, n.unsynced = err == nil, errors.Is(err, pgstore.ErrFsyncOff)
	n.beats++
	n.announce()
	return err
}

// abandonAll needs the mutex held.
func (n *Node) abandonAll(reason error) {
	n.adopt(pgstore.View{})
	for _, t := range n.tenants {
		t.abandon(reason)
	}
}

// observe renews the lease, reads the cluster, and checks that the database has lost nothing.
func (n *Node) observe() (pgstore.View, error) {
	ctx, cancel := context.WithTimeout(n.serving, n.Lease)
	defer cancel()
	if !n.prepared {
		if err := n.prepare(ctx); err != nil {
			return pgstore.View{}, err
		}
	}
	// The positions are copied before the database is read. So unless it
	// has lost writes, it has reached every one of them.
	n.mutex.RLock()
	remembered, checked := slices.Clone(n.durable), len(n.durable)
	for _, t := range n.tenants {
		if t.store != nil {
			remembered = append(remembered, t.store.Position())
		}
	}
	n.mutex.RUnlock()

	self := n.self
	self.Leaving = n.leaving.Load()
	view, err := n.database.Beat(ctx, self, n.Lease)
	if err != nil {
		return view, err
	}
	furthest, err := n.checkRemembered(ctx, view, remembered)
	if err != nil {
		return view, err
	}
	n.locked(func() { n.durable = slices.AppendSeq(n.durable[checked:], maps.Values(furthest)) })

	// An owner knows how far its own namespaces are durable. Of the others this node has to ask.
	// Asking is a commit, so an idle node asks too, to learn whether it can commit at all.
	moved := func(lease pgstore.Lease) bool {
		return lease.Owner != n.self.ID && lease.Position != furthest[lease.Namespace]
	}
	if (slices.ContainsFunc(view.Leases, moved) || time.Since(n.askedAt) > n.Lease/3) && n.asking.CompareAndSwap(false, true) {
		n.askedAt = time.Now()
		go n.rememberDurable()
	}
	return view, nil
}

func (n *Node) prepare(ctx context.Context) error {
	err := n.database.Prepare(ctx)
	if err == nil {
		err = n.database.EndEarlierLease(ctx, n.self)
	}
	n.prepared = err == nil
	return err
}

// adopt acts on a view. The caller holds the mutex.
func (n *Node) adopt(view pgstore.View) {
	n.view, n.leases = view, map[string]pgstore.Lease{}
	n.updatePeers(view.Nodes)
	owners := plan(view)
	for _, lease := range view.Leases {
		n.leases[lease.Namespace] = lease
		mine := owners[lease.Namespace] == n.self.ID
		switch t := n.tenants[lease.Namespace]; {
		case t == nil:
			// One that is already ours is taken again, to reload it or to release it in its own term.
			if mine && lease.Owner == "" || lease.Owner == n.self.ID {
				n.startTenant(lease.Namespace)
			}
		case t.store == nil:
		case lease.Term > t.store.Position().Term:
			t.abandon(errors.New("a new term has begun"))
		case lease.Term == t.store.Position().Term && !mine:
			t.release()
		}
	}
}

// leave hands everything over.
func (n *Node) leave() {
	n.stop()
	n.mutex.RLock()
	tenants := slices.Collect(maps.Values(n.tenants))
	n.mutex.RUnlock()
	for _, t := range tenants {
		<-t.done
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := n.database.Leave(ctx, n.self.ID); err != nil {
		n.Log.Warn("could not sign off, so the others wait for the lease to lapse", "error", err)
	}
	n.locked(func() { n.updatePeers(nil) })
}
