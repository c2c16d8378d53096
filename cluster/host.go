// Package cluster runs a gateway's namespaces: all of them on one Badger store,
// or its share of those in PostgreSQL, forwarding requests for the rest.
package cluster

import (
	"iter"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/handlers"
	"github.com/halfway/halfway/store"
)

// maxNamespaces bounds what every gateway reads at each heartbeat.
const maxNamespaces = 1000

// Opener starts a broker on one namespace's records.
type Opener func(namespace string, records store.Store) (*broker.Broker, error)

// Host is where the namespaces run.
type Host interface {
	handlers.Namespaces
	// Brokers lists the namespaces that run here.
	Brokers() map[string]*broker.Broker
	// Failed is closed if the host cannot go on. Close then says why.
	Failed() <-chan struct{}
	// Leave fails readiness and moves the namespaces to other gateways, if there are any. Requests are still served.
	Leave()
	// Drain begins a shutdown, and Close ends it.
	Drain()
	Close() error
}

func listOf(live, deleting iter.Seq[string]) (listed []api.ListedNamespace) {
	for name := range live {
		listed = append(listed, api.ListedNamespace{Name: name})
	}
	for name := range deleting {
		listed = append(listed, api.ListedNamespace{Name: name, Deleting: true})
	}
	return listed
}

func errTooMany() error {
	return api.Invalidf("name", "would be namespace number %d: the limit is %d", maxNamespaces+1, maxNamespaces)
}

func errStopping() error {
	return api.Problemf(api.CodeUnavailable, "this gateway is stopping: use another")
}

func errStillDeleting(namespace string) error {
	return api.Problemf(api.CodeUnavailable, "the data of the deleted namespace %q is still being removed: try again when GET /namespaces no longer lists it", namespace)
}
