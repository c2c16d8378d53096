package cluster

import (
	"cmp"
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

	self := n.self
	self.Leaving = n.leaving.Load()
	view, err := n.database.Beat(ctx, self, n.Lease)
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
			holds, err := n.audit(ctx, position)
			if err != nil {
				return view, err
			}
			if holds && !found { // it has gone, and was not lost
				n.evict(position.Namespace)
				continue
			}
		}
		furthest[position.Namespace] = cmp.Or(furthest[position.Namespace], position)
	}
	n.locked(func() { n.durable = slices.AppendSeq(n.durable[audited:], maps.Values(furthest)) })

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

// rememberDurable runs beside the heartbeat, which must go on while the standby is away.
func (n *Node) rememberDurable() {
	defer n.asking.Store(false)
	ctx, cancel := context.WithTimeout(n.serving, n.Lease)
	defer cancel()
	positions, err := n.database.Durable(ctx, n.self.ID)
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if err != nil && !n.uncommitted && n.serving.Err() == nil {
		n.Log.Error("the database takes no commit", "error", err)
	}
	n.durable, n.uncommitted = append(n.durable, positions...), err != nil
}

func (n *Node) prepare(ctx context.Context) error {
	err := n.database.Prepare(ctx)
	if err == nil {
		err = n.database.Succeed(ctx, n.self)
	}
	n.prepared = err == nil
	return err
}

// audit starts a new epoch if the database has lost a write that was once durable.
func (n *Node) audit(ctx context.Context, position pgstore.Position) (holds bool, err error) {
	if holds, err = n.database.Holds(ctx, position); holds || err != nil {
		return holds, err
	}
	n.Log.Error("THE DATABASE WENT BACK IN TIME: acknowledged writes are lost, and the namespace starts a new epoch",
		"namespace", position.Namespace, "term", position.Term, "lostThroughBatch", position.Seq)
	return false, n.database.Rewound(ctx, position)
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
