package gateway

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/gorilla/websocket"

	"github.com/halfway/halfway/bench/internal/load"
)

const socketBufferBytes = 16 << 10

var (
	messagesFrame  = []byte(`"type":"messages"`)
	heartbeatFrame = []byte(`"type":"heartbeat"`)
	readyFrame     = []byte(`"type":"ready"`)
	receiptField   = []byte(`"receipt":"`)

	// Buffers are shared, as thousands of sockets may be open and few are busy at once.
	writeBuffers sync.Pool
	frameBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// Subscribe opens /ws and waits for its ready frame. The socket closes when ctx ends.
func (e *Endpoint) Subscribe(ctx context.Context, query string) (*websocket.Conn, error) {
	dialer := websocket.Dialer{
		ReadBufferSize:  socketBufferBytes,
		WriteBufferSize: socketBufferBytes, WriteBufferPool: &writeBuffers,
	}
	address := "ws://" + e.URL.Host + "/ws?" + query
	socket, _, err := dialer.DialContext(ctx, address, e.header()) //nolint:bodyclose // gorilla has closed it
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", address, err)
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	_, first, err := socket.ReadMessage()
	if err == nil && !bytes.Contains(first, readyFrame) {
		return nil, fmt.Errorf("%s began with %.500s", address, first)
	}
	return socket, err
}

// ReadFrames hands over each frame of messages, and fails on anything but those and heartbeats.
func ReadFrames(socket *websocket.Conn, handle func(frame []byte) error) error {
	for {
		_, reader, err := socket.NextReader()
		if err != nil {
			return fmt.Errorf("read from the WebSocket: %w", err)
		}
		buffer := frameBuffers.Get().(*bytes.Buffer)
		buffer.Reset()
		_, err = buffer.ReadFrom(reader)
		switch frame := buffer.Bytes(); {
		case err != nil:
		case bytes.Contains(frame, messagesFrame):
			err = handle(frame)
		case !bytes.Contains(frame, heartbeatFrame):
			err = fmt.Errorf("the gateway sent %.500s", frame)
		}
		if err != nil {
			return err
		}
		frameBuffers.Put(buffer)
	}
}

// ConsumeBySocket has one member on each topic, which answers each frame with one of acks.
func (e *Endpoint) ConsumeBySocket(l *load.Load) error {
	for _, topic := range l.TopicList {
		socket, err := e.Subscribe(l.Ctx, fmt.Sprintf("topic=%s&group=%s&window=%d", topic, load.GroupName, l.Window))
		if err != nil {
			return err
		}
		var ack []byte
		l.Spawn(func() error {
			return ReadFrames(socket, func(frame []byte) (err error) {
				var count int
				ack, count, err = accept(l, append(ack[:0], `{"type":"ack",`...), frame, func(receipt []byte) error {
					return socket.WriteJSON(Object{"type": "nack", "dead": true, "receipts": []string{string(receipt)}})
				})
				if err != nil || count == 0 {
					return err
				}
				return socket.WriteMessage(websocket.TextMessage, ack)
			})
		})
	}
	return nil
}

// accept notes the arrival of some deliveries, and ends the open object in ack with their receipts.
func accept(l *load.Load, ack, deliveries []byte, bury func(receipt []byte) error) (_ []byte, count int, _ error) {
	ack = append(ack, `"receipts":[`...)
	at, bodies := load.Now(), deliveries
	for receipt, rest := nextString(deliveries, receiptField); len(receipt) > 0; receipt, rest = nextString(rest, receiptField) {
		seq, after, found := load.NextSeq(bodies)
		length := l.NoiseBytes()
		if !found || len(after) <= length || after[length] != '"' {
			return nil, 0, fmt.Errorf("a message arrived with a body that was never sent: %.500s", bodies)
		}
		bodies = after[length:]
		if l.Arrived(seq, at); l.Dead != nil && l.Dead(seq) {
			if err := bury(receipt); err != nil {
				return nil, 0, err
			}
			continue
		}
		if count++; count > 1 {
			ack = append(ack, ',')
		}
		ack = append(append(append(ack, '"'), receipt...), '"')
	}
	return append(ack, "]}"...), count, nil
}
