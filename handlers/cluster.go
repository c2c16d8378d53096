package handlers

import (
	"context"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
)

// ForwardedHeader counts the gateways that have passed a request on.
const ForwardedHeader = "Halfway-Forwarded"

// Forwarder passes a request to the gateway that owns its namespace, and returns
// when the answer or the socket has ended. After an error, it is still to be answered.
// The owner's 401 is such an error, so that a stranger is dealt with where it connected.
type Forwarder func(http.ResponseWriter, *http.Request) error

// Namespaces is where the brokers run: all in this process, or spread over several gateways.
type Namespaces interface {
	// Route returns a namespace's broker if this gateway owns it, the way to its
	// owner if another does, and neither if there is no such namespace.
	Route(namespace string) (local *broker.Broker, forward Forwarder, err error)
	// Create adds a namespace unless it exists, and waits until Route can serve it.
	Create(ctx context.Context, namespace string) error
	// Delete ends a namespace's tokens, and has its data removed in the background. It is safe to repeat.
	Delete(ctx context.Context, namespace string) error
	// List gives the namespaces in any order, with those whose data is still being removed.
	List() ([]api.ListedNamespace, error)
	// Describe lists the gateways, the namespaces and their owners.
	Describe() (api.Cluster, error)
	// Snapshot fixes the stored records of every namespace at one moment.
	Snapshot(ctx context.Context) (store.Snapshot, error)
	// Ready returns nil if the gateway should be sent requests, and else a problem that says why not.
	Ready() error
}

func (s *server) GetCluster(c echo.Context) error {
	described, err := s.Namespaces.Describe()
	if only := confinedTo(c); only != "" {
		described.Namespaces = slices.DeleteFunc(described.Namespaces, func(o api.Ownership) bool { return o.Name != only })
	}
	return answer(c, described, err)
}
