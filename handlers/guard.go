package handlers

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/access"
	"github.com/halfway/halfway/store"
)

// call is a request that has passed the guard. It is the only way to a broker,
// so a handler that was left unguarded has nothing to serve.
type call struct {
	echo.Context
	namespace string
	broker    *broker.Broker
	rights    *access.Rights
}

func callOf(c echo.Context) *call { return c.(*call) }

func brokerOf(c echo.Context) *broker.Broker { return callOf(c).broker }

// confinedTo names the one namespace that the caller may see. It is empty for the root admin token.
func confinedTo(c echo.Context) string {
	if callOf(c).rights == access.Everything {
		return ""
	}
	return callOf(c).namespace
}

// guard routes a request to its namespace, verifies its credential and applies
// the operation's rule, all before anything reads the body.
func (s *server) guard(o *operation) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		switch o.Access[0] {
		case rulePublic:
			return next
		case ruleMonitor, ruleRoot:
			return s.guardProcess(o, next)
		}
		return func(c echo.Context) error {
			credential, err := s.credential(c, o)
			if err != nil {
				return err
			}
			call, forward, err := s.locate(c, credential)
			switch {
			case err != nil:
				return err
			case forward != nil:
				return s.forward(c, o, forward)
			case !o.admits(call):
				return o.refusal
			}
			if err = next(call); err == nil || errors.As(err, new(*echo.HTTPError)) {
				return err
			}
			return call.broker.Problem(err)
		}
	}
}

// forward holds sockets and pulls to their share of this gateway's connections,
// as their handlers do on the owner.
func (s *server) forward(c echo.Context, o *operation, toOwner Forwarder) error {
	if o.ID == "subscribe" || o.ID == "pull" {
		release, err := s.Descriptors.AdmitLongLived()
		if err != nil {
			return err
		}
		defer release()
	}
	return toOwner(c.Response(), c.Request())
}

func (s *server) credential(c echo.Context, o *operation) (access.Credential, error) {
	request := c.Request()
	if !s.login.Required() && embeddedByPage(request) {
		return access.Credential{}, api.Problemf(api.CodeOriginRefused, "another site's page may not embed this route: call it with CORS, and admit the page with --allow-origin")
	}
	if o.takesTicket && c.QueryParams().Has("ticket") {
		return access.ReadTicket(c.QueryParam("ticket"))
	}
	return s.login.ReadBearer(request.Header.Get(echo.HeaderAuthorization))
}

// locate verifies a credential, or returns the way to the gateway that can.
func (s *server) locate(c echo.Context, credential access.Credential) (*call, Forwarder, error) {
	local, forward, err := s.Namespaces.Route(credential.Namespace)
	switch {
	case err != nil || forward != nil:
		return nil, forward, err
	case local == nil:
		return nil, nil, credential.Unknown()
	}
	rights, err := local.Verify(&s.login, credential)
	return &call{Context: c, namespace: credential.Namespace, broker: local, rights: rights}, nil, err
}

// guardProcess is the guard of a route about this process or the whole cluster,
// which is not forwarded. The root admin token gets in even while no broker runs.
func (s *server) guardProcess(o *operation, next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		credential, err := s.credential(c, o)
		if err != nil {
			return err
		}
		if !credential.Root {
			viewer, err := s.isViewer(c, credential)
			if err != nil {
				return err
			}
			if o.Access[0] == ruleRoot || !viewer || credential.Namespace != store.DefaultNamespace {
				return o.refusal
			}
			return next(&call{Context: c, namespace: credential.Namespace})
		}
		return next(&call{Context: c, namespace: credential.Namespace, rights: access.Everything})
	}
}

func (s *server) isViewer(c echo.Context, credential access.Credential) (bool, error) {
	call, forward, err := s.locate(c, credential)
	if forward == nil || err != nil {
		return err == nil && call.rights.Viewer(), err
	}
	// Only the owner knows the token, so ask it for something that takes a viewer.
	probe := c.Request().Clone(c.Request().Context())
	probe.URL, probe.RequestURI = &url.URL{Path: "/stats"}, "/stats"
	probe.Method, probe.Body, probe.ContentLength, probe.TransferEncoding = http.MethodGet, http.NoBody, 0, nil
	answer := &statusOnly{header: http.Header{}}
	if err := forward(answer, probe); err != nil {
		return false, err
	}
	switch answer.status {
	case http.StatusOK, http.StatusForbidden:
		return answer.status == http.StatusOK, nil
	case http.StatusUnauthorized:
		return false, credential.Unknown()
	}
	return false, api.Problemf(api.CodeUnavailable, "the gateway that holds this token did not vouch for it: try again")
}

type statusOnly struct {
	header http.Header
	status int
}

func (s *statusOnly) Header() http.Header            { return s.header }
func (s *statusOnly) WriteHeader(status int)         { s.status = status }
func (s *statusOnly) Write(body []byte) (int, error) { return len(body), nil }
