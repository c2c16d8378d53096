package handlers

import (
	"bytes"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/broker/wire"
)

const (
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
