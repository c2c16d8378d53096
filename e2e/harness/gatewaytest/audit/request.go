package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"

	"github.com/halfway/halfway/api"
)

func (a *Audit) anyURL() string { return a.config.URLs[rand.IntN(len(a.config.URLs))] }

func (a *Audit) header() http.Header {
	if a.config.Token == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + a.config.Token}}
}

// call sends a request once. The client package is no use here: its retries
// would mend the very losses that the audit looks for.
func (a *Audit) call(ctx context.Context, method, path string, body, answer any) error {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body) // the API's types always encode
	}
	request, err := http.NewRequestWithContext(ctx, method, a.anyURL()+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header = a.header()
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		problem := &api.Problem{Status: response.StatusCode, Detail: string(text)}
		_ = json.Unmarshal(text, problem) // a proxy's page stays as the detail
		return problem
	}
	if answer == nil {
		return nil
	}
	return json.Unmarshal(text, answer)
}

// insist is call, repeated while the gateway is away or busy.
func (a *Audit) insist(ctx context.Context, method, path string, body, answer any) error {
	for {
		err := a.call(ctx, method, path, body, answer)
		if err == nil {
			return nil
		}
		if problem, ok := errors.AsType[*api.Problem](err); ctx.Err() != nil ||
			ok && problem.Status != http.StatusServiceUnavailable && problem.Status != http.StatusTooManyRequests {
			return fmt.Errorf("%s %s: %w", method, path, err)
		}
		pause(ctx)
	}
}

// each visits every item of a list, under the record's lock.
func each[T any](ctx context.Context, a *Audit, path string, visit func(T)) error {
	for query := ""; ; {
		var page struct {
			Items      []T
			NextCursor string
		}
		if err := a.insist(ctx, http.MethodGet, path+query, nil, &page); err != nil {
			return err
		}
		a.record.update(func() {
			for _, item := range page.Items {
				visit(item)
			}
		})
		if page.NextCursor == "" {
			return nil
		}
		query = "&cursor=" + url.QueryEscape(page.NextCursor)
	}
}
