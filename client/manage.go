package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
)

// Filter narrows a search for transactions. Zero fields match all.
type Filter struct {
	State                api.State
	Producer, Topic, Key string
	// Overdue keeps those that are undecided and past their checkAfter.
	Overdue bool
	// Conflict keeps those with an open conflict.
	Conflict bool
	// Delayed and Held keep those with a committed message that waits: for its time,
	// or for an earlier half of its ordering key. Holding keeps the halves that it waits for.
	Delayed, Held, Holding bool
	// PageSize is how many are fetched at once. Zero means 100.
	PageSize int
}

// Transaction returns one with its history, its messages and where they stand in each group.
func (c *Client) Transaction(ctx context.Context, txID string) (api.Transaction, error) {
	return request[api.Transaction](ctx, c, http.MethodGet, txRoute(txID), nil)
}

// Transactions searches, newest first, fetching pages as the loop asks for them. An error ends it.
func (c *Client) Transactions(ctx context.Context, filter Filter) iter.Seq2[api.Transaction, error] {
	query := queryOf("state", string(filter.State), "producer", filter.Producer, "topic", filter.Topic, "key", filter.Key)
	for name, set := range map[string]bool{
		"overdue": filter.Overdue, "conflict": filter.Conflict, "delayed": filter.Delayed, "held": filter.Held, "holding": filter.Holding,
	} {
		if set {
			query.Set(name, "true")
		}
	}
	if filter.PageSize != 0 {
		query.Set("limit", strconv.Itoa(filter.PageSize))
	}
	return list[api.Transaction](ctx, c, route{path: "/tx"}, query)
}

// Recheck has the gateway ask the producer about a transaction now.
func (c *Client) Recheck(ctx context.Context, txID string) (api.Transaction, error) {
	return request[api.Transaction](ctx, c, http.MethodPost, txRoute(txID).to("/recheck"), nil)
}

// Cancel withdraws a transaction's messages that are still delayed. The reason, if any, is kept in its history.
func (c *Client) Cancel(ctx context.Context, txID, reason string) (api.Transaction, error) {
	return request[api.Transaction](ctx, c, http.MethodPost, txRoute(txID).to("/cancel"), api.Cancel{Reason: reason})
}

// Repair commits a rolled-back transaction that has a conflict. Any reason is kept in the history.
func (c *Client) Repair(ctx context.Context, txID string, reason ...string) (api.Transaction, error) {
	return request[api.Transaction](ctx, c, http.MethodPost, txRoute(txID).to("/repair"), api.Repair{Reason: strings.Join(reason, " ")})
}

// Overturn is Repair, whether or not the transaction has a conflict.
func (c *Client) Overturn(ctx context.Context, txID string, reason ...string) (api.Transaction, error) {
	return request[api.Transaction](ctx, c, http.MethodPost, txRoute(txID).to("/repair"), api.Repair{Overturn: true, Reason: strings.Join(reason, " ")})
}

// DismissConflict clears a conflict, and lets the decision stand.
func (c *Client) DismissConflict(ctx context.Context, txID string, reason ...string) error {
	return c.callRoute(ctx, http.MethodDelete, txRoute(txID).to("/conflict?"+queryOf("reason", strings.Join(reason, " ")).Encode()), nil, nil)
}

// PutProducer registers a producer, or replaces its settings. The answer holds its secret.
func (c *Client) PutProducer(ctx context.Context, name string, settings api.ProducerSettings) (api.Producer, error) {
	return request[api.Producer](ctx, c, http.MethodPut, producerRoute(name), settings)
}

// RecheckProducer has the gateway ask now about all of a producer's undecided halves.
func (c *Client) RecheckProducer(ctx context.Context, name string) (api.Rechecked, error) {
	return request[api.Rechecked](ctx, c, http.MethodPost, producerRoute(name).to("/recheck"), nil)
}

// PutGroup creates a group, or replaces its settings.
func (c *Client) PutGroup(ctx context.Context, topic, group string, settings api.GroupSettings) (api.Group, error) {
	return request[api.Group](ctx, c, http.MethodPut, groupRoute(topic, group), settings)
}

// Group returns a group's settings and its lag.
func (c *Client) Group(ctx context.Context, topic, group string) (api.Group, error) {
	return request[api.Group](ctx, c, http.MethodGet, groupRoute(topic, group), nil)
}

// DeadLetters lists a group's dead letters, in log order. An error ends it.
func (c *Client) DeadLetters(ctx context.Context, topic, group string) iter.Seq2[api.DeadLetter, error] {
	return list[api.DeadLetter](ctx, c, groupRoute(topic, group).to("/dead"), url.Values{})
}

// Ticket makes a ticket with which a page opens one kind of socket. Set one of Key, Group and WholeTopic.
func (c *Client) Ticket(ctx context.Context, scope api.TicketRequest) (api.Ticket, error) {
	return request[api.Ticket](ctx, c, http.MethodPost, route{path: "/tickets"}, scope)
}

// Stats returns the gateway's counters.
func (c *Client) Stats(ctx context.Context) (api.Stats, error) {
	return request[api.Stats](ctx, c, http.MethodGet, route{path: "/stats"}, nil)
}

// Do calls any other route, with the same token, retries and errors. The path
// includes any query. Body and answer are JSON, and may be nil; a jsontext.Value is sent as it is.
// The request may be repeated, so POST /tokens, for one, may make a second token.
func (c *Client) Do(ctx context.Context, method, path string, body, answer any) (err error) {
	if _, err := http.NewRequestWithContext(ctx, method, path, nil); err != nil || !strings.HasPrefix(path, "/") {
		return api.Invalidf("the request", "is %.20q %.80q: give a method, and an escaped path that begins with a slash", method, path)
	}
	text, encoded := body.(jsontext.Value)
	if body != nil && !encoded {
		if text, err = json.Marshal(body); err != nil {
			return err
		}
	}
	return c.call(ctx, method, path, text, answer)
}
