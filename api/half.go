package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Check refuses a half that a gateway would, and returns its messages. Its
// bodies must be known to be JSON, with no white space around them.
func (sent *Half) Check() ([]Message, error) {
	if _, err := OptionalWait("checkAfter", sent.CheckAfter); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkOptional(CheckTxID, "txId", sent.TxID), checkOptional(CheckName, "producer", sent.Producer)); err != nil {
		return nil, err
	}
	messages, err := messagesOf(sent)
	for i := 0; i < len(messages) && err == nil; i++ {
		err = checkMessage(&messages[i])
		if problem, ok := errors.AsType[*Problem](err); ok && sent.Messages != nil {
			within := fmt.Sprintf("messages[%d].", i)
			problem.Field, problem.Detail = within+problem.Field, within+problem.Detail
		}
	}
	return messages, err
}

func checkOptional(check func(field, name string) error, field string, name *string) error {
	if name == nil {
		return nil
	}
	return check(field, *name)
}

// OwnMessage is the message that a half's own fields make.
func (sent *Half) OwnMessage() Message {
	return Message{
		Topic: sent.Topic, Key: sent.Key, OrderingKey: sent.OrderingKey, Tag: sent.Tag,
		Headers: sent.Headers, Body: sent.Body, BodyBase64: sent.BodyBase64, Delay: sent.Delay, DeliverAt: sent.DeliverAt,
	}
}

func messagesOf(sent *Half) ([]Message, error) {
	own := sent.OwnMessage()
	switch {
	case sent.Messages == nil:
		return []Message{own}, nil
	case own.Topic+own.Key+own.OrderingKey+own.Tag != "" || len(own.Headers) > 0 || hasBody(&own) || own.BodyBase64 != nil || own.Delay != nil || own.DeliverAt != nil:
		return nil, Invalidf("messages", "is given beside one message's own fields: move topic, body and the rest into the array")
	case len(sent.Messages) == 0 || len(sent.Messages) > MaxMessages:
		return nil, Invalidf("messages", "has %d messages: give from 1 to %d", len(sent.Messages), MaxMessages)
	}
	return sent.Messages, nil
}

func hasBody(message *Message) bool {
	return len(message.Body) > 0 && string(message.Body) != "null"
}

func checkMessage(message *Message) error {
	if err := CheckName("topic", message.Topic); err != nil {
		return err
	}
	switch {
	case hasBody(message) && message.BodyBase64 != nil:
		return Invalidf("body", "is given beside bodyBase64: keep one")
	case !hasBody(message) && message.BodyBase64 == nil:
		return Invalidf("body", "is missing or null: give any other JSON value, or bodyBase64")
	}
	headers, headerBytes := 0, 0
	for name, value := range message.Headers {
		// The gateway may add these two, and what it delivers must be fit to send on.
		if name != TraceParent && name != TraceState || len(value) > MaxTraceStateBytes {
			headers, headerBytes = headers+1, headerBytes+len(name)+len(value)
		}
	}
	if headers > MaxHeaders {
		return Invalidf("headers", "has %d headers: the limit is %d", headers, MaxHeaders)
	}
	for _, limit := range []struct {
		field      string
		size, most int
	}{
		{"body", len(message.Body), MaxBodyBytes},
		{"bodyBase64", len(message.BodyBase64), MaxBodyBytes},
		{"key", len(message.Key), MaxKeyBytes},
		{"orderingKey", len(message.OrderingKey), MaxKeyBytes},
		{"tag", len(message.Tag), MaxTagBytes},
		{"headers", headerBytes, MaxHeaderBytes},
	} {
		if err := CheckSize(limit.field, limit.size, limit.most); err != nil {
			return err
		}
	}
	switch delay, deliverAt, err := message.Timing(); {
	case err != nil:
		return err
	case delay > MaxDelay:
		return Invalidf("delay", "is %s: the limit is a year, 365d", *message.Delay)
	case message.DeliverAt != nil && deliverAt.After(time.Now().AddDate(1, 0, 0)):
		return Invalidf("deliverAt", "is %.40s: the limit is a year from now", *message.DeliverAt)
	}
	if nestsTooDeep(message.Body) {
		return Invalidf("body", "nests more than %d levels deep: flatten it, or send it as bodyBase64", MaxNesting)
	}
	return nil
}

// Timing reads a message's delay or its deliverAt. What it does not have is zero.
func (m *Message) Timing() (delay time.Duration, deliverAt time.Time, err error) {
	switch {
	case m.DeliverAt == nil:
		delay, err = OptionalWait("delay", m.Delay)
	case m.Delay != nil:
		err = Invalidf("deliverAt", "is given beside delay: keep one")
	default:
		deliverAt, err = ParseTime("deliverAt", *m.DeliverAt)
	}
	return delay, deliverAt, err
}

// nestsTooDeep keeps out bodies that a consumer's decoder would refuse inside a frame.
func nestsTooDeep(body []byte) bool {
	if len(body) == 0 || body[0] == '"' || bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) <= MaxNesting {
		return false
	}
	depth := 0
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '"':
			for i++; i < len(body) && body[i] != '"'; i++ {
				if body[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			if depth++; depth > MaxNesting {
				return true
			}
		case '}', ']':
			depth--
		}
	}
	return false
}
