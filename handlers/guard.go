package handlers

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/access"
	"github.com/halfway/halfway/internal/capacity"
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
				capacity.Distrust(c.Request().Context()) // no socket was opened, and a ticket must not keep an idle connection safe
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
		// Only the owner knows whose token this is, so here the token itself names the caller.
		caller := capacity.Caller{Namespace: namespace, Name: c.QueryParam("ticket") + c.Request().Header.Get(echo.HeaderAuthorization)}
		release, err := s.Descriptors.AdmitLongLived(caller, tail)
		if err != nil {
			return err
		}
		defer release()
	}
	// A connection that has shown no valid token may be closed to make room. Only the owner can
	// verify this one, so it is trusted meanwhile, or a waiting pull or a socket could be cut off.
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
	if header == "" { // not slowed as a wrong token: this is how the console asks whether there is a login
		return credential, err
	}
	return credential, s.slowIfWrong(c, o, err)
}

// route is Namespaces.Route, with a hold on the broker that the caller must release.
func (s *server) route(namespace string) (*broker.Broker, Forwarder, error) {
	for {
		// Hold fails only once Route has stopped returning that broker, so asking again finds the new owner.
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
		// The gateway that forwarded it slows the caller, so this one does not. A forged header
		// skips the wait, but that gains nothing: the tokens verified here are too long to guess.
		s.wrongTokens.note(c.Request(), o)
		return nil, nil, err
	}
	return nil, nil, s.slowIfWrong(c, o, err)
}
