package cluster

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/handlers"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/internal/strictjson"
	"github.com/halfway/halfway/txn"
)

// A request with one of these headers goes alone: the owner acts on them, and a batch would not carry them.
var unmergeableHeaders = []string{handlers.ForwardedHeader, "Content-Encoding", "Expect", "Origin", "Sec-Fetch-Site"}

// singleCall is a request that means the same as one operation of /batch.
type singleCall struct {
	name string // of the operation
	txID string // of a decision
}

func singleCallOf(r *http.Request) (call singleCall, found bool) {
	if r.ContentLength <= 0 || r.ContentLength > capacity.FreeBody || r.URL.RawQuery != "" ||
		slices.ContainsFunc(unmergeableHeaders, func(name string) bool { return r.Header[name] != nil }) {
		return call, false
	}
	if id, isDecision := strings.CutPrefix(r.URL.Path, "/tx/"); isDecision {
		return singleCall{"resolve", id}, r.Method == http.MethodPut && api.CheckTxID("txId", id) == nil
	}
	return singleCall{name: strings.TrimPrefix(r.URL.Path, "/")}, r.Method == http.MethodPost && (r.URL.Path == "/half" || r.URL.Path == "/publish")
}

// operation returns the request as JSON for a batch, or nil if only the owner can say
// what its body means. The body stays readable, and its bytes are not changed.
func (c singleCall) operation(r *http.Request) []byte {
	body := make([]byte, r.ContentLength)
	read, err := io.ReadFull(r.Body, body)
	r.Body = io.NopCloser(bytes.NewReader(body[:read]))
	if word, bare := strictjson.Word(body); bare && c.txID != "" {
		body = append(txn.AppendString([]byte(`{"decision":`), word), '}')
	}
	// Anything but exactly one object could change the meaning of its neighbours.
	members, isObject := bytes.CutPrefix(body, []byte("{"))
	if err != nil || !isObject || !jsontext.Value(body).IsValid() {
		return nil
	}
	out := append(append(append(make([]byte, 0, len(body)+64), `{"`...), c.name...), `":{`...)
	if trace := api.TraceOfRequest(r.Header); c.txID != "" {
		out = append(txn.AppendString(append(out, `"txId":`...), c.txID), ',')
	} else if trace.Parent != "" {
		out = txn.AppendString(append(out, `"traceparent":`...), trace.Parent)
		out = append(txn.AppendString(append(out, `,"tracestate":`...), trace.State), ',')
	}
	return append(append(out, members...), '}')
}
