package txn

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/oklog/ulid/v2"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/record"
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

	relayed    bool
	generated  bool
	checkAfter time.Duration
	parts      []part
	manifest   string
	digest     digest
	compared   *comparison
}

// ParseHalf validates what a user sent.
func ParseHalf(sent *api.Half) (*Half, error) { return ParseTracedHalf(sent, api.Trace{}) }

// ParseTracedHalf is ParseHalf, and gives a request's trace to each message that has none of its own.
func ParseTracedHalf(sent *api.Half, trace api.Trace) (*Half, error) {
	messages, err := sent.Check()
	if err != nil {
		return nil, err
	}
	half := &Half{Producer: api.DefaultProducer, generated: sent.TxID == nil}
	if half.generated {
		half.ID = ulid.MustNew(ulid.Now(), rand.Reader).String()
	} else {
		half.ID = *sent.TxID
	}
	if sent.Producer != nil {
		half.Producer = *sent.Producer
	}
	if sent.CheckAfter != nil {
		half.checkAfter, _ = api.ParseWait("checkAfter", *sent.CheckAfter) // checked above
		half.checkAfter = max(half.checkAfter, 1)                          // at once; zero would mean the producer's setting
	}
	trace = sent.TraceOr(trace)
	for i := range messages {
		half.add(&messages[i], trace)
	}
	half.seal()
	return half, nil
}

func (h *Half) add(message *api.Message, trace api.Trace) {
	delay, deliverAt, _ := message.Timing() // checked already
	body, traced := encodeMessage(h.ID, len(h.Bodies), message, trace)
	p := part{
		topic: message.Topic, key: message.Key, tag: message.Tag,
		ordering: queue.Hash(message.OrderingKey), delay: delay, size: len(body),
		extras: extras{line: lineOf(message.Topic, message.OrderingKey), trace: traced},
	}
	if message.DeliverAt != nil {
		if p.deliverAt = 1; deliverAt.Unix() > 0 { // nanoseconds cannot hold the year 1
			p.deliverAt = deliverAt.UnixNano()
		}
	}
	h.Bodies, h.parts = append(h.Bodies, body), append(h.parts, p)
}

// seal hashes what the producer sent, and none of what the gateway added.
func (h *Half) seal() {
	h.manifest = encodeManifest(h.parts)
	sent := record.NewValue(96)
	for _, p := range h.parts {
		p = p.asSent()
		sent = p.appendTo(sent)
	}
	hash := sha256.New()
	hash.Write(sent)
	for i, body := range h.Bodies {
		traced := h.parts[i].trace
		hash.Write(body[:traced.start])
		hash.Write(body[traced.start+traced.size:])
	}
	h.digest = digest(hash.Sum(nil))
}

func (p part) asSent() part {
	p.size, p.line, p.trace = p.size-p.trace.size, lineID{}, span{}
	return p
}

// encodeMessage writes the JSON by hand, since an encoder would reformat the
// body. Equal messages give equal bytes.
func encodeMessage(txID string, index int, message *api.Message, trace api.Trace) (out []byte, traced span) {
	size := 96 + 2*len(trace.Parent) + len(trace.State) + 2*len(txID) + len(message.Topic) + len(message.Key) + len(message.OrderingKey) + len(message.Tag) +
		len(message.Body) + base64.StdEncoding.EncodedLen(len(message.BodyBase64))
	out = append(append(make([]byte, 0, size), `{"id":"`...), txID...)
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
	out, traced = appendHeaders(out, message.Headers, trace)
	if message.BodyBase64 != nil {
		return append(base64.StdEncoding.AppendEncode(append(out, `,"bodyBase64":"`...), message.BodyBase64), `"}`...), traced
	}
	return append(append(append(out, `,"body":`...), message.Body...), '}'), traced
}

// span is a stretch of a stored message.
type span struct{ start, size int }

func (s span) cutFrom(body []byte) []byte {
	if s.size == 0 || s.start+s.size > len(body) {
		return body
	}
	return slices.Concat(body[:s.start], body[s.start+s.size:])
}

// appendHeaders also returns the bytes that would not be there without the trace.
func appendHeaders(out []byte, own api.Headers, trace api.Trace) (_ []byte, traced span) {
	if trace.Parent != "" {
		if _, found := api.FindHeader(own, api.TraceParent); found {
			trace = api.Trace{}
		} else if _, found := api.FindHeader(own, api.TraceState); found {
			trace.State = ""
		}
	}
	if len(own) == 0 && trace.Parent == "" {
		return out, span{}
	}
	add := func(name, value string) { out = append(AppendString(append(AppendString(out, name), ':'), value), ',') }
	start := len(out)
	if out = append(out, `,"headers":{`...); len(own) > 0 {
		start = len(out)
	}
	if trace.Parent != "" {
		if add(api.TraceParent, trace.Parent); trace.State != "" {
			add(api.TraceState, trace.State)
		}
		traced = span{start, len(out) - start}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		add(name, own[name])
	}
	out[len(out)-1] = '}'
	return out, traced
}

// AppendString appends text as a JSON string, replacing any invalid UTF-8.
func AppendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text)
	return out
}
