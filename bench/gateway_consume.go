package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/gorilla/websocket"
)

const (
	pullers           = 4
	socketBufferBytes = 16 << 10
)

var (
	messagesFrame  = []byte(`"type":"messages"`)
	heartbeatFrame = []byte(`"type":"heartbeat"`)
	readyFrame     = []byte(`"type":"ready"`)

	// Buffers are shared, as thousands of sockets may be open and few are busy at once.
	writeBuffers sync.Pool
	frameBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// subscribe opens /ws and waits for its ready frame. The socket closes when ctx ends.
func (e *endpoint) subscribe(ctx context.Context, query string) (*websocket.Conn, error) {
	dialer := websocket.Dialer{
		TLSClientConfig: e.tls, ReadBufferSize: socketBufferBytes,
		WriteBufferSize: socketBufferBytes, WriteBufferPool: &writeBuffers,
	}
	address := "ws" + e.url.String()[len("http"):] + "/ws?" + query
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

// readFrames hands over each frame of messages, and fails on anything but those and heartbeats.
func readFrames(socket *websocket.Conn, handle func(frame []byte) error) error {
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

// consumeBySocket has one member on each topic, which answers each frame with one of acks.
func (e *endpoint) consumeBySocket(l *load) error {
	for _, topic := range l.topicList {
		socket, err := e.subscribe(l.ctx, fmt.Sprintf("topic=%s&group=%s&window=%d", topic, groupName, l.window))
		if err != nil {
			return err
		}
		var ack []byte
		l.spawn(func() error {
			return readFrames(socket, func(frame []byte) (err error) {
				var count int
				ack, count, err = l.accept(append(ack[:0], `{"type":"ack",`...), frame, func(receipt []byte) error {
					return socket.WriteJSON(object{"type": "nack", "dead": true, "receipts": []string{string(receipt)}})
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

// consumeByPull splits the window among a few connections, each of which pulls and then acks.
func (e *endpoint) consumeByPull(l *load) error {
	request := fmt.Appendf(nil, `{"max":%d}`, max(1, l.window/pullers))
	for i := range pullers * l.topics {
		conn, err := e.dial(l.ctx)
		if err != nil {
			return err
		}
		group := groupPath(l.topic(uint64(i)), groupName)
		pullPath, ackPath := []byte(group+"/pull"), []byte(group+"/ack")
		l.spawn(func() error {
			var ack []byte
			for {
				var count int
				pulled, err := conn.Do(http.MethodPost, pullPath, request, http.StatusOK)
				if err == nil {
					ack, count, err = l.accept(append(ack[:0], '{'), pulled, nil)
				}
				if err == nil && count > 0 {
					_, err = conn.Do(http.MethodPost, ackPath, ack, http.StatusNoContent)
				}
				if err != nil {
					return err
				}
			}
		})
	}
	return nil
}

// accept notes the arrival of some deliveries, and ends the open object in ack with their receipts.
func (l *load) accept(ack, deliveries []byte, bury func(receipt []byte) error) (_ []byte, count int, _ error) {
	ack = append(ack, `"receipts":[`...)
	at, bodies := now(), deliveries
	for receipt, rest := nextString(deliveries, receiptField); len(receipt) > 0; receipt, rest = nextString(rest, receiptField) {
		seq, after, found := nextSeq(bodies)
		length := l.noiseBytes()
		if !found || len(after) <= length || after[length] != '"' {
			return nil, 0, fmt.Errorf("a message arrived with a body that was never sent: %.500s", bodies)
		}
		if bodies = after[length:]; l.isStuck(seq) {
			continue
		}
		if l.arrived(seq, at); l.dead != nil && l.dead(seq) {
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

// lag is what a group still owes, on all the topics.
func (e *endpoint) lag(topics []string, name string) (total int64, err error) {
	for _, topic := range topics {
		var group struct{ Lag int64 }
		if err := e.call(http.MethodGet, groupPath(topic, name), nil, &group); err != nil {
			return 0, err
		}
		total += group.Lag
	}
	return total, nil
}
