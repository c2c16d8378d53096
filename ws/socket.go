package ws

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gorilla/websocket"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/broker/wire"
	"github.com/halfway/halfway/internal/access"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/internal/strictjson"
	"github.com/halfway/halfway/queue"
)

const (
	// maxFrameBytes holds a full window of receipts with room to spare.
	maxFrameBytes = 1 << 20
	// Large frames share this much memory, and each has largeFrameWait to arrive.
	largeFrameBytes = 32 << 20
	largeFrameWait  = 5 * time.Second
	maxRefBytes     = 1 << 10
	// maxUnanswered is how many of a consumer's frames may await their sync or
	// their reply. Past it the socket is not read, which slows the consumer down.
	maxUnanswered = 128
	// closeWait is how long a peer has to return the close frame. Closing
	// sooner could reset the connection before it has read why.
	closeWait = time.Second
	// refusalBase plus an HTTP status is the close code for it.
	refusalBase = 4000
)

// largeFrames counts their bytes, from their start until they are durable.
var largeFrames = capacity.NewBudget(largeFrameBytes)

var errPeerGone = errors.New("the peer is gone")

// socket is one connection. One goroutine reads it, and one writes.
type socket struct {
	*Server
	conn    *websocket.Conn
	broker  *broker.Broker // nil, like the rights, if it was refused before it reached one
	rights  *access.Rights
	caller  capacity.Caller
	stream  broker.Stream // nil if it was refused
	address queue.Address // zero for a tail

	unanswered chan struct{}
	replied    chan struct{}
	mutex      sync.Mutex
	replies    []api.GatewayFrame
}

func newSocket(server *Server, conn *websocket.Conn) *socket {
	return &socket{Server: server, conn: conn, unanswered: make(chan struct{}, maxUnanswered), replied: make(chan struct{}, 1)}
}

func (s *socket) run(refusal error) {
	ctx, cancel := context.WithCancel(capacity.WithCaller(context.Background(), s.caller))
	defer cancel()
	go func() {
		defer cancel()
		s.read(ctx)
		_ = s.conn.Close() // frees a write that is stuck on a frozen peer
	}()
	if refusal == nil {
		defer s.stream.Close()
		refusal = s.write(ctx)
	}
	if !errors.Is(refusal, errPeerGone) && ctx.Err() == nil {
		s.sayGoodbye(refusal)
	}
	// The reader runs on a while: acks that were sent before the end still count.
	select {
	case <-ctx.Done():
	case <-time.After(closeWait):
	}
	_ = s.conn.Close()
}

// sayGoodbye tells the peer why the socket closes. Nil is a shutdown.
func (s *socket) sayGoodbye(reason error) {
	code, text := websocket.CloseGoingAway, "the gateway is stopping: reconnect"
	if reason != nil {
		problem, worded := errors.AsType[*api.Problem](reason)
		if !worded {
			problem = s.broker.Problem(reason)
		}
		_ = s.send(api.GatewayFrame{Type: api.FrameError, Code: problem.Code, Detail: problem.Detail})
		switch text = problem.Code; {
		case problem.Status == http.StatusInternalServerError:
			code = websocket.CloseInternalServerErr
		case problem.Status <= http.StatusNotFound || problem.Status == http.StatusConflict:
			code = refusalBase + problem.Status
		}
	}
	_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, text), time.Now().Add(closeWait))
}

func (s *socket) patience() time.Time { return time.Now().Add(2 * s.heartbeat) }

// write sends frames until the socket should close, and returns why.
func (s *socket) write(ctx context.Context) error {
	pings, silence := time.NewTicker(s.heartbeat), time.NewTimer(s.heartbeat)
	defer pings.Stop()
	defer silence.Stop()
	err := s.send(s.stream.Hello())
	for err == nil {
		spoke := true
		select {
		case <-s.stream.Wake():
			spoke, err = s.sendNext(ctx)
		case <-s.replied:
			err = s.sendReplies()
		case <-silence.C:
			err = s.send(s.stream.Heartbeat())
		case <-pings.C:
			spoke, err = false, s.sendBytes(websocket.PingMessage, nil)
		case <-s.broker.Draining():
			return s.sendReplies()
		case <-s.broker.Stopped():
			return s.sendReplies()
		case <-s.rights.Revoked():
			return s.rights.Err()
		case <-ctx.Done():
			return errPeerGone
		}
		if spoke {
			silence.Reset(s.heartbeat)
		}
	}
	return err
}

func (s *socket) sendNext(ctx context.Context) (sent bool, err error) {
	delivery, err := s.stream.Next(ctx)
	if delivery == nil || err != nil {
		return false, err
	}
	defer delivery.Release()
	if err := s.rights.Err(); err != nil { // a select does not favour the revocation
		return false, err
	}
	if delivery.Notice != nil {
		return true, s.send(*delivery.Notice)
	}
	frame := wire.Frame(delivery.Messages, delivery.Receipts, delivery.AckTimeout)
	defer frame.Release()
	return true, s.sendBytes(websocket.TextMessage, frame.JSON)
}

func (s *socket) sendReplies() error {
	s.mutex.Lock()
	replies := s.replies
	s.replies = nil
	s.mutex.Unlock()
	for _, reply := range replies {
		if reply.Type == api.FrameDrain { // done by the writer, so that no message follows its answer
			s.reply(reply.Ref, s.stream.Drain())
			continue
		}
		<-s.unanswered
		if err := s.send(reply); err != nil {
			return err
		}
	}
	return nil
}

