package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/internal/direct"
)

// CodeUnexpectedAnswer is the code of a problem that the client made up, because
// a proxy or some other server answered in place of a gateway.
const CodeUnexpectedAnswer = "unexpected_answer"

// ErrUnavailable means that no gateway took the call in time. A write may have
// happened all the same, and is safe to repeat with the same txId.
var ErrUnavailable = errors.New("the gateway is unavailable")

// Code returns the code of the *api.Problem in err, or else "".
func Code(err error) string {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem.Code
	}
	return ""
}

// call repeats a request until it is answered. Answer may be nil.
func (c *Client) call(ctx context.Context, method, path string, body []byte, answer any) error {
	return c.retry(ctx, func() error { return c.attempt(ctx, false, method, path, body, answer) })
}

// attempt makes one request to the gateway in use.
func (c *Client) attempt(ctx context.Context, isWrite bool, method, path string, body []byte, answer any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	index := c.current.Load()
	send := c.gateways[index].call
	if isWrite {
		send = c.gateways[index].write
	}
	response, reply, err := send(ctx, method, path, body) //nolint:bodyclose // an exchange closes it
	switch {
	case err != nil:
		return c.unreachable(ctx, index, err)
	case response.StatusCode/100 != 2:
		return c.refused(index, response, reply)
	case answer != nil && json.Unmarshal(reply, answer) != nil:
		return unexpected(c.gateways[index].url, response, reply)
	}
	return nil
}

func (c *Client) callThroughHTTP(base string) exchange {
	return func(ctx context.Context, method, path string, body []byte) (*http.Response, []byte, error) {
		ctx, cancel := context.WithTimeout(ctx, c.config.AttemptTimeout)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
		if err != nil {
			return nil, nil, err
		}
		request.Header = c.header.Clone()
		response, err := c.http.Do(request)
		if err != nil {
			return nil, nil, err
		}
		reply, err := direct.ReadBody(response)
		return response, reply, err
	}
}

// unreachable judges a request that got no whole answer.
func (c *Client) unreachable(ctx context.Context, index int64, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	// The client moves on even if it was the caller's own deadline that passed. Otherwise
	// callers whose deadlines are shorter than AttemptTimeout would never leave a frozen gateway.
	c.moveOn(index)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if len(c.gateways) == 1 && (untrusted || notTLS || errors.Is(err, http.ErrSchemeMismatch)) {
		return err
	}
	return &transient{cause: err}
}

// refused judges an answer that is not a success.
func (c *Client) refused(index int64, response *http.Response, body []byte) error {
	problem := new(api.Problem)
	if json.Unmarshal(body, problem) != nil || problem.Code == "" {
		problem = unexpected(c.gateways[index].url, response, body)
	}
	problem.Status = response.StatusCode
	err := markIfTransient(problem, retryAfter(response.Header.Get("Retry-After")))
	if failure, retryable := errors.AsType[*transient](err); retryable && !failure.throttled {
		c.moveOn(index)
	}
	return err
}

// markIfTransient wraps a problem that a later attempt may not meet.
func markIfTransient(problem *api.Problem, retryAfter time.Duration) error {
	switch problem.Status {
	case http.StatusTooManyRequests:
		return &transient{cause: problem, retryAfter: retryAfter, throttled: true}
	case http.StatusRequestTimeout, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return &transient{cause: problem, retryAfter: retryAfter}
	}
	return problem
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return 0
}

func unexpected(base string, response *http.Response, body []byte) *api.Problem {
	detail := fmt.Sprintf("%s answered %d with %.120q, which is not what a gateway says: check the URL, and any proxy", base, response.StatusCode, body)
	if response.StatusCode/100 == 3 {
		detail = fmt.Sprintf("%s redirects to %.200q, which is not followed: give the gateway's own URL", base, response.Header.Get("Location"))
	}
	return &api.Problem{Title: http.StatusText(response.StatusCode), Status: response.StatusCode, Code: CodeUnexpectedAnswer, Detail: detail}
}

// reasonOf fits an error's text into a reason field.
func reasonOf(err error) string { return api.Shorten(err.Error(), api.MaxReasonBytes) }
