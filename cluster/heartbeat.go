package cluster

import (
	"cmp"
	"context"
	"errors"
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
		n.renewedAt = time.Now()
		n.adopt(view)
	case n.serving.Err() == nil && !errors.Is(err, pgstore.ErrUnusable):
		if n.reached {
			n.Log.Error("the database is unreachable", "error", err)
			n.database.Reconnect()
		}
		if time.Since(n.renewedAt) > n.Lease {
			n.adopt(pgstore.View{})
			for _, t := range n.tenants {
				t.abandon(err)
			}
		}
	}
	n.reached = err == nil
	n.beats++
	n.announce()
	return err
}

func (n *Node) observe() (pgstore.View, error) {
	ctx, cancel := context.WithTimeout(n.serving, n.Lease)
	defer cancel()
	if !n.prepared {
		if err := n.prepare(ctx); err != nil {
			return pgstore.View{}, err
		}
	}
	// These are gathered first, so that a sound database is at least this far on.
	n.mutex.RLock()
	remembered, audited := slices.Clone(n.durable), len(n.durable)
	for _, t := range n.tenants {
		if t.store != nil {
			remembered = append(remembered, t.store.Position())
		}
	}
	n.mutex.RUnlock()

	view, err := n.database.Beat(ctx, n.self, n.Lease)
	if err != nil {
		return view, err
	}
	current := map[string]pgstore.Position{}
	for _, lease := range view.Leases {
		current[lease.Namespace] = lease.Position
	}
	// The furthest first: reporting that one covers the others of its term.
	slices.SortFunc(remembered, func(a, b pgstore.Position) int { return cmp.Or(cmp.Compare(b.Term, a.Term), cmp.Compare(b.Seq, a.Seq)) })
	furthest := map[string]pgstore.Position{}
	for _, position := range remembered {
		if now, found := current[position.Namespace]; !found || now.Term != position.Term || now.Seq < position.Seq {
			if err := n.audit(ctx, position); err != nil {
				return view, err
			}
		}
		furthest[position.Namespace] = cmp.Or(furthest[position.Namespace], position)
	}
	n.locked(func() { n.durable = slices.AppendSeq(n.durable[audited:], maps.Values(furthest)) })

	// An owner knows how far its own namespaces are durable. Of the others this node has to ask.
	moved := func(lease pgstore.Lease) bool {
		return lease.Owner != n.self.ID && lease.Position != furthest[lease.Namespace]
	}
	if slices.ContainsFunc(view.Leases, moved) && n.asking.CompareAndSwap(false, true) {
		go n.rememberDurable()
	}
	return view, nil
}

// rememberDurable runs beside the heartbeat, which must go on while the standby is away.
func (n *Node) rememberDurable() {
	defer n.asking.Store(false)
	ctx, cancel := context.WithTimeout(n.serving, n.Lease)
	defer cancel()
	positions, err := n.database.Durable(ctx, n.self.ID)
	if err != nil {
		n.Log.Debug("could not learn how far the namespaces are durable", "error", err)
	}
	n.locked(func() { n.durable = append(n.durable, positions...) })
}

func (n *Node) prepare(ctx context.Context) error {
	if err := n.database.Prepare(ctx); err != nil {
		return err
	}
	if err := n.database.Succeed(ctx, n.self); err != nil {
		return err
	}
	standby, err := n.database.HasSynchronousStandby(ctx)
	if n.prepared = err == nil; n.prepared && !standby {
		n.Log.Warn("PostgreSQL has no synchronous standby, so a failover to a standby could lose acknowledged writes")
	}
	return err
}

// audit starts a new epoch if the database has lost a write that was once durable.
func (n *Node) audit(ctx context.Context, position pgstore.Position) error {
	holds, err := n.database.Holds(ctx, position)
	if holds || err != nil {
		return err
	}
	n.Log.Error("THE DATABASE WENT BACK IN TIME: acknowledged writes are lost, and the namespace starts a new epoch",
		"namespace", position.Namespace, "term", position.Term, "lostThroughBatch", position.Seq)
	return n.database.Rewound(ctx, position)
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
