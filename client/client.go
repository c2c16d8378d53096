// Package client sends transactional messages through a Halfway gateway, and
// consumes them. It repeats what is safe to repeat, moves on to another gateway
// when one fails, and merges concurrent calls into batches.
//
// A producer with a SQL database should send through package fence, which also
// answers the gateway's checks correctly.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/gorilla/websocket"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/internal/direct"
)

const (
	defaultURL            = "http://127.0.0.1:8080"
	defaultRetryFor       = 30 * time.Second
	defaultAttemptTimeout = 10 * time.Second
	bufferBytes           = 32 << 10
)

// Config says where the gateways are and how to get in. The zero value suits a
// gateway that runs on this machine with its defaults.
type Config struct {
	// URLs are gateways that share one store. The client stays with one until it fails.
	URLs []string
	// Token is sent as a bearer token.
	Token string
	// Producer is for halves that name none. Empty means the token's, or "default".
	Producer string
	// TLS sets the trusted roots or a client certificate.
	TLS *tls.Config
	// HTTPClient replaces the client's own. If its transport is an *http.Transport,
	// WebSockets use the same proxy, dialer and TLS settings; if not, they use TLS.
	HTTPClient *http.Client
	// RetryFor is how long a call is repeated before it fails with ErrUnavailable.
	// Zero means 30 seconds, and a negative value that each gateway is tried once.
	RetryFor time.Duration
	// AttemptTimeout is how long one request, or a ping, may go unanswered. Zero means 10 seconds.
	AttemptTimeout time.Duration
	// Logger hears of failures that no call returns. Nil means slog.Default().
	Logger *slog.Logger
}

// Client is safe for concurrent use. Share one: only its own calls are merged.
type Client struct {
	config   Config
	gateways []gateway
	current  atomic.Int64 // index into gateways
	header   http.Header  // never changed
	http     http.Client
	dialer   websocket.Dialer
	batcher  batcher
}

// gateway is one of the configured URLs.
type gateway struct {
	url string
	// write is for halves and decisions, and call for the rest. Write goes through pool, which is
	// faster than net/http. With a proxy or the user's own HTTPClient there is no pool, and the two are the same.
	call, write exchange
	pool        *direct.Pool
}

// An exchange makes one request, within the attempt timeout, and reads the whole reply.
type exchange func(ctx context.Context, method, path string, body []byte) (*http.Response, []byte, error)

// New checks the configuration. It makes no connection.
func New(config Config) (*Client, error) {
	config.RetryFor = cmp.Or(config.RetryFor, defaultRetryFor)
	config.AttemptTimeout = cmp.Or(max(config.AttemptTimeout, 0), defaultAttemptTimeout)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if len(config.URLs) == 0 {
		config.URLs = []string{defaultURL}
	}
	c := &Client{config: config, header: http.Header{"User-Agent": {"halfway-go"}, "Content-Type": {"application/json"}}}
	c.batcher.client = c
	if config.Producer != "" {
		if err := api.CheckName("producer", config.Producer); err != nil {
			return nil, err
		}
	}
	// A token is often read from a file, line ending and all.
	if token := strings.TrimSpace(strings.TrimPrefix(config.Token, "\ufeff")); strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the token has a line break or control character in it: give only the token")
	} else if token != "" {
		c.header.Set("Authorization", "Bearer "+token)
	}
	c.setTransport()
	for _, text := range config.URLs {
		base, err := parseURL(text)
		if err != nil {
			return nil, err
		}
		c.gateways = append(c.gateways, c.newGateway(base))
	}
	return c, nil
}

func parseURL(text string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	switch {
	case strings.Contains(text, "@"):
		return nil, errors.New("a gateway URL has a login in it: give a token instead")
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || strings.ContainsAny(text, "?#"):
		return nil, fmt.Errorf("the gateway URL %q is not of the form http://HOST:PORT or https://HOST:PORT", text)
	}
	return base, nil
}

func (c *Client) setTransport() {
	c.dialer = websocket.Dialer{Proxy: http.ProxyFromEnvironment, HandshakeTimeout: c.config.AttemptTimeout, ReadBufferSize: bufferBytes}
	if c.config.HTTPClient != nil {
		c.http = *c.config.HTTPClient
	}
	secure := c.config.TLS
	if transport, ok := c.http.Transport.(*http.Transport); ok {
		c.dialer.Proxy, c.dialer.NetDialContext, c.dialer.NetDialTLSContext = transport.Proxy, transport.DialContext, transport.DialTLSContext
		secure = cmp.Or(transport.TLSClientConfig, secure)
	}
	if secure != nil {
		c.dialer.TLSClientConfig = secure.Clone()
		c.dialer.TLSClientConfig.NextProtos = nil // a handshake needs HTTP/1.1
	}
	if c.http.Transport == nil {
		c.http.Transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.dialer.TLSClientConfig, MaxIdleConnsPerHost: maxInFlight, IdleConnTimeout: time.Minute,
		}
	}
	// A followed redirect turns a POST into a GET.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
}

func (c *Client) newGateway(base *url.URL) gateway {
	g := gateway{url: base.String()}
	g.call = c.callThroughHTTP(g.url)
	g.write = g.call
	if proxy, err := http.ProxyFromEnvironment(&http.Request{URL: base}); c.config.HTTPClient == nil && proxy == nil && err == nil {
		g.pool = direct.NewPool(base, c.dialer.TLSClientConfig, c.header, c.config.AttemptTimeout, maxInFlight)
		g.write = g.pool.Do
	}
	return g
}

// Close drops idle connections. Consumers and tails end with their contexts.
func (c *Client) Close() {
	c.http.CloseIdleConnections()
	for _, g := range c.gateways {
		if g.pool != nil {
			g.pool.CloseIdle()
		}
	}
}

// Producer is the configured producer, or empty.
func (c *Client) Producer() string { return c.config.Producer }

// Logger is the configured logger.
func (c *Client) Logger() *slog.Logger { return c.config.Logger }

// moveOn leaves a gateway that failed, unless another call has left it already.
func (c *Client) moveOn(failed int64) {
	c.current.CompareAndSwap(failed, (failed+1)%int64(len(c.gateways)))
}
