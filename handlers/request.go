package handlers

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/strictjson"
)

// pooledBytes is the largest buffer worth keeping between requests.
const pooledBytes = 1 << 20

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func recycle(buffer *bytes.Buffer) {
	if buffer.Cap() <= pooledBytes {
		buffer.Reset()
		buffers.Put(buffer)
	}
}

// withBody lends the request's body to use, whatever its Content-Type says.
func withBody(c echo.Context, use func(body []byte) error) error {
	request := c.Request()
	if request.ContentLength > api.MaxRequestBytes {
		return errRequestTooLarge()
	}
	if encoding := request.Header.Get(echo.HeaderContentEncoding); encoding != "" && encoding != "identity" {
		return api.Problemf(api.CodeInvalidRequest, "the body has Content-Encoding %.40q: send it uncompressed", encoding)
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer recycle(buffer)
	buffer.Grow(int(max(request.ContentLength, 0)) + bytes.MinRead)
	_, err := buffer.ReadFrom(io.LimitReader(request.Body, api.MaxRequestBytes+1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return api.Problemf(api.CodeRequestTimeout, "the body arrived too slowly: send it again, or send less at once")
	case err != nil:
		return api.Problemf(api.CodeInvalidRequest, "the body broke off (%s): send it again", err)
	case buffer.Len() > api.MaxRequestBytes:
		return errRequestTooLarge()
	}
	return use(buffer.Bytes())
}

func errRequestTooLarge() error {
	return api.Problemf(api.CodeTooLarge, "the request is over %d bytes: send less at once", api.MaxRequestBytes)
}

func decode[T any](c echo.Context) (sent T, err error) {
	err = withBody(c, func(body []byte) error { return strictjson.Decode(body, &sent) })
	return sent, err
}

// decodeSettings also takes the other fields of Shown, and ignores them, so that
// the answer to a GET can be sent back.
func decodeSettings[Settings, Shown any](c echo.Context) (sent Settings, err error) {
	err = withBody(c, func(body []byte) error {
		if err := strictjson.Decode(body, new(Shown)); err != nil {
			return err
		}
		return strictjson.DecodeKnown(body, &sent)
	})
	return sent, err
}
