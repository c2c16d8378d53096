package txn

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
)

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
