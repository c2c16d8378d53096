// Package direct makes HTTP/1.1 requests on the caller's goroutine. An http.Client
// wakes a writer, a reader and a timer for each, which adds a fifth to the time of
// a transaction on a nearby gateway.
package direct

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"
)

const (
	bufferBytes = 32 << 10
	// maxIdleTime is under the idle timeouts of common load balancers.
	maxIdleTime = 50 * time.Second
)

// Pool calls one server, with requests that are safe to repeat.
type Pool struct {
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	address string
	prefix  string // of every path
	head    []byte // from the protocol version to the value of Content-Length
	timeout time.Duration
	idle    chan *conn
}

type conn struct {
	net.Conn
	in                 *bufio.Reader
	out                *bufio.Writer
	lastUsed, deadline time.Time
}

// NewPool keeps up to size idle connections. Each request has the given header and timeout.
func NewPool(base *url.URL, secure *tls.Config, header http.Header, timeout time.Duration, size int) *Pool {
	head := bytes.NewBufferString(" HTTP/1.1\r\nHost: " + base.Host + "\r\n")
	_ = header.Write(head) // a buffer takes all
	head.WriteString("Content-Length: ")
	dialer := &net.Dialer{Timeout: timeout}
	p := &Pool{
		dial: dialer.DialContext, address: net.JoinHostPort(base.Hostname(), cmp.Or(base.Port(), base.Scheme)),
		prefix: base.EscapedPath(), head: head.Bytes(), timeout: timeout, idle: make(chan *conn, size),
	}
	if base.Scheme == "https" {
		p.dial = (&tls.Dialer{NetDialer: dialer, Config: secure}).DialContext
	}
	return p
}

// Do returns a response with its whole body. It does not escape the method or the path.
func (p *Pool) Do(ctx context.Context, method, path string, body []byte) (*http.Response, []byte, error) {
	if c := p.take(); c != nil {
		response, reply, err := p.exchange(ctx, c, method, path, body)
		if err == nil || ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded) {
			return response, reply, err
		}
		// The server may have closed it while it was idle, which is no failure.
	}
	raw, err := p.dial(ctx, "tcp", p.address)
	if err != nil {
		return nil, nil, err
	}
	return p.exchange(ctx, &conn{Conn: raw, in: bufio.NewReaderSize(raw, bufferBytes), out: bufio.NewWriterSize(raw, bufferBytes)}, method, path, body)
}

func (p *Pool) exchange(ctx context.Context, c *conn, method, path string, body []byte) (*http.Response, []byte, error) {
	// Setting a deadline can wake a thread, so one serves for many requests.
	if c.lastUsed = time.Now(); c.deadline.Sub(c.lastUsed) < p.timeout {
		c.deadline = c.lastUsed.Add(p.timeout + p.timeout/16)
		_ = c.SetDeadline(c.deadline) // it fails only on a closed connection, as the write then does
	}
	unwatch := context.AfterFunc(ctx, func() { _ = c.Close() })
	head := append(append(append(append(c.out.AvailableBuffer(), method...), ' '), p.prefix...), path...)
	head = append(strconv.AppendInt(append(head, p.head...), int64(len(body)), 10), "\r\n\r\n"...)
	_, _ = c.out.Write(head) // Flush repeats the error
	_, _ = c.out.Write(body)
	// A server may refuse a request and close before it has read it all, so read even if writing fails.
	unsent := c.out.Flush()
	response, reply, err := c.read()
	if !unwatch() || unsent != nil || err != nil || response.Close || c.in.Buffered() > 0 || !p.keep(c) {
		_ = c.Close()
	}
	if err != nil {
		return nil, nil, cmp.Or(ctx.Err(), unsent, err)
	}
	return response, reply, nil
}

func (c *conn) read() (*http.Response, []byte, error) {
	for {
		response, err := http.ReadResponse(c.in, nil)
		if err != nil {
			return nil, nil, err
		}
		if reply, err := ReadBody(response); err != nil || response.StatusCode >= http.StatusOK {
			return response, reply, err
		}
	}
}

// ReadBody reads a response's body and closes it.
func ReadBody(response *http.Response) ([]byte, error) {
	const mostOnTrust = 8 << 20
	defer response.Body.Close()
	reply := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), mostOnTrust)+bytes.MinRead))
	_, err := reply.ReadFrom(response.Body)
	return reply.Bytes(), err
}

func (p *Pool) take() *conn {
	for {
		select {
		case c := <-p.idle:
			if time.Since(c.lastUsed) < maxIdleTime {
				return c
			}
			_ = c.Close()
		default:
			return nil
		}
	}
}

func (p *Pool) keep(c *conn) bool {
	select {
	case p.idle <- c:
		return true
	default:
		return false
	}
}

// CloseIdle closes the connections that no request is using.
func (p *Pool) CloseIdle() {
	for c := p.take(); c != nil; c = p.take() {
		_ = c.Close()
	}
}
