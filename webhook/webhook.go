// Package webhook makes signed calls to the URLs that users register, and keeps
// those calls away from the addresses that the gateway must not reach.
package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/rotation"
)

const (
	// MaxReplyBytes is how much of a reply's body is read.
	MaxReplyBytes = 64 << 10
	idleTimeout   = 30 * time.Second
)

// Call is one POST of JSON, signed as Standard Webhooks.
type Call struct {
	URL    string
	Secret string
	// Retired secrets add their signatures, until their time is up.
	Retired rotation.Retired
	// ID is the webhook-id, by which a receiver may drop repeats.
	ID string
	// Header holds further headers. It cannot replace the signature's.
	Header  http.Header
	Body    []byte
	Timeout time.Duration
}

// Client makes calls. It is safe for concurrent use.
type Client struct{ transport *http.Transport }

// NewClient makes a client that keeps up to maxIdle connections between calls. It
// uses no proxy and follows no redirect, since either would get round the guard.
func NewClient(guard Guard, maxIdle int) *Client {
	dialer := &net.Dialer{Control: guard.control}
	return &Client{transport: &http.Transport{
		DialContext:            withinCall(dialer.DialContext),
		DialTLSContext:         withinCall((&tls.Dialer{NetDialer: dialer}).DialContext),
		MaxIdleConns:           maxIdle,
		MaxIdleConnsPerHost:    maxIdle,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: MaxReplyBytes,
		DisableCompression:     true,
	}}
}

type (
	dial        = func(ctx context.Context, network, address string) (net.Conn, error)
	deadlineKey struct{}
)

// withinCall ends a dial when its call's time is up. net/http would let it run
// on, and a silent endpoint would hold far more sockets than it has calls.
func withinCall(unbounded dial) dial {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithDeadline(ctx, ctx.Value(deadlineKey{}).(time.Time))
		defer cancel()
		return unbounded(ctx, network, address)
	}
}

// Do makes a call. A reply of any status is no error. Beside an error, the reply
// still says whether the endpoint was tried, and gives any status that came.
func (c *Client) Do(ctx context.Context, call Call) (Reply, error) {
	deadline := time.Now().Add(call.Timeout)
	ctx, cancel := context.WithDeadline(context.WithValue(ctx, deadlineKey{}, deadline), deadline)
	defer cancel()
	var connected atomic.Bool
	request, err := call.Request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) }, // again, if an idle connection proves to be closed
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	if err != nil {
		return Reply{}, err
	}
	reply, err := c.exchange(request)
	reply.Connected, reply.query = connected.Load(), request.URL.RawQuery
	if err != nil && !time.Now().Before(deadline) {
		reply.Tried, reply.TimedOut = true, true
		return reply, errors.New("timeout: no answer within " + api.FormatDuration(call.Timeout))
	}
	ours := ctx.Err() != nil || errors.Is(err, errRefused) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
	reply.Tried = err == nil || !ours
	return reply, err
}

func (c *Client) exchange(request *http.Request) (Reply, error) {
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReplyBytes+1))
	return Reply{
		Status: response.StatusCode, Header: response.Header,
		Body: body[:min(len(body), MaxReplyBytes)], Truncated: len(body) > MaxReplyBytes,
	}, err
}

// Request builds the call's request, signed with the present time.
func (call Call) Request(ctx context.Context) (*http.Request, error) {
	now := time.Now()
	signature, err := call.sign(now)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, call.URL, bytes.NewReader(call.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "halfway")
	// This lets net/http send the request again if the endpoint had just closed an
	// idle connection. A nil header is not sent.
	request.Header["Idempotency-Key"] = nil
	maps.Copy(request.Header, call.Header)
	request.Header.Set(standardwebhooks.HeaderWebhookID, call.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

// sign gives one signature for each secret, with spaces between.
func (call Call) sign(now time.Time) (string, error) {
	var signatures []string
	for _, secret := range append([]string{call.Secret}, call.Retired.Signing(now)...) {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return "", err
		}
		signature, err := signer.Sign(call.ID, now, call.Body)
		if err != nil {
			return "", err
		}
		signatures = append(signatures, signature)
	}
	return strings.Join(signatures, " "), nil
}