func (s *socket) send(frame api.GatewayFrame) error {
	text, err := json.Marshal(frame, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return s.sendBytes(websocket.TextMessage, text)
}

func (s *socket) sendBytes(kind int, payload []byte) error {
	if s.conn.SetWriteDeadline(s.patience()) != nil || s.conn.WriteMessage(kind, payload) != nil {
		return errPeerGone
	}
	return nil
}

// read takes the consumer's frames until the connection ends or falls silent.
func (s *socket) read(ctx context.Context) {
	alive := func(string) error { return s.conn.SetReadDeadline(s.patience()) }
	s.conn.SetPongHandler(alive)
	for alive("") == nil {
		kind, frame, err := s.conn.NextReader()
		if err != nil {
			return
		}
		// The next NextReader discards what is left unread.
		if s.stream == nil {
			continue
		}
		if !s.take(ctx, kind, frame) {
			return
		}
	}
}

// take handles one frame, and reports whether the socket goes on.
func (s *socket) take(ctx context.Context, kind int, frame io.Reader) bool {
	select {
	case s.unanswered <- struct{}{}:
	case <-ctx.Done():
		return false
	case <-time.After(time.Until(s.patience())):
		return false
	}
	text, release, err := s.readFrame(ctx, frame)
	if err != nil {
		return false
	}
	settlement, ref, err := s.parse(kind, text)
	switch {
	case s.rights.Err() != nil:
		s.reply(nil, nil) // the writer is about to close the socket
	case err != nil:
		s.reply(ref, err)
	case settlement == nil:
		s.enqueue(api.GatewayFrame{Type: api.FrameDrain, Ref: ref})
	default:
		settlement.Unconfirmed = ref == nil
		s.broker.Settle(settlement, func(err error) {
			release()
			s.reply(ref, err)
		})
		return true
	}
	release()
	return true
}

// readFrame reserves memory for a large frame, until release is called. A tail
// takes no frames, so the start of one is enough to refuse it.
func (s *socket) readFrame(ctx context.Context, frame io.Reader) (text []byte, release func(), err error) {
	if text, err = io.ReadAll(io.LimitReader(frame, capacity.FreeBody)); err != nil || len(text) < capacity.FreeBody || s.address.Group == "" {
		return text, func() {}, err
	}
	const most = maxFrameBytes + 1
	waiting, cancel := context.WithDeadline(ctx, s.patience())
	defer cancel()
	if err := largeFrames.Take(waiting, s.caller, most); err != nil {
		return nil, nil, err
	}
	_ = s.conn.SetReadDeadline(time.Now().Add(largeFrameWait))
	if text, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(text), frame), most)); err != nil {
		largeFrames.Release(s.caller, most)
		return nil, nil, err
	}
	size := int64(len(text))
	largeFrames.Release(s.caller, most-size)
	return text, func() { largeFrames.Release(s.caller, size) }, nil
}

// parse returns neither a settlement nor an error for a drain.
func (s *socket) parse(kind int, text []byte) (settlement *queue.Settlement, ref *string, err error) {
	if kind != websocket.TextMessage {
		return nil, nil, api.Problemf(api.CodeInvalidRequest, "the frame is binary: send JSON in a text frame")
	}
	if len(text) > maxFrameBytes {
		return nil, nil, api.Problemf(api.CodeTooLarge, "the frame is over %d bytes: send fewer receipts at once", maxFrameBytes)
	}
	var frame api.ConsumerFrame
	if err = strictjson.DecodeFrame(text, &frame); err != nil {
		// The ref, if it can be had, tells the consumer which frame this was.
		var labelled struct {
			Ref *string `json:"ref"`
		}
		if strictjson.DecodeKnown(text, &labelled) == nil {
			frame.Ref = labelled.Ref
		} else {
			frame.Ref = nil
		}
	}
	switch {
	case frame.Ref != nil && len(*frame.Ref) > maxRefBytes:
		return nil, nil, api.CheckSize("ref", len(*frame.Ref), maxRefBytes)
	case err != nil:
	case frame.Type == api.FrameDrain:
		if frame.Receipts != nil || frame.Delay != nil || frame.Reason != "" || frame.Dead {
			err = api.Invalidf("type", `is "drain", which takes only ref: settle messages in a frame of their own`)
		}
	case s.address.Group == "":
		err = api.Problemf(api.CodeInvalidRequest, "a tail takes no frames: connect with a group to ack")
	default:
		settlement, err = queue.ParseSettlement(s.address, frame)
	}
	return settlement, frame.Ref, err
}

// reply ends the handling of one frame. It does not block.
func (s *socket) reply(ref *string, err error) {
	frame := api.GatewayFrame{Type: api.FrameDone, Ref: ref}
	if err != nil {
		problem := s.broker.Problem(err)
		frame.Type, frame.Code, frame.Detail = api.FrameError, problem.Code, problem.Detail
	} else if ref == nil {
		<-s.unanswered
		return
	}
	s.enqueue(frame)
}

// enqueue hands a reply to the writer.
func (s *socket) enqueue(frame api.GatewayFrame) {
	s.mutex.Lock()
	s.replies = append(s.replies, frame)
	s.mutex.Unlock()
	select {
	case s.replied <- struct{}{}:
	default:
	}
}
