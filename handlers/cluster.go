package handlers

import (
	"context"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/writer"
)

// ForwardedHeader marks a request that another gateway has passed on.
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
	// Describe lists the gateways, the namespaces and their owners.
	Describe() (api.Cluster, error)
	// Snapshot fixes the stored records of every namespace at one moment.
	Snapshot(ctx context.Context) (store.Snapshot, error)
	// Ready reports whether the gateway takes requests.
	Ready() bool
}

func (s *server) GetCluster(c echo.Context) error {
	described, err := s.Namespaces.Describe()
	if only := confinedTo(c); only != "" {
		described.Namespaces = slices.DeleteFunc(described.Namespaces, func(o api.Ownership) bool { return o.Name != only })
	}
	return answer(c, described, err)
}

// PutNamespace issues a token each time, so that a lost answer locks nobody out.
func (s *server) PutNamespace(c echo.Context, name string) error {
	if err := api.CheckName("name", name); err != nil {
		return err
	}
	if err := s.decodeIfAny(c, new(api.Namespace)); err != nil {
		return err
	}
	request := c.Request()
	if err := s.Namespaces.Create(request.Context(), name); err != nil {
		return err
	}
	local, forward, err := s.Namespaces.Route(name)
	switch {
	case err != nil:
		return err
	case forward != nil:
		request.Body, request.ContentLength, request.TransferEncoding = http.NoBody, 0, nil
		return forward(c.Response(), request)
	case local == nil:
		return writer.ErrStopped
	}
	token, err := local.CreateNamespaceAdmin(name)
	if err != nil {
		return local.Problem(err)
	}
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	return answer(c, api.Namespace{Name: name, TokenID: token.ID, Token: token.Token}, nil)
}
