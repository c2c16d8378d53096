package handlers

import (
	"errors"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
)

const problemJSON = "application/problem+json"

// answerError is the one place where an error becomes a response.
func (s *server) answerError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	request := c.Request()
	if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
		switch routing.Code {
		case http.StatusNotFound:
			err = api.Problemf(api.CodeNotFound, "there is no route %.200q: /docs lists them", request.URL.Path)
		case http.StatusMethodNotAllowed:
			err = api.Problemf(api.CodeMethodNotAllowed, "this route does not take %.20s: use %s", request.Method, c.Response().Header().Get(echo.HeaderAllow))
		case http.StatusBadRequest:
			err = api.Problemf(api.CodeInvalidRequest, "%.300v", routing.Message)
		}
	}
	problem, known := errors.AsType[*api.Problem](err)
	if !known { // once a request has reached a broker, the guard makes a problem of any error
		s.Log.Error("a request reached no broker", "error", err)
		problem = api.Problemf(api.CodeUnavailable, "the gateway cannot serve this now, and its log has the cause: try again")
	}
	// A consumer stops by hanging up on its waiting pull, so that is not counted as a problem.
	// Any other caller who gives up is counted, since the gateway may have been too slow.
	if abandoned := request.Context().Err() != nil && strings.HasSuffix(c.Path(), "/pull"); !abandoned || problem.Code != api.CodeUnavailable {
		s.Metrics.OnProblem(problem.Status, problem.Code)
	}
	// A refused WebSocket is told why over the socket. But a gateway that forwarded the
	// handshake must see a 401 as such, to slow its caller. It then refuses the socket itself.
	relayed := isForwarded(request) && problem.Status == http.StatusUnauthorized
	if c.Path() == "/ws" && request.Method == http.MethodGet && c.IsWebSocket() && !relayed && s.Sockets.Refuse(c.Response(), request, problem) == nil {
		return
	}
	sendProblem(c, problem)
}

func sendProblem(c echo.Context, problem *api.Problem) {
	SetProblemHeaders(c.Response().Header(), problem.Status)
	_ = sendJSON(c, problem.Status, problemJSON, problem) // a problem is only strings and a number, so it always encodes
}

// SetProblemHeaders sets the headers that go with a problem of this status.
func SetProblemHeaders(header http.Header, status int) {
	header.Set(echo.HeaderContentType, problemJSON)
	switch status {
	case http.StatusUnauthorized:
		header.Set(echo.HeaderWWWAuthenticate, "Bearer")
		header.Set(echo.HeaderConnection, "close") // or the answer would wait for a stranger's body
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set(echo.HeaderRetryAfter, "1")
	}
}
