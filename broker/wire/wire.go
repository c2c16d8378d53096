// Package wire writes the JSON in which messages leave the gateway. It splices
// each stored message in unparsed, which is fast and keeps a body's bytes as
// they were sent.
package wire

import (
	"bytes"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

const (
	// EnvelopeBytes is about what a delivery adds to a stored message.
	EnvelopeBytes = 128
	// standingBytes is about what a group adds to a transaction's message.
	standingBytes = 56
	// A small text must not hold a large buffer, since no budget counts it.
	mostSmall, mostPooled = 16 << 10, 512 << 10
)

var (
	smallBuffers = sync.Pool{New: func() any { return new([]byte) }}
	largeBuffers = sync.Pool{New: smallBuffers.New}
)

// poolFor returns the pool of buffers for texts of a size.
func poolFor(size int) *sync.Pool {
	if size <= mostSmall {
		return &smallBuffers
	}
	return &largeBuffers
}

// EncodedMessages is JSON that carries messages. Release it once it has been sent.
//
// The functions that make one clear each message's Stored, so that a slow reader
// holds one copy of it and not two.
type EncodedMessages struct {
	JSON   []byte
	buffer *[]byte
}

// Release lets the memory be used again.
func (e EncodedMessages) Release() {
	if e.buffer != nil && cap(e.JSON) <= mostPooled {
		*e.buffer = e.JSON[:0]
		poolFor(cap(e.JSON)).Put(e.buffer)
	}
}

// Frame is a socket's messages frame. A tail's has no ackTimeout.
func Frame(messages []queue.Message, receipts queue.Receipts, ackTimeout time.Duration) EncodedMessages {
	return encode(`{"type":"messages","messages":[`, messages, receipts).endWithTimeout(ackTimeout)
}

// Pulled is the answer to a pull.
func Pulled(messages []queue.Message, receipts queue.Receipts, ackTimeout time.Duration) EncodedMessages {
	return encode(`{"messages":[`, messages, receipts).endWithTimeout(ackTimeout)
}

// Page is a page of a log or of dead letters. Next is zero on the last.
func Page(messages []queue.Message, unjudged []api.Unjudged, next int64) EncodedMessages {
	e := encode(`{"items":[`, messages, queue.Receipts{})
	if len(unjudged) > 0 {
		list, _ := json.Marshal(unjudged, jsontext.AllowInvalidUTF8(true)) // numbers and strings cannot fail
		e.JSON = append(append(e.JSON, `,"unjudged":`...), list...)
	}
	if next != 0 {
		e.JSON = append(strconv.AppendInt(append(e.JSON, `,"nextCursor":"`...), next, 10), '"')
	}
	e.JSON = append(e.JSON, '}')
	return e
}

func (e EncodedMessages) endWithTimeout(ackTimeout time.Duration) EncodedMessages {
	if ackTimeout != 0 {
		e.JSON = append(append(append(e.JSON, `,"ackTimeout":"`...), api.FormatDuration(ackTimeout)...), '"')
	}
	e.JSON = append(e.JSON, '}')
	return e
}

// encode leaves the object open after its array of messages.
func encode(opening string, messages []queue.Message, receipts queue.Receipts) (e EncodedMessages) {
	size := 0
	for i := range messages {
		size += len(messages[i].Stored) + EnvelopeBytes
	}
	if size <= mostPooled/2 {
		e.buffer = poolFor(size).Get().(*[]byte)
		e.JSON = *e.buffer
	}
	e.JSON = append(slices.Grow(e.JSON, len(opening)+size+64), opening...)
	for i := range messages {
		if i > 0 {
			e.JSON = append(e.JSON, ',')
		}
		e.JSON = AppendMessage(e.JSON, &messages[i], receipts)
		messages[i].Stored = nil
	}
	e.JSON = append(e.JSON, ']')
	return e
}

// AppendMessage appends one message, with the fields that its kind of reader gets.
func AppendMessage(out []byte, m *queue.Message, receipts queue.Receipts) []byte {
	out = strconv.AppendInt(append(out, `{"offset":`...), m.Offset, 10)
	out = appendTime(append(out, `,"committedAt":`...), m.CommittedAt)
	if m.Lease != nil {
		out = strconv.AppendInt(append(out, `,"attempt":`...), int64(m.Lease.Attempt), 10)
		out = append(receipts.Append(append(out, `,"receipt":"`...), m.Lease.Receipt), '"')
	}
	if m.Dead != nil {
		out = strconv.AppendInt(append(out, `,"attempts":`...), int64(m.Dead.Attempts), 10)
		out = txn.AppendString(append(out, `,"reason":`...), m.Dead.Reason)
		out = appendTime(append(out, `,"deadAt":`...), m.Dead.DeadAt)
	}
	return append(append(out, ','), m.Stored[1:]...)
}

func appendTime(out []byte, stamp int64) []byte {
	return append(writer.Time(stamp).AppendFormat(append(out, '"'), time.RFC3339Nano), '"')
}

// Transaction is a transaction in full. It clears each message's Body.
func Transaction(tx api.Transaction) (EncodedMessages, error) {
	messages, size := tx.Messages, 0
	tx.Messages = nil
	for i := range messages {
		size += len(messages[i].Body) + len(messages[i].BodyBase64)*4/3 + 2*EnvelopeBytes + len(messages[i].Groups)*standingBytes
	}
	head, err := json.Marshal(tx)
	if err != nil {
		return EncodedMessages{}, err
	}
	out := bytes.NewBuffer(make([]byte, 0, len(head)+size))
	out.Write(head[:len(head)-1])
	out.WriteString(`,"messages":[`)
	for i, message := range messages {
		body := message.Body
		message.Body, messages[i] = nil, api.TransactionMessage{}
		if err := json.MarshalWrite(out, message, json.Deterministic(true)); err != nil {
			return EncodedMessages{}, err
		}
		if out.Truncate(out.Len() - 1); body != nil {
			out.WriteString(`,"body":`)
			out.Write(body)
		}
		out.WriteString("},")
	}
	return EncodedMessages{JSON: append(out.Bytes()[:out.Len()-1], "]}"...)}, nil
}
