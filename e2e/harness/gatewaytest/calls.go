package gatewaytest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
)

// Put sends a PUT, and requires a 200.
func (g *Gateway) Put(path string, body any) Response {
	g.t.Helper()
	return g.Do(http.MethodPut, path, body).Expect(http.StatusOK)
}

// Post sends a POST.
func (g *Gateway) Post(path string, body any) Response {
	g.t.Helper()
	return g.Do(http.MethodPost, path, body)
}

// Delete sends a DELETE, and requires a 204.
func (g *Gateway) Delete(path string) {
	g.t.Helper()
	g.Do(http.MethodDelete, path, nil).Expect(http.StatusNoContent)
}

// Half writes a half for the topic "orders". Each of more is further fields, as in `"tag":"paid"`.
func Half(txID string, more ...string) string {
	return "{" + strings.Join(append([]string{fmt.Sprintf(`"txId":%q,"topic":"orders","body":{"sku":"A1"}`, txID)}, more...), ",") + "}"
}

// Prepare stores a new Half.
func (g *Gateway) Prepare(txID string, more ...string) api.Transaction {
	g.t.Helper()
	return As[api.Transaction](g.Post("/half", Half(txID, more...)).Expect(http.StatusCreated))
}

// Publish stores and commits a new Half.
func (g *Gateway) Publish(txID string, more ...string) api.Transaction {
	g.t.Helper()
	return As[api.Transaction](g.Post("/publish", Half(txID, more...)).Expect(http.StatusCreated))
}

// PrepareAll is Prepare for many, in batches.
func (g *Gateway) PrepareAll(txIDs []string, more ...string) {
	g.t.Helper()
	g.createAll("half", txIDs, more)
}

// PublishAll is Publish for many, in batches.
func (g *Gateway) PublishAll(txIDs []string, more ...string) {
	g.t.Helper()
	g.createAll("publish", txIDs, more)
}

func (g *Gateway) createAll(operation string, txIDs, more []string) {
	g.t.Helper()
	for chunk := range slices.Chunk(txIDs, api.MaxOperations) {
		operations := make([]string, len(chunk))
		for i, txID := range chunk {
			operations[i] = fmt.Sprintf(`{%q:%s}`, operation, Half(txID, more...))
		}
		for _, result := range g.Batch(operations...) {
			if result.Status != http.StatusCreated {
				require.FailNow(g.t, "an operation failed", "%d: %v", result.Status, result.Problem)
			}
		}
	}
}

// Batch runs operations that are written in JSON.
func (g *Gateway) Batch(operations ...string) []api.Result {
	g.t.Helper()
	return As[api.BatchResults](g.Post("/batch", `{"operations":[`+strings.Join(operations, ",")+"]}").Expect(http.StatusOK)).Results
}

// Decide sends a decision.
func (g *Gateway) Decide(txID string, decision api.Decision) Response {
	g.t.Helper()
	return g.Do(http.MethodPut, "/tx/"+txID, api.Verdict{Decision: decision})
}

// Commit sends a commit, and requires a 200.
func (g *Gateway) Commit(txID string) api.Transaction {
	g.t.Helper()
	return As[api.Transaction](g.Decide(txID, api.DecisionCommit).Expect(http.StatusOK))
}

// Rollback sends a rollback, and requires a 200.
func (g *Gateway) Rollback(txID string) api.Transaction {
	g.t.Helper()
	return As[api.Transaction](g.Decide(txID, api.DecisionRollback).Expect(http.StatusOK))
}

// Tx gets a transaction.
func (g *Gateway) Tx(txID string) api.Transaction {
	g.t.Helper()
	return Get[api.Transaction](g, "/tx/"+txID)
}

// AwaitState gets a transaction once it is in a state.
func (g *Gateway) AwaitState(txID string, state api.State) api.Transaction {
	g.t.Helper()
	return Await(g, "/tx/"+txID, func(tx api.Transaction) bool { return tx.State == state })
}

// AwaitChecks gets a transaction once it has had count checks or more.
func (g *Gateway) AwaitChecks(txID string, count int) api.Transaction {
	g.t.Helper()
	return Await(g, "/tx/"+txID, func(tx api.Transaction) bool { return tx.Checks >= count })
}

// Search lists the ids of the transactions that match a query.
func (g *Gateway) Search(query string) []string {
	g.t.Helper()
	var txIDs []string
	for _, tx := range List[api.Transaction](g, "/tx?"+query) {
		txIDs = append(txIDs, tx.TxID)
	}
	return txIDs
}

// Browse reads a topic's whole log.
func (g *Gateway) Browse(topic string) []api.Delivery {
	g.t.Helper()
	return List[api.Delivery](g, "/topics/"+topic+"/messages?limit=1000")
}

// Pull takes messages for the group at a path.
func (g *Gateway) Pull(group string, body any) []api.Delivery {
	g.t.Helper()
	return As[api.Pulled](g.Post(group+"/pull", body).Expect(http.StatusOK)).Messages
}

// List gets every page of a list.
func List[T any](g *Gateway, path string) (items []T) {
	g.t.Helper()
	next := must(url.Parse(path))
	for query := next.Query(); ; {
		page := Get[struct {
			Items      []T
			NextCursor string
		}](g, next.String())
		if items = append(items, page.Items...); page.NextCursor == "" {
			return items
		}
		query.Set("cursor", page.NextCursor)
		next.RawQuery = query.Encode()
	}
}

// Names returns prefix-0, prefix-1 and so on.
func Names(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", prefix, i)
	}
	return names
}

// TxIDs returns the txId of each message.
func TxIDs(messages []api.Delivery) (txIDs []string) {
	for _, message := range messages {
		txIDs = append(txIDs, message.TxID)
	}
	return txIDs
}

// Receipts is the body of an ack, a nack or an extend for the messages.
func Receipts(messages ...api.Delivery) (body api.Receipts) {
	for _, message := range messages {
		body.Receipts = append(body.Receipts, message.Receipt)
	}
	return body
}

// Events returns the events of one type in a transaction's history.
func Events(tx api.Transaction, eventType api.EventType) []api.Event {
	return slices.DeleteFunc(slices.Clone(tx.History), func(event api.Event) bool { return event.Type != eventType })
}
