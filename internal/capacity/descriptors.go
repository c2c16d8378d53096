package capacity

import (
	"fmt"
	"sync/atomic"

	"github.com/halfway/halfway/api"
)

const (
	// spareDescriptors covers the listener, the log, name look-ups and refusals.
	spareDescriptors = 32
	mostOutbound     = 8192
	fewestInbound    = 16
	// A namespace, and a caller in it, leave 1/longLivedLeft of the long-lived connections to
	// the others. That is little, since one service often has nearly all of them.
	longLivedLeft = 32
)

// Descriptors shares out the process's file descriptors. The store comes first,
// because it stops when it cannot open a file.
type Descriptors struct {
	// Outbound is how many sockets checks and pushes may hold, idle ones included.
	Outbound int

	shared     int // by the store and inbound connections
	maxInbound int
	storeNeeds func() int

	inbound, refusing atomic.Int64
	anonymous         anonymous
	longLived         *Budget
}

// NewDescriptors divides limit. It refuses one that leaves too few connections.
func NewDescriptors(limit, maxInbound int, storeNeeds func() int) (*Descriptors, error) {
	free := limit - spareDescriptors - storeNeeds()
	d := &Descriptors{Outbound: min(free/4, mostOutbound), maxInbound: maxInbound, storeNeeds: storeNeeds}
	d.longLived = newBudget(0, longLivedLeft, longLivedLeft)
	d.anonymous.conns = map[*countedConn]*holding{}
	if d.shared = limit - spareDescriptors - d.Outbound; free-d.Outbound < fewestInbound {
		return nil, fmt.Errorf("the limit of %d open files is too low, since the store alone needs %d: raise it with ulimit -n", limit, storeNeeds())
	}
	return d, nil
}

// Inbound is how many connections may be open. It falls as the store grows.
func (d *Descriptors) Inbound() int { return min(d.maxInbound, d.shared-d.storeNeeds()) }

// Connections is how many are open.
func (d *Descriptors) Connections() int { return int(d.inbound.Load()) }

// AdmitLongLived makes room for a socket or a long poll. Together they leave a
// quarter of the connections to requests, so that decisions always get in. A
// namespace's tails count apart from its groups, because a web page's visitors can open them.
func (d *Descriptors) AdmitLongLived(caller Caller, tail bool) (release func(), err error) {
	if tail {
		caller.Namespace += "/tails"
	}
	most := d.Inbound() * 3 / 4
	d.longLived.resize(int64(most))
	if !d.longLived.TryTake(caller, 1) {
		return nil, api.Problemf(api.CodeUnavailable, "the gateway is at or near its limit of %d sockets and waiting pulls: try again, or raise --max-connections and ulimit -n", most)
	}
	return func() { d.longLived.Release(caller, 1) }, nil
}
