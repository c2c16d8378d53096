package cluster

import (
	"context"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/handlers"
)

// Route implements Host. A namespace may have been created since the last heartbeat, so Route waits
// for a whole one before it reports that there is none. For a new owner it waits as long as a lease.
func (n *Node) Route(namespace string) (*broker.Broker, handlers.Forwarder, error) {
	found := n.route(namespace)
	for first := found.beats; found.unsettled && found.beats < first+found.patience; {
		found = n.reroute(n.serving, namespace, found)
	}
	return found.local, found.forward, found.err
}

// routing is how to reach a namespace, as of some heartbeat.
type routing struct {
	local   *broker.Broker
	forward handlers.Forwarder
	err     error
	// unsettled means that the next change may bring an owner.
	unsettled bool
	patience  int // in heartbeats
	beats     int
	changed   <-chan struct{}
}

func (n *Node) route(namespace string) routing {
	n.mutex.RLock()
	defer n.mutex.RUnlock()
	found := routing{patience: wholeBeat, beats: n.beats, changed: n.changed}
	lease, known := n.leases[namespace]
	switch t := n.tenants[namespace]; {
	case t != nil && t.broker != nil:
		found.local = t.broker
	case n.peers[lease.Owner] != nil:
		found.forward = n.peers[lease.Owner].forward
	case !n.reached || n.serving.Err() != nil:
		found.err = errUnreachable()
	case known:
		found.unsettled, found.patience, found.err = true, beatsInLease, errMoving()
	default:
		found.unsettled = true
	}
	return found
}

// reroute is route, once something has changed.
func (n *Node) reroute(ctx context.Context, namespace string, last routing) routing {
	select {
	case <-last.changed:
	case <-ctx.Done():
	case <-n.serving.Done():
	}
	return n.route(namespace)
}

// announce wakes the requests that wait for an owner. The caller holds the mutex.
func (n *Node) announce() {
	close(n.changed)
	n.changed = make(chan struct{})
}

func (n *Node) awaitOwner(ctx context.Context, namespace string, patience time.Duration) (served bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	found := n.route(namespace)
	for found.unsettled && ctx.Err() == nil {
		found = n.reroute(ctx, namespace, found)
	}
	return found.local != nil || found.forward != nil
}

func errUnreachable() *api.Problem {
	return api.Problemf(api.CodeUnavailable, "this gateway is stopping, or cannot reach its database: try again, here or at another gateway")
}

func errMoving() *api.Problem {
	return api.Problemf(api.CodeUnavailable, "the namespace is moving to another gateway, so the outcome is unknown: send the request again")
}
