package webhook

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/record"
)

const (
	maxHeaders     = 32
	maxHeaderBytes = 16 << 10
)

// reservedHeaders frame or sign a call, so users may not set them.
var reservedHeaders = []string{
	"connection", "content-encoding", "content-length", "content-type", "expect", "host", "te", "trailer", "transfer-encoding", "upgrade",
	"webhook-id", "webhook-signature", "webhook-timestamp",
}

// Headers are what a user has the gateway send with each call, by the names as they were typed.
// The values are credentials, and are never shown. A Headers does not change once it is made.
type Headers map[string]string

// ParseHeaders validates what a user sent. Its errors quote no value.
func ParseHeaders(field string, sent map[string]string) (Headers, error) {
	if len(sent) > maxHeaders {
		return nil, api.Invalidf(field, "has %d headers: give at most %d", len(sent), maxHeaders)
	}
	headers, size := Headers{}, 0
	for _, typed := range slices.Sorted(maps.Keys(sent)) {
		name, value := strings.TrimSpace(typed), strings.TrimSpace(sent[typed])
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			// It is not quoted, since it may be a whole "Name: value" line.
			return nil, api.Invalidf(field, `has a name that HTTP does not allow: give names and values apart, as in {"X-Api-Key":"..."}`)
		case slices.Contains(reservedHeaders, strings.ToLower(name)):
			return nil, api.Invalidf(field, "has %.40q, which only the gateway may set: leave it out", name)
		case headers.get(name) != "":
			return nil, api.Invalidf(field, "has %.40q twice, since letter case does not count: give it once", name)
		case value == "":
			return nil, api.Invalidf(field, "has no value for %.40q: give one, or leave the header out", name)
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, api.Invalidf(field, "has a line break or a control character in the value of %.40q: remove it", name)
		}
		headers[name] = value
		size += len(name) + len(value)
	}
	if size > maxHeaderBytes {
		return nil, api.Invalidf(field, "is %d bytes: keep it within %d", size, maxHeaderBytes)
	}
	return headers, nil
}

func (h Headers) get(name string) string {
	for candidate, value := range h {
		if strings.EqualFold(candidate, name) {
			return value
		}
	}
	return ""
}

// Keeping fills in each value that was sent back as it was shown, from the stored headers.
func (h Headers) Keeping(field string, stored Headers) (Headers, error) {
	filled := maps.Clone(h)
	for name, value := range h {
		if value != api.HiddenValue {
			continue
		}
		if filled[name] = stored.get(name); filled[name] == "" {
			return nil, api.Invalidf(field, "has %q for %.40q, which keeps a stored value, but none is stored: give the value itself", api.HiddenValue, name)
		}
	}
	return ParseHeaders(field, filled) // the values kept count towards the size
}

// Shown is what users may see: the names alone.
func (h Headers) Shown() map[string]string {
	if len(h) == 0 {
		return nil
	}
	shown := make(map[string]string, len(h))
	for name := range h {
		shown[name] = api.HiddenValue
	}
	return shown
}

// ShownAfter is Shown, with a mark on each value that differs from the stored one.
func (h Headers) ShownAfter(stored Headers) map[string]string {
	shown := h.Shown()
	for name, value := range h {
		if earlier := stored.get(name); earlier != "" && earlier != value {
			shown[name] = api.ChangedValue
		}
	}
	return shown
}

// HTTP returns the headers in a new http.Header.
func (h Headers) HTTP() http.Header {
	header := make(http.Header, len(h))
	for name, value := range h {
		header.Set(name, value)
	}
	return header
}

// AppendTo encodes the headers for the store.
func (h Headers) AppendTo(value record.Value) record.Value {
	value = value.Count(len(h))
	for _, name := range slices.Sorted(maps.Keys(h)) {
		value = value.Text(name).Text(h[name])
	}
	return value
}

// ReadHeaders reads what AppendTo wrote.
func ReadHeaders(fields *record.Fields) Headers {
	headers := Headers{}
	for range fields.Count(maxHeaders) {
		name := fields.Text()
		headers[name] = fields.Text()
	}
	return headers
}
