package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"github.com/halfway/halfway/api"
)

// route is a path, or why a name cannot be part of one.
type route struct {
	path string
	err  error
}

func txRoute(txID string) route { return route{"/tx/" + txID, api.CheckTxID("txId", txID)} }

func producerRoute(name string) route { return route{}.named("/producers/", "producer", name) }

func groupRoute(topic, group string) route {
	return route{}.named("/topics/", "topic", topic).named("/groups/", "group", group)
}

func (r route) to(more string) route { return route{r.path + more, r.err} }

func (r route) named(collection, field, name string) route {
	if r.err == nil {
		r.err = api.CheckName(field, name)
	}
	return r.to(collection + name)
}

func (c *Client) callRoute(ctx context.Context, method string, r route, body, answer any) error {
	if r.err != nil {
		return r.err
	}
	return c.Do(ctx, method, r.path, body, answer)
}

func request[T any](ctx context.Context, c *Client, method string, r route, body any) (answer T, err error) {
	err = c.callRoute(ctx, method, r, body, &answer)
	return answer, err
}

type page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"nextCursor"`
}

func list[T any](ctx context.Context, c *Client, r route, query url.Values) iter.Seq2[T, error] {
	first := r.to("?" + query.Encode())
	return func(yield func(T, error) bool) {
		for next := first; ; {
			fetched, err := request[page[T]](ctx, c, http.MethodGet, next, nil)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range fetched.Items {
				if !yield(item, nil) {
					return
				}
			}
			if fetched.NextCursor == "" {
				return
			}
			next = first.to("&cursor=" + url.QueryEscape(fetched.NextCursor))
		}
	}
}

// queryOf takes names and values in turn, and leaves out the empty values.
func queryOf(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}
