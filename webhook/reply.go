package webhook

import (
	"net/http"
	"strconv"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/strictjson"
)

const (
	// MaxErrorBytes is how much of an error is kept for users to read.
	MaxErrorBytes = 300
	excerptBytes  = 120
	// maxRetryAfter keeps a mistake, such as a Unix time in place of seconds, from shelving a message for years.
	maxRetryAfter = 24 * time.Hour
)

// Reply is what came of a call.
type Reply struct {
	// Tried is false if the gateway itself could not or would not make the call,
	// so that the failure says nothing about the endpoint.
	Tried bool
	// Connected means that the request had a connection, with TLS if the URL asks for it.
	Connected bool
	TimedOut  bool
	Status    int // zero if no status came
	Header    http.Header
	Body      []byte
	// Truncated means that the body went on past MaxReplyBytes.
	Truncated bool

	query string // of the URL. It may hold a credential, and a "not found" page often quotes it
}

// Excerpt ends a sentence about the reply with the start of its body, less the call's query and the values of its headers.
func (r *Reply) Excerpt(sent Headers) string {
	body := strictjson.Trim(r.Body)
	if len(body) == 0 {
		return "; the body is empty"
	}
	return "; the body begins: " + api.Shorten(sent.Redact(string(body), r.query), excerptBytes)
}

// RetryAfter is the wait that the reply asks for, in seconds or as a date. It is zero if there is none.
func (r *Reply) RetryAfter(now time.Time) time.Duration {
	text := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(text); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
