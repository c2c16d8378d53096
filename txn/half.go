package txn

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/oklog/ulid/v2"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/record"
	"github.com/halfway/halfway/queue"
)

type digest [16]byte

// Half is a valid half message, encoded and hashed so that the writer has
// little left to do.
type Half struct {
	ID       string
	Producer string
	// Bodies holds each message as the JSON object that consumers get, less the
	// fields that differ between deliveries.
	Bodies [][]byte

	generated  bool
	checkAfter time.Duration
	parts      []part
	manifest   string
	digest     digest
}

// ParseHalf validates what a user sent.
func ParseHalf(sent *api.Half) (*Half, error) {
	half := &Half{Producer: api.DefaultProducer, generated: sent.TxID == nil}
	if half.generated {
		half.ID = ulid.MustNew(ulid.Now(), rand.Reader).String()
	} else {
		half.ID = *sent.TxID
	}
	if sent.Producer != nil {
		half.Producer = *sent.Producer
	}
	var err error
	if half.checkAfter, err = api.OptionalDuration("checkAfter", sent.CheckAfter); err != nil {
		return nil, err
	}
	if err := api.CheckName("txId", half.ID); err != nil {
		return nil, err
	}
	if err := api.CheckName("producer", half.Producer); err != nil {
		return nil, err
	}
	messages, err := messagesOf(sent)
	if err != nil {
		return nil, err
	}
	for i := range messages {
		if err := half.add(&messages[i]); err != nil {
			if sent.Messages != nil {
				err = Within(fmt.Sprintf("messages[%d]", i), err)
			}
			return nil, err
		}
	}
	half.seal()
	return half, nil
}

// Within makes a problem's field relative to an outer one.
func Within(outer string, err error) error {
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Field != "" {
		problem.Field, problem.Detail = outer+"."+problem.Field, outer+"."+problem.Detail
	}
	return err
}

func messagesOf(sent *api.Half) ([]api.Message, error) {
	own := api.Message{
		Topic: sent.Topic, Key: sent.Key, OrderingKey: sent.OrderingKey, Tag: sent.Tag,
		Headers: sent.Headers, Body: sent.Body, BodyBase64: sent.BodyBase64, Delay: sent.Delay,
	}
	switch {
	case sent.Messages == nil:
		return []api.Message{own}, nil
	case own.Topic+own.Key+own.OrderingKey+own.Tag != "" || len(own.Headers) > 0 || hasBody(&own) || own.BodyBase64 != nil || own.Delay != nil:
		return nil, api.Invalidf("messages", "is given beside one message's own fields: move topic, body and the rest into the array")
	case len(sent.Messages) == 0 || len(sent.Messages) > api.MaxMessages:
		return nil, api.Invalidf("messages", "has %d messages: give from 1 to %d", len(sent.Messages), api.MaxMessages)
	}
	return sent.Messages, nil
}

func hasBody(message *api.Message) bool {
	return len(message.Body) > 0 && string(message.Body) != "null"
}

func (h *Half) add(message *api.Message) error {
	if err := checkMessage(message); err != nil {
		return err
	}
	delay, err := api.OptionalDuration("delay", message.Delay)
	if err != nil {
		return err
	}
	if delay > api.MaxDelay {
		return api.Invalidf("delay", "is %s: the limit is 30 days", *message.Delay)
	}
	body := encodeMessage(h.ID, len(h.Bodies), message)
	h.Bodies = append(h.Bodies, body)
	h.parts = append(h.parts, part{
		topic: message.Topic, key: message.Key, tag: message.Tag,
		ordering: queue.Hash(message.OrderingKey), delay: delay, size: len(body),
	})
	return nil
}

func (h *Half) seal() {
	manifest := record.NewValue(64)
	for _, p := range h.parts {
		manifest = p.appendTo(manifest)
	}
	h.manifest = string(manifest)
	hash := sha256.New()
	hash.Write(manifest)
	for _, body := range h.Bodies {
		hash.Write(body)
	}
	h.digest = digest(hash.Sum(nil))
}

func checkMessage(message *api.Message) error {
	if err := api.CheckName("topic", message.Topic); err != nil {
		return err
	}
	switch {
	case hasBody(message) && message.BodyBase64 != nil:
		return api.Invalidf("body", "is given beside bodyBase64: keep one")
	case !hasBody(message) && message.BodyBase64 == nil:
		return api.Invalidf("body", "is missing or null: give any other JSON value, or bodyBase64")
	case len(message.Headers) > api.MaxHeaders:
		return api.Invalidf("headers", "has %d headers: the limit is %d", len(message.Headers), api.MaxHeaders)
	}
	headerBytes := 0
	for name, value := range message.Headers {
		headerBytes += len(name) + len(value)
	}
	for _, limit := range []struct {
		field      string
		size, most int
	}{
		{"body", len(message.Body), api.MaxBodyBytes},
		{"bodyBase64", len(message.BodyBase64), api.MaxBodyBytes},
		{"key", len(message.Key), api.MaxKeyBytes},
		{"orderingKey", len(message.OrderingKey), api.MaxKeyBytes},
		{"tag", len(message.Tag), api.MaxTagBytes},
		{"headers", headerBytes, api.MaxHeaderBytes},
	} {
		if err := api.CheckSize(limit.field, limit.size, limit.most); err != nil {
			return err
		}
	}
	if nestsTooDeep(message.Body) {
		return api.Invalidf("body", "nests more than %d levels deep: flatten it, or send it as bodyBase64", api.MaxNesting)
	}
	return nil
}

// nestsTooDeep keeps out bodies that a consumer's decoder would refuse inside a frame.
func nestsTooDeep(body []byte) bool {
	if len(body) == 0 || body[0] == '"' || bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) <= api.MaxNesting {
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
			if depth++; depth > api.MaxNesting {
				return true
			}
		case '}', ']':
			depth--
		}
	}
	return false
}

// encodeMessage writes the JSON by hand, since an encoder would reformat the
// body. Equal messages give equal bytes.
func encodeMessage(txID string, index int, message *api.Message) []byte {
	size := 96 + 2*len(txID) + len(message.Topic) + len(message.Key) + len(message.OrderingKey) + len(message.Tag) +
		len(message.Body) + base64.StdEncoding.EncodedLen(len(message.BodyBase64))
	out := append(append(make([]byte, 0, size), `{"id":"`...), txID...)
	out = strconv.AppendInt(append(out, ':'), int64(index), 10)
	out = append(append(out, `","txId":"`...), txID...)
	out = append(append(append(out, `","topic":"`...), message.Topic...), '"')
	for _, field := range [...]struct{ opening, text string }{
		{`,"key":`, message.Key}, {`,"orderingKey":`, message.OrderingKey}, {`,"tag":`, message.Tag},
	} {
		if field.text != "" {
			out = AppendString(append(out, field.opening...), field.text)
		}
	}
	if len(message.Headers) > 0 {
		out = append(out, `,"headers":{`...)
		for _, name := range slices.Sorted(maps.Keys(message.Headers)) {
			out = append(AppendString(append(AppendString(out, name), ':'), message.Headers[name]), ',')
		}
		out[len(out)-1] = '}'
	}
	if message.BodyBase64 != nil {
		return append(base64.StdEncoding.AppendEncode(append(out, `,"bodyBase64":"`...), message.BodyBase64), `"}`...)
	}
	return append(append(append(out, `,"body":`...), message.Body...), '}')
}

// AppendString appends text as a JSON string, replacing any invalid UTF-8.
func AppendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text)
	return out
}
