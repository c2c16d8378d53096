package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/halfway/halfway/store/pgstore"
)

// A failover to a standby that was behind loses acknowledged writes, and the database cannot
// tell. So each node remembers how far each namespace had been written, and checks at each heartbeat.

// checkRemembered compares the database with the positions that this node knows were
// durable. It returns the furthest of each namespace, which is all that needs remembering.
func (n *Node) checkRemembered(ctx context.Context, view pgstore.View, remembered []pgstore.Position) (map[string]pgstore.Position, error) {
	current := map[string]pgstore.Position{}
	for _, lease := range view.Leases {
		current[lease.Namespace] = lease.Position
	}
	// The furthest goes first. If it was lost, its report covers the earlier ones of its term, so a loss is reported once.
	slices.SortFunc(remembered, func(a, b pgstore.Position) int { return cmp.Or(cmp.Compare(b.Term, a.Term), cmp.Compare(b.Seq, a.Seq)) })
	furthest := map[string]pgstore.Position{}
	for _, position := range remembered {
		if now, found := current[position.Namespace]; !found || now.Term != position.Term || now.Seq < position.Seq {
			holds, err := n.checkHolds(ctx, position)
			if err != nil {
				return nil, err
			}
			if holds && !found { // the namespace was deleted, and not lost
				n.evict(position.Namespace)
				continue
			}
		}
		furthest[position.Namespace] = cmp.Or(furthest[position.Namespace], position)
	}
	return furthest, nil
}

// checkHolds starts a new epoch if the database has lost a write that was once durable.
func (n *Node) checkHolds(ctx context.Context, position pgstore.Position) (holds bool, err error) {
	if holds, err = n.database.Holds(ctx, position); holds || err != nil {
		return holds, err
	}
	n.Log.Error("THE DATABASE WENT BACK IN TIME: acknowledged writes are lost, and the namespace starts a new epoch",
		"namespace", position.Namespace, "term", position.Term, "lostThroughBatch", position.Seq)
	return false, n.database.Rewound(ctx, position)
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
