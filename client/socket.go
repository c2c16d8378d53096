package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gorilla/websocket"

	"github.com/halfway/halfway/api"
)

const (
	// refusalBase plus an HTTP status is the close code for it.
	refusalBase = 4000
	// steadyAfter is the age at which a socket's loss no longer counts as one more failure in a row.
	steadyAfter = 5 * time.Second
)

// socket is a connection that notices a silent gateway. One goroutine may read it, and one write.
type socket struct {
	conn     *websocket.Conn
	ready    api.GatewayFrame
	patience time.Duration
	frame    bytes.Buffer
	last     *api.Problem // the latest error frame, which explains a close
}

// stream serves one socket after another, until the context ends or there is an
// error that will not pass. It asks for the query anew at each connection.
func (c *Client) stream(ctx context.Context, query func() url.Values, serve func(*socket) error) error {
	pacing := backoff{gateways: len(c.gateways)}
	for {
		began, params := time.Now(), query()
		err := c.serveSocket(ctx, params, serve)
		failure, retryable := errors.AsType[*transient](err)
		if ctx.Err() != nil && (retryable || errors.Is(err, ctx.Err())) {
			return nil
		} else if !retryable {
			return err
		}
		if time.Since(began) > steadyAfter {
			pacing = backoff{gateways: len(c.gateways)}
		}
		if pacing.failures&(pacing.failures-1) == 0 { // zero or a power of two, so a long outage logs ever less often
			c.config.Logger.Warn("halfway: reconnecting", "topic", params.Get("topic"), "group", params.Get("group"), "error", err)
		}
		if !sleep(ctx, pacing.next(failure)) {
			return nil
		}
	}
}

func (c *Client) serveSocket(ctx context.Context, query url.Values, serve func(*socket) error) error {
	index := c.current.Load()
	conn, response, err := c.dialer.DialContext(ctx, "ws"+strings.TrimPrefix(c.gateways[index].url, "http")+"/ws?"+query.Encode(), c.header)
	if err != nil && response != nil {
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // already in memory
		return c.refused(index, response, body)
	} else if err != nil {
		return c.unreachable(ctx, index, err)
	}
	defer conn.Close()
	s := &socket{conn: conn, patience: c.config.AttemptTimeout}
	conn.SetPongHandler(func(string) error { return s.alive() })
	closed := make(chan struct{})
	defer close(closed)
	go s.ping(closed)

	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	for s.ready.Type != api.FrameReady && err == nil {
		s.ready, err = s.read()
	}
	if stop(); err == nil {
		err = serve(s)
	}
	if _, retryable := errors.AsType[*transient](err); retryable && ctx.Err() == nil {
		c.moveOn(index)
	}
	return err
}

func (s *socket) ping(closed <-chan struct{}) {
	ticks := time.NewTicker(max(s.patience/2, time.Millisecond))
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			_ = s.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(s.patience)) // the reader notices the silence
		case <-closed:
			return
		}
	}
}

// alive allows for the wait until the next ping, and then for its answer.
func (s *socket) alive() error { return s.conn.SetReadDeadline(time.Now().Add(s.patience * 3 / 2)) }

// progress counts every part of a long frame as a sign of life.
type progress struct {
	*socket
	frame io.Reader
}

func (p progress) Read(into []byte) (int, error) {
	_ = p.alive() // it fails only on a closed connection, as the read then does
	return p.frame.Read(into)
}

func (s *socket) read() (frame api.GatewayFrame, err error) {
	_ = s.alive()
	_, text, err := s.conn.NextReader()
	if s.frame.Reset(); err == nil {
		_, err = s.frame.ReadFrom(progress{s, text})
	}
	if err != nil {
		return frame, s.explain(err)
	}
	if err := json.Unmarshal(s.frame.Bytes(), &frame); err != nil {
		return frame, fmt.Errorf("the gateway sent a frame that cannot be read: %w", err)
	}
	if frame.Type == api.FrameError {
		s.last = api.Problemf(frame.Code, "%s", frame.Detail)
	}
	return frame, nil
}

// explain tells a refusal from a lost connection.
func (s *socket) explain(err error) error {
	closing, ok := errors.AsType[*websocket.CloseError](err)
	switch {
	case ok && closing.Code >= refusalBase+http.StatusBadRequest && closing.Code <= refusalBase+http.StatusConflict:
		return cmp.Or(s.last, api.Problemf(closing.Text, "the gateway closed the socket with %d", closing.Code))
	case ok && s.last != nil:
		return &transient{cause: s.last}
	}
	return &transient{cause: err}
}

func (s *socket) write(frame api.ConsumerFrame) error {
	text, err := json.Marshal(frame)
	if err != nil {
		return err
	}
	_ = s.conn.SetWriteDeadline(time.Now().Add(s.patience)) // never fails
	return s.conn.WriteMessage(websocket.TextMessage, text)
}

func (s *socket) sayGoodbye() {
	_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Now().Add(s.patience))
}
