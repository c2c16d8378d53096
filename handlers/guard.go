package handlers

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/access"
	"github.com/halfway/halfway/internal/capacity"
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
			call, forward, err := s.locate(c, o, credential)
			switch {
			case err != nil:
				return err
			case forward != nil:
				return s.forward(c, o, credential.Namespace, forward)
			}
			defer call.broker.Release()
			if !o.admits(call) {
				return o.refusal
			}
			if err = next(call); err != nil && o.takesTicket {
				capacity.Distrust(c.Request().Context()) // a ticket is good for a socket, and for no idle connection
			}
			if err == nil || errors.As(err, new(*echo.HTTPError)) {
				return err
			}
			return call.broker.Problem(err)
		}
	}
}

// forward holds sockets and pulls to their share of this gateway's connections,
// as their handlers do on the owner.
func (s *server) forward(c echo.Context, o *operation, namespace string, toOwner Forwarder) error {
	if o.ID == "subscribe" || o.ID == "pull" {
		tail := o.ID == "subscribe" && !c.QueryParams().Has("group")
		// Only the owner knows whose the credential is, so here it stands for its holder.
		caller := capacity.Caller{Namespace: namespace, Name: c.QueryParam("ticket") + c.Request().Header.Get(echo.HeaderAuthorization)}
		release, err := s.Descriptors.AdmitLongLived(caller, tail)
		if err != nil {
			return err
		}
		defer release()
	}
	// Only the owner can judge the token, and a pull or a socket must be safe while it waits for the answer.
	capacity.Trust(c.Request().Context())
	err := toOwner(c.Response(), c.Request())
	if err != nil {
		capacity.Distrust(c.Request().Context())
	}
	return s.slowIfWrong(c, o, err)
}

// slowIfWrong returns err, after a wait if it refuses a credential.
func (s *server) slowIfWrong(c echo.Context, o *operation, err error) error {
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusUnauthorized {
		s.wrongTokens.note(c.Request(), o)
		s.wrongTokens.slow(c.Request().Context())
	}
	return err
}

func isForwarded(request *http.Request) bool { return request.Header.Get(ForwardedHeader) != "" }

func (s *server) credential(c echo.Context, o *operation) (access.Credential, error) {
	request := c.Request()
	if !s.login.Required() && embeddedByPage(request) {
		return access.Credential{}, api.Problemf(api.CodeOriginRefused, "another site's page may not embed this route: call it with CORS, and admit the page with --allow-origin")
	}
	if o.takesTicket && c.QueryParams().Has("ticket") {
		credential, err := access.ReadTicket(c.QueryParam("ticket"))
		return credential, s.slowIfWrong(c, o, err)
	}
	header := request.Header.Get(echo.HeaderAuthorization)
	credential, err := s.login.ReadBearer(header)
	if header == "" { // no guess: the console asks like this whether there is a login
		return credential, err
	}
	return credential, s.slowIfWrong(c, o, err)
}

// route is Namespaces.Route, with a hold on the broker that the caller must release.
func (s *server) route(namespace string) (*broker.Broker, Forwarder, error) {
	for {
		// A broker refuses a hold only after it has left the routes.
		if local, forward, err := s.Namespaces.Route(namespace); local == nil || local.Hold() {
			return local, forward, err
		}
	}
}

// locate verifies a credential, or returns the way to the gateway that can. The call's broker must be released.
func (s *server) locate(c echo.Context, o *operation, credential access.Credential) (*call, Forwarder, error) {
	local, forward, err := s.route(credential.Namespace)
	if err != nil || forward != nil {
		return nil, forward, err
	}
	var rights *access.Rights
	if local == nil {
		err = credential.Unknown()
	} else if rights, err = local.Verify(&s.login, credential); err != nil {
		local.Release()
	}
	switch {
	case err == nil:
		capacity.Trust(c.Request().Context())
		return &call{Context: c, namespace: credential.Namespace, broker: local, rights: rights}, nil, nil
	case isForwarded(c.Request()):
		// The gateway in between does the waiting. A caller who forges the header
		// gains nothing, since what is verified here is too long to guess.
		s.wrongTokens.note(c.Request(), o)
		return nil, nil, err
	}
	return nil, nil, s.slowIfWrong(c, o, err)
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
			viewer, err := s.isViewer(c, o, credential)
			if err != nil {
				return err
			}
			if o.Access[0] == ruleRoot || !viewer || credential.Namespace != store.DefaultNamespace {
				return o.refusal
			}
			return next(&call{Context: c, namespace: credential.Namespace})
		}
		capacity.Trust(c.Request().Context())
		return next(&call{Context: c, namespace: credential.Namespace, rights: access.Everything})
	}
}

func (s *server) isViewer(c echo.Context, o *operation, credential access.Credential) (bool, error) {
	call, forward, err := s.locate(c, o, credential)
	if err != nil {
		return false, err
	}
	if forward == nil {
		call.broker.Release()
		return call.rights.Viewer(), nil
	}
	// Only the owner knows the token, so ask it for something that takes a viewer.
	probe := c.Request().Clone(c.Request().Context())
	probe.URL, probe.RequestURI = &url.URL{Path: "/stats"}, "/stats"
	probe.Method, probe.Body, probe.ContentLength, probe.TransferEncoding = http.MethodGet, http.NoBody, 0, nil
	answer := &statusOnly{header: http.Header{}}
	if err := forward(answer, probe); err != nil {
		return false, s.slowIfWrong(c, o, err)
	}
	if answer.status == http.StatusOK || answer.status == http.StatusForbidden {
		capacity.Trust(c.Request().Context())
		return answer.status == http.StatusOK, nil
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
