package gatewaytest

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
)

// Socket is a consumer's end of /ws. It answers pings only while it is being read.
type Socket struct {
	Conn *websocket.Conn

	t       testing.TB
	pending []api.Delivery
}

// Dial opens /ws with a query, and reads nothing.
func (g *Gateway) Dial(query string) *Socket {
	g.t.Helper()
	url := "ws" + strings.TrimPrefix(g.URL, "http") + "/ws?" + query
	conn, response, err := websocket.DefaultDialer.Dial(url, g.Request(http.MethodGet, "/ws", nil).Header)
	require.NoError(g.t, err)
	_ = response.Body.Close()
	g.t.Cleanup(func() { _ = conn.Close() })
	return &Socket{Conn: conn, t: g.t}
}

// Subscribe is Dial that reads the ready frame too.
func (g *Gateway) Subscribe(query string) (*Socket, api.GatewayFrame) {
	g.t.Helper()
	socket := g.Dial(query)
	return socket, socket.Expect(api.FrameReady)
}

func (s *Socket) read() ([]byte, error) {
	_ = s.Conn.SetReadDeadline(time.Now().Add(Patience))
	kind, text, err := s.Conn.ReadMessage()
	if err == nil {
		assert.Equal(s.t, websocket.TextMessage, kind)
		assert.NoError(s.t, CheckFrame(text), "the frame departs from the spec: %.2000s", text)
	}
	return text, err
}

// Frame reads the next frame, of any type.
func (s *Socket) Frame() (frame api.GatewayFrame) {
	s.t.Helper()
	text, err := s.read()
	require.NoError(s.t, err)
	require.NoError(s.t, json.Unmarshal(text, &frame), "%.2000s", text)
	return frame
}

// Expect requires the next frame's type. It passes over heartbeats, and keeps
// messages for Receive, unless they are what is expected.
func (s *Socket) Expect(frameType string) api.GatewayFrame {
	s.t.Helper()
	for {
		frame := s.Frame()
		if frame.Type == frameType {
			return frame
		}
		require.Contains(s.t, []string{api.FrameHeartbeat, api.FrameMessages}, frame.Type, "wanted %s, got %+v", frameType, frame)
		s.pending = append(s.pending, frame.Messages...)
	}
}

// Receive returns the next count messages, however they are framed.
func (s *Socket) Receive(count int) []api.Delivery {
	s.t.Helper()
	for len(s.pending) < count {
		s.pending = append(s.pending, s.Expect(api.FrameMessages).Messages...)
	}
	received := s.pending[:count:count]
	s.pending = s.pending[count:]
	return received
}

// Settle sends a frame for the messages, and waits until it is durable.
func (s *Socket) Settle(frame api.ConsumerFrame, messages ...api.Delivery) {
	s.t.Helper()
	frame.Ref, frame.Receipts = new("settle"), append(frame.Receipts, Receipts(messages...).Receipts...)
	require.NoError(s.t, s.Conn.WriteJSON(frame))
	s.Expect(api.FrameDone)
}

// Ack is Settle with an ack.
func (s *Socket) Ack(messages ...api.Delivery) {
	s.t.Helper()
	s.Settle(api.ConsumerFrame{Type: api.FrameAck}, messages...)
}

// Nack is Settle with a nack, whose retry waits for delay.
func (s *Socket) Nack(delay string, messages ...api.Delivery) {
	s.t.Helper()
	s.Settle(api.ConsumerFrame{Type: api.FrameNack, Delay: &delay}, messages...)
}

// Bury is Settle with a nack that makes dead letters.
func (s *Socket) Bury(reason string, messages ...api.Delivery) {
	s.t.Helper()
	s.Settle(api.ConsumerFrame{Type: api.FrameNack, Reason: reason, Dead: true}, messages...)
}

// Next returns the next message.
func (s *Socket) Next() api.Delivery {
	s.t.Helper()
	return s.Receive(1)[0]
}

// Take requires that the next messages are those of the given transactions, in order.
func (s *Socket) Take(txIDs ...string) []api.Delivery {
	s.t.Helper()
	messages := s.Receive(len(txIDs))
	require.Equal(s.t, txIDs, TxIDs(messages))
	return messages
}

// Write sends a text frame as it is.
func (s *Socket) Write(text string) {
	s.t.Helper()
	require.NoError(s.t, s.Conn.WriteMessage(websocket.TextMessage, []byte(text)))
}

// CloseCode reads until the socket closes, and returns the code.
func (s *Socket) CloseCode() int {
	s.t.Helper()
	for {
		if _, err := s.read(); err != nil {
			var closed *websocket.CloseError
			require.ErrorAs(s.t, err, &closed)
			return closed.Code
		}
	}
}
