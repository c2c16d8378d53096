package api

import (
	"net/http"
	"regexp"
	"strings"
)

// The headers of W3C Trace Context, and the longest tracestate that it asks to be passed on.
const (
	TraceParent        = "traceparent"
	TraceState         = "tracestate"
	MaxTraceStateBytes = 512
)

// Trace is a valid W3C trace context, or zero.
type Trace struct{ Parent, State string }

// A later version than 00 may add fields.
var traceParent = regexp.MustCompile(`^(00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}|(0[1-9a-f]|[1-9a-e][0-9a-f]|f[0-9a-e])-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{0,200})?)$`)

// newTrace ignores a malformed context, as the standard asks: a trace never refuses a request.
func newTrace(parent, state string) Trace {
	parent = strings.ToLower(strings.TrimSpace(parent))
	if !traceParent.MatchString(parent) || strings.Trim(parent[3:35], "0") == "" || strings.Trim(parent[36:52], "0") == "" {
		return Trace{}
	}
	if len(state) > MaxTraceStateBytes { // whole entries go, from the end
		state = state[:max(0, strings.LastIndexByte(state[:MaxTraceStateBytes+1], ','))]
	}
	if strings.ContainsFunc(state, func(r rune) bool { return r < ' ' && r != '\t' || r > '~' }) {
		state = ""
	}
	return Trace{Parent: parent, State: strings.Trim(state, ", \t")}
}

// TraceOfRequest reads a request's headers.
func TraceOfRequest(header http.Header) Trace {
	parents := header["Traceparent"]
	if len(parents) != 1 {
		return Trace{}
	}
	return newTrace(parents[0], strings.Join(header["Tracestate"], ","))
}

// TraceOr is the trace that a half names, or else that of its request.
func (sent *Half) TraceOr(request Trace) Trace {
	if sent.Traceparent == nil {
		return request
	}
	return newTrace(*sent.Traceparent, sent.Tracestate)
}

// TraceOfMessage reads a message's headers.
func TraceOfMessage(headers Headers) Trace {
	parent, _ := FindHeader(headers, TraceParent)
	state, _ := FindHeader(headers, TraceState)
	return newTrace(parent, state)
}

// FindHeader looks among a message's headers for a name in any letter case.
func FindHeader(headers Headers, name string) (value string, found bool) {
	if value, found = headers[name]; found {
		return value, true
	}
	for other, value := range headers {
		if strings.EqualFold(other, name) {
			return value, true
		}
	}
	return "", false
}

// AddTo sets the trace on an outgoing request's headers.
func (t Trace) AddTo(header http.Header) {
	if t.Parent != "" {
		header.Set(TraceParent, t.Parent)
	}
	if t.State != "" {
		header.Set(TraceState, t.State)
	}
}
