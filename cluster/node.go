package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/pgstore"
)

const (
	// DefaultLease is how long a silent gateway keeps its namespaces.
	DefaultLease = 3 * time.Second
	// ShortestLease leaves time for a few round trips.
	ShortestLease = 500 * time.Millisecond
	beatsInLease  = 12
	// A heartbeat in progress may have read the database already. Once wholeBeat have ended, one has begun after now.
	wholeBeat = 2
	// createWait is how long a new namespace may take to find its owner.
	createWait = 10 * time.Second
)

// Config is a node's settings.
type Config struct {
	// Advertise is the URL at which the other gateways reach this one.
	Advertise string
	Lease     time.Duration
	Open      Opener
	// Migrate brings tables of an earlier version up to date.
	Migrate func() error
	Log     *slog.Logger
}

// Node is the Host of one gateway among several on PostgreSQL.
type Node struct {
	Config
	self      pgstore.Node
	database  *pgstore.Database
	transport *http.Transport

	mutex   sync.RWMutex
	view    pgstore.View
	leases  map[string]pgstore.Lease
	peers   map[string]*peer
	tenants map[string]*tenant
	reached bool          // the database answered the latest heartbeat
	beats   int           // heartbeats so far
	changed chan struct{} // closed after a heartbeat, or when a namespace starts to be served here
	// durable holds positions that were safe on the standby. A database without one of them has lost writes.
	durable []pgstore.Position
	asking  atomic.Bool // rememberDurable is running
	purging atomic.Bool // purge is running
	leaving atomic.Bool
	// unsynced means that the database has fsync off, and uncommitted that the latest trial commit failed.
	unsynced, uncommitted bool

	// Only the heartbeat's goroutine touches these.
	prepared  bool
	migrating bool // the tables were of an earlier version when last seen
	renewedAt time.Time
	askedAt   time.Time // when rememberDurable last started

	hurry   chan struct{} // asks for a heartbeat now
	serving context.Context
	stop    context.CancelFunc
	stopped chan struct{}
	failure error
}

// Join starts a node. It fails only for a database that can never serve: one
// that is merely down is waited for, with 503 for every request meanwhile.
func Join(database *pgstore.Database, config Config) (*Node, error) {
	n := &Node{
		Config: config, database: database, transport: newTransport(),
		self:  pgstore.Node{ID: ulid.Make().String(), URL: config.Advertise, StartedAt: time.Now()},
		peers: map[string]*peer{}, tenants: map[string]*tenant{},
		reached: true, changed: make(chan struct{}), stopped: make(chan struct{}), hurry: make(chan struct{}, 1),
	}
	n.serving, n.stop = context.WithCancel(context.Background())
	if err := n.beat(); errors.Is(err, pgstore.ErrUnusable) {
		n.stop()
		return nil, err
	}
	reached := n.reached
	go n.run()
	if reached {
		n.awaitOwner(n.serving, store.DefaultNamespace, n.Lease) // spares a first request the 503
	}
	return n, nil
}

// Brokers implements Host.
func (n *Node) Brokers() map[string]*broker.Broker {
	n.mutex.RLock()
	defer n.mutex.RUnlock()
	brokers := map[string]*broker.Broker{}
	for name, t := range n.tenants {
		if t.broker != nil {
			brokers[name] = t.broker
		}
	}
	return brokers
}

// Describe implements Host, as of the latest heartbeat.
func (n *Node) Describe() (api.Cluster, error) {
	n.mutex.RLock()
	defer n.mutex.RUnlock()
	if !n.reached {
		return api.Cluster{}, errUnreachable()
	}
	var described api.Cluster
	for _, node := range n.view.Nodes {
		described.Nodes = append(described.Nodes, api.Node{ID: node.ID, URL: node.URL, StartedAt: node.StartedAt.UTC(), Self: node.ID == n.self.ID})
	}
	for _, lease := range n.view.Leases {
		ownership := api.Ownership{Name: lease.Namespace, Owner: lease.Owner, Term: lease.Term}
		if lease.RewoundAt != nil {
			ownership.RewoundAt = lease.RewoundAt.UTC()
		}
		described.Namespaces = append(described.Namespaces, ownership)
	}
	return described, nil
}

// Snapshot implements Host.
func (n *Node) Snapshot(ctx context.Context) (store.Snapshot, error) { return n.database.Snapshot(ctx) }

// Ready implements Host. A node is ready whether or not it owns anything.
func (n *Node) Ready() error {
	n.mutex.RLock()
	defer n.mutex.RUnlock()
	switch {
	case n.leaving.Load() || n.serving.Err() != nil:
		return errStopping()
	case n.unsynced:
		return api.Problemf(api.CodeUnavailable, "%s", pgstore.ErrFsyncOff)
	case !n.reached:
		return errUnreachable()
	case n.uncommitted:
		return api.Problemf(api.CodeUnavailable, "this gateway cannot commit to its database, which may lack its synchronous standby or disk space: the log has the cause")
	}
	return nil
}

// Leave implements Host.
func (n *Node) Leave() {
	n.leaving.Store(true)
	n.beatSoon()
}

func (n *Node) beatSoon() {
	select {
	case n.hurry <- struct{}{}:
	default: // one is already due
	}
}

// Failed implements Host.
func (n *Node) Failed() <-chan struct{} { return n.stopped }

// Drain implements Host. The handover starts at once, and does not wait for slow clients.
func (n *Node) Drain() { n.stop() }

// Close implements Host.
func (n *Node) Close() error {
	n.stop()
	<-n.stopped
	return n.failure
}
