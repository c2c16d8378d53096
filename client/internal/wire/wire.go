// Package wire writes requests by hand, since a JSON encoder would reformat a
// message's body, and bodies travel byte for byte.
package wire

import (
	"bytes"
	"encoding/base64"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
)

// Half encodes a half. It refuses what would spoil the JSON around it, or
// cannot fit in a request. The gateway judges the rest.
func Half(half *api.Half) ([]byte, error) {
	own := half.OwnMessage()
	size := sizeOf(&own)
	for i := range half.Messages {
		size += sizeOf(&half.Messages[i])
	}
	e := encoder{text: append(make([]byte, 0, min(size, api.MaxRequestBytes)), '{')}
	e.optional("txId", half.TxID)
	e.optional("producer", half.Producer)
	e.optional("checkAfter", half.CheckAfter)
	e.optional("traceparent", half.Traceparent)
	e.nonEmpty("tracestate", half.Tracestate)
	e.message(&own)
	if half.Messages != nil {
		e.name("messages")
		e.text = append(e.text, '[')
		for i := 0; i < len(half.Messages) && e.err == nil; i++ {
			e.within = fmt.Sprintf("messages[%d].", i)
			e.text = append(e.text, '{')
			e.message(&half.Messages[i])
			e.close('}')
			e.text = append(e.text, ',')
		}
		e.close(']')
	}
	e.close('}')
	return e.text, e.err
}

// Verdict encodes a decision. An empty txID is left out.
func Verdict(txID string, verdict *api.Resolve) ([]byte, error) {
	e := encoder{text: append(make([]byte, 0, 64+len(verdict.Reason)), '{')}
	e.nonEmpty("txId", txID)
	e.nonEmpty("decision", string(verdict.Decision))
	e.nonEmpty("reason", verdict.Reason)
	if verdict.Operator {
		e.text = append(e.text, `"operator":true`...)
	}
	e.close('}')
	return e.text, e.err
}

// Messages returns a half's messages, in whichever form it has them.
func Messages(half *api.Half) []api.Message {
	if half.Messages != nil {
		return half.Messages
	}
	return []api.Message{half.OwnMessage()}
}

// sizeOf is a close guess, so that the buffer seldom grows.
func sizeOf(m *api.Message) int {
	return 112 + len(m.Topic) + len(m.Key) + len(m.OrderingKey) + len(m.Tag) + 96*len(m.Headers) +
		len(m.Body) + base64.StdEncoding.EncodedLen(len(m.BodyBase64))
}

// encoder ends each member with a comma, which close takes back. It keeps its first error.
type encoder struct {
	text   []byte
	within string
	err    error
}

func (e *encoder) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *encoder) name(name string) {
	e.text = append(append(append(e.text, '"'), name...), `":`...)
}

func (e *encoder) close(bracket byte) {
	e.text = append(bytes.TrimSuffix(e.text, []byte(",")), bracket)
	e.fail(api.CheckSize("the request", len(e.text), api.MaxRequestBytes))
}

func (e *encoder) quote(field, text string, then byte) {
	var err error
	if e.text, err = jsontext.AppendQuote(e.text, text); err != nil {
		e.fail(api.Invalidf(e.within+field, "is not UTF-8 text: encode it, as hex or base64 for example"))
	}
	e.text = append(e.text, then)
}

func (e *encoder) optional(name string, text *string) {
	if text != nil {
		e.name(name)
		e.quote(name, *text, ',')
	}
}

func (e *encoder) nonEmpty(name, text string) {
	if text != "" {
		e.optional(name, &text)
	}
}

func (e *encoder) message(m *api.Message) {
	e.nonEmpty("topic", m.Topic)
	e.nonEmpty("key", m.Key)
	e.nonEmpty("orderingKey", m.OrderingKey)
	e.nonEmpty("tag", m.Tag)
	e.optional("delay", m.Delay)
	e.optional("deliverAt", m.DeliverAt)
	if len(m.Headers) > 0 {
		e.text = append(e.text, `"headers":{`...)
		for name, value := range m.Headers {
			e.quote("headers", name, ':')
			e.quote("headers", value, ',')
		}
		e.close('}')
		e.text = append(e.text, ',')
	}
	if body := Body(m); len(body) > 0 && e.fits("body", body) {
		if !body.IsValid() {
			e.fail(api.Invalidf(e.within+"body", "is not one JSON value in UTF-8, with no name given twice: marshal it, or send it as bodyBase64"))
		}
		e.name("body")
		e.text = append(append(e.text, body...), ',')
	}
	if m.BodyBase64 != nil && e.fits("bodyBase64", m.BodyBase64) {
		e.text = append(base64.StdEncoding.AppendEncode(append(e.text, `"bodyBase64":"`...), m.BodyBase64), `",`...)
	}
}

func (e *encoder) fits(field string, body []byte) bool {
	e.fail(api.CheckSize(e.within+field, len(body), api.MaxBodyBytes))
	return e.err == nil
}

// Body is a message's JSON body, less any byte order mark and white space around the value.
func Body(m *api.Message) jsontext.Value {
	return bytes.Trim(bytes.TrimPrefix(m.Body, []byte("\ufeff")), " \t\r\n")
}
