package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/halfway/halfway/bench/internal/leanhttp"
	"github.com/halfway/halfway/bench/internal/site"
)

// SetupConnections is how many calls may set a gateway up at once.
const SetupConnections = 16

// An Endpoint is an HTTP server and how to get in.
type Endpoint struct {
	URL    *url.URL
	Token  string
	client *http.Client
}

// NewEndpoint sends the token of --token.
func NewEndpoint(s *site.Site, base *url.URL) Endpoint {
	client := &http.Client{Timeout: s.Options.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: SetupConnections}}
	return Endpoint{URL: base, Token: s.Options.Token, client: client}
}

func (e *Endpoint) header() http.Header {
	if e.Token == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + e.Token}}
}

// Object is a JSON object for Call.
type Object = map[string]any

// Call is for set-up and checks, where speed does not matter. Body and answer may be nil.
func (e *Endpoint) Call(method, path string, body Object, answer any) (err error) {
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, e.URL.String()+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header = e.header()
	response, err := e.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode/100 != 2:
		return fmt.Errorf("%s %s answered %d: %.500s", method, path, response.StatusCode, reply)
	case answer == nil:
		return nil
	}
	return json.Unmarshal(reply, answer)
}

func GroupPath(topic, group string) string { return "/topics/" + topic + "/groups/" + group }

// PutGroup creates a group on each topic.
func (e *Endpoint) PutGroup(topics []string, group string, settings Object) error {
	return e.callGroup(http.MethodPut, topics, group, settings)
}

// DeleteGroup removes a group from each topic.
func (e *Endpoint) DeleteGroup(topics []string, group string) error {
	return e.callGroup(http.MethodDelete, topics, group, nil)
}

func (e *Endpoint) callGroup(method string, topics []string, group string, body Object) error {
	for _, topic := range topics {
		if err := e.Call(method, GroupPath(topic, group), body, nil); err != nil {
			return err
		}
	}
	return nil
}

// Dial opens a connection that closes when ctx ends.
func (e *Endpoint) Dial(ctx context.Context) (*leanhttp.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", e.URL.Host)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return leanhttp.New(conn, e.URL.Host, e.Token), nil
}

// Lag is what a group still owes, on all the topics.
func (e *Endpoint) Lag(topics []string, name string) (total int64, err error) {
	for _, topic := range topics {
		var group struct{ Lag int64 }
		if err := e.Call(http.MethodGet, GroupPath(topic, name), nil, &group); err != nil {
			return 0, err
		}
		total += group.Lag
	}
	return total, nil
}

// BackupBytes measures the live data: a backup holds every record, and nothing else.
func (e *Endpoint) BackupBytes() (int64, error) {
	request, err := http.NewRequest(http.MethodGet, e.URL.String()+"/backup", nil)
	if err != nil {
		return 0, err
	}
	request.Header = e.header()
	response, err := e.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return io.Copy(io.Discard, response.Body)
}
