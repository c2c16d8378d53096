// Package cluster runs a gateway's namespaces: all of them on one Badger store,
// or its share of those in PostgreSQL, forwarding requests for the rest.
package cluster

import (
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
	// Drain begins a shutdown, and Close ends it.
	Drain()
	Close() error
}

func errTooMany() error {
	return api.Invalidf("name", "would be namespace number %d: the limit is %d", maxNamespaces+1, maxNamespaces)
}
