package handlers

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/internal/strictjson"
)

const (
	// pooledBytes is the largest buffer worth keeping between requests.
	pooledBytes = 256 << 10
	// A large body holds a part of the budget, so each strideBytes of it must arrive within strideTimeout.
	strideBytes   = 256 << 10
	strideTimeout = 5 * time.Second
	// discardBytes and discardTimeout bound the reading of a body that was refused.
	discardBytes   = 4 * api.MaxRequestBytes
	discardTimeout = time.Second
)

// Small bodies count against no budget. They have their own pool, or each might hold a large buffer.
var smallBuffers, buffers = newBufferPool(), newBufferPool()

func newBufferPool() *sync.Pool { return &sync.Pool{New: func() any { return new(bytes.Buffer) }} }

func recycle(pool *sync.Pool, buffer *bytes.Buffer) {
	if buffer.Cap() <= pooledBytes {
		buffer.Reset()
		pool.Put(buffer)
	}
}

// withBody lends the request's body to use, whatever its Content-Type says. What
// use makes of it counts against the budget until use returns.
func (s *server) withBody(c echo.Context, newMessages bool, use func(body []byte) error) error {
	request := c.Request()
	if encoding := request.Header.Get(echo.HeaderContentEncoding); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return api.Problemf(api.CodeInvalidRequest, "the body has Content-Encoding %.40q: send it uncompressed", encoding)
	}
	if request.ContentLength > api.MaxRequestBytes {
		if request.Header.Get("Expect") == "" {
			discardBody(c)
		}
		return errRequestTooLarge()
	}
	// A body can take a while to arrive, and its token may be revoked meanwhile.
	useIfValid := func(body []byte) error {
		if err := callOf(c).rights.Err(); err != nil {
			return err
		}
		return use(body)
	}
	// The first bytes are read before any budget is reserved, so a sender who stalls at once holds none.
	start := smallBuffers.Get().(*bytes.Buffer)
	defer recycle(smallBuffers, start)
	ended, err := readMore(start, request.Body, capacity.FreeBody)
	if err != nil {
		return err
	}
	if ended {
		return useIfValid(start.Bytes())
	}
	return s.withLargeBody(c, start.Bytes(), newMessages && !opensWithDecisions(start.Bytes()), useIfValid)
}

// withLargeBody reads the rest of a body once the budget has room for it.
func (s *server) withLargeBody(c echo.Context, start []byte, newMessages bool, use func(body []byte) error) error {
	request := c.Request()
	admit := func(size int64) (release func(), err error) {
		if release, err = s.bodies.Admit(request.Context(), callOf(c).caller(), size, newMessages); err != nil {
			discardBody(c)
		}
		return release, err
	}
	// A body of unknown length, which is how .NET sends JSON, counts as a medium one until it proves larger.
	size := request.ContentLength
	if size < 0 {
		size = capacity.MediumBody
	}
	release, err := admit(size)
	if err != nil {
		return err
	}
	defer release()
	whole := buffers.Get().(*bytes.Buffer)
	defer recycle(buffers, whole)
	whole.Grow(int(max(request.ContentLength, 0)) + bytes.MinRead)
	whole.Write(start)
	if err := readUpTo(c, whole, size+1); err != nil {
		return err
	}
	if int64(whole.Len()) > size {
		releaseLarge, err := admit(api.MaxRequestBytes)
		if err != nil {
			return err
		}
		defer releaseLarge()
		if err := readUpTo(c, whole, api.MaxRequestBytes+1); err != nil {
			return err
		}
	}
	if whole.Len() > api.MaxRequestBytes {
		discardBody(c)
		return errRequestTooLarge()
	}
	decoded, err := s.bodies.AdmitDecoding(request.Context(), callOf(c).caller(), whole.Bytes())
	if err != nil {
		return err
	}
	defer decoded()
	return use(whole.Bytes())
}

// opensWithDecisions tells a batch of decisions by its start, so that it is not
// shed with the halves. A wrong guess only picks the other budget.
func opensWithDecisions(start []byte) bool {
	has := func(name string) bool { return bytes.Contains(start, []byte(name)) }
	return !has(`"topic"`) && has(`"resolve"`)
}

// readUpTo reads until the body ends or has the given size.
func readUpTo(c echo.Context, body *bytes.Buffer, size int64) (err error) {
	control := http.NewResponseController(c.Response().Writer)
	for ended := false; !ended && err == nil && int64(body.Len()) < size; {
		_ = control.SetReadDeadline(time.Now().Add(strideTimeout))
		ended, err = readMore(body, c.Request().Body, min(strideBytes, size-int64(body.Len())))
	}
	if err == nil {
		_ = control.SetReadDeadline(time.Time{})
	}
	return err
}

func readMore(into *bytes.Buffer, from io.Reader, most int64) (ended bool, err error) {
	read, err := into.ReadFrom(io.LimitReader(from, most))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return false, api.Problemf(api.CodeRequestTimeout, "the body arrived too slowly: send it again, or send less at once")
	} else if err != nil {
		return false, api.Problemf(api.CodeInvalidRequest, "the body broke off (%s): send it again", err)
	}
	return read < most, nil
}

// discardBody lets a client finish sending. Many read no answer until they have.
func discardBody(c echo.Context) {
	_ = http.NewResponseController(c.Response().Writer).SetReadDeadline(time.Now().Add(discardTimeout))
	_, _ = io.CopyN(io.Discard, c.Request().Body, discardBytes)
}

func errRequestTooLarge() error {
	return api.Problemf(api.CodeTooLarge, "the request is over %d bytes: send less at once", api.MaxRequestBytes)
}

func decode[T any](s *server, c echo.Context) (sent T, err error) {
	err = s.withBody(c, false, func(body []byte) error { return strictjson.Decode(body, &sent) })
	return sent, err
}

// decodeIfAny is for a body that may be left out.
func (s *server) decodeIfAny(c echo.Context, into any) error {
	return s.withBody(c, false, func(body []byte) error {
		if len(strictjson.Trim(body)) == 0 {
			return nil
		}
		return strictjson.Decode(body, into)
	})
}

// caller is whose share of the gateway's budgets the request draws on.
func (c *call) caller() capacity.Caller {
	return capacity.Caller{Namespace: c.namespace, Name: c.rights.TokenID()}
}

// readerContext is the context of a request that reads messages, and so draws on the outbound budget.
func readerContext(c echo.Context) context.Context {
	return capacity.WithCaller(c.Request().Context(), callOf(c).caller())
}
