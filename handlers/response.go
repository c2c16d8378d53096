package handlers

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/broker/wire"
)

const (
	problemJSON = "application/problem+json"
	// writeTimeout is how long a client has to read a large answer.
	writeTimeout = 30 * time.Second
	// smallAnswer fits in a socket's buffer, so writing it waits for no client.
	smallAnswer = 4 << 10
)

// A problem may quote bytes from a URL, which need not be UTF-8.
var replaceInvalidUTF8 = jsontext.AllowInvalidUTF8(true)

// answer sends a 200, unless there is an error.
func answer(c echo.Context, value any, err error) error {
	if err != nil {
		return err
	}
	return sendJSON(c, http.StatusOK, echo.MIMEApplicationJSON, value)
}

// answerPage answers with one page of a list.
func answerPage[List any](c echo.Context, limit *int, cursor *string, list func(broker.Page) (List, error)) error {
	page, err := broker.ParsePage(limit, cursor)
	if err != nil {
		return err
	}
	items, err := list(page)
	return answer(c, items, err)
}

// answerMessages is answer for a page of a log or of dead letters.
func answerMessages(c echo.Context, page *broker.Delivery, err error) error {
	if err != nil {
		return err
	}
	defer page.Release()
	return sendEncoded(c, wire.Page(page.Messages, page.Unjudged, page.Next))
}

func sendEncoded(c echo.Context, encoded wire.EncodedMessages) error {
	defer encoded.Release()
	return send(c, http.StatusOK, echo.MIMEApplicationJSON, append(encoded.JSON, '\n'))
}

// answerDone sends a 204, unless there is an error.
func answerDone(c echo.Context, err error) error {
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}

func sendJSON(c echo.Context, status int, contentType string, value any) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer recycle(buffers, buffer)
	if err := json.MarshalWrite(buffer, value, replaceInvalidUTF8); err != nil {
		return err
	}
	buffer.WriteByte('\n')
	return send(c, status, contentType, buffer.Bytes())
}

func send(c echo.Context, status int, contentType string, body []byte) error {
	if len(body) > smallAnswer {
		c.Response().Header().Set(echo.HeaderContentLength, strconv.Itoa(len(body)))
		control := http.NewResponseController(c.Response().Writer)
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	}
	_ = c.Blob(status, contentType, body) // it fails only if the client has gone, which is no fault of the gateway's
	return nil
}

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
	if !known { // the guard has worded the errors of every request that reached a broker
		s.Log.Error("a request reached no broker", "error", err)
		problem = api.Problemf(api.CodeUnavailable, "the gateway cannot serve this now, and its log has the cause: try again")
	}
	// To hang up on a waiting pull is how a consumer stops. Other callers who give up may have met a fault.
	if abandoned := request.Context().Err() != nil && strings.HasSuffix(c.Path(), "/pull"); !abandoned || problem.Code != api.CodeUnavailable {
		s.Metrics.OnProblem(problem.Status, problem.Code)
	}
	// The gateway that forwarded a handshake needs to see a 401, and tells its caller itself.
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
