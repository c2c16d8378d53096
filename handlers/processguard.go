package handlers

import (
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/access"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/store"
)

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

func (s *statusOnly) Header() http.Header { return s.header }

func (s *statusOnly) WriteHeader(status int) { s.status = status }

func (s *statusOnly) Write(body []byte) (int, error) { return len(body), nil }
