package faults_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

const (
	ledgerTopic = "ledger"
	sharingKey  = 10 // neighbours in a ledger
)

// ledger is a namespace's numbered transactions. All about one follows from its
// number, so a count is all that has to be remembered of a million.
type ledger struct {
	Name      string `json:"name"`
	Token     string `json:"token"`
	BodyBytes int    `json:"bodyBytes"`
	// Count is how many were acknowledged.
	Count int `json:"count"`
}

func newLedger(g *gatewaytest.Gateway, namespace string, bodyBytes int) *ledger {
	l := &ledger{Name: namespace, Token: g.Token, BodyBytes: bodyBytes}
	if namespace != "default" {
		l.Token = gatewaytest.As[api.Namespace](g.Do("PUT", "/namespaces/"+namespace, nil)).Token
	}
	return l
}

// The namespaces share their ids and keys, which look random, and differ in their bodies.
func ledgerID(n int) string {
	sum := sha256.Sum256(fmt.Append(nil, n))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func ledgerKey(n int) string { return "order-" + ledgerID(n / sharingKey)[:18] }

func ledgerState(n int) api.State {
	switch {
	case n%10 == 3:
		return api.StateRolledBack
	case n%100 == 7:
		return api.StatePending
	}
	return api.StateCommitted
}

func (l *ledger) half(n int) *api.Half {
	body := fmt.Appendf(nil, `"%s %d %s"`, l.Name, n, strings.Repeat(".", l.BodyBytes))
	return &api.Half{TxID: new(ledgerID(n)), Topic: ledgerTopic, Key: ledgerKey(n), Body: body}
}

// call does not hold answers to the spec, which is slow, and is not the spec of an earlier gateway.
func (l *ledger) call(g *gatewaytest.Gateway, method, path string, body, answer any) error {
	request := g.Request(method, path, body)
	request.Header.Set("Authorization", "Bearer "+l.Token)
	response, err := ledgerClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode >= 300 {
		problem := new(api.Problem)
		return errors.Join(problem, json.Unmarshal(text, problem))
	}
	return json.Unmarshal(text, answer)
}

var ledgerClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}, Timeout: gatewaytest.Patience}

func (l *ledger) batch(g *gatewaytest.Gateway, operations []api.Operation) ([]api.Result, error) {
	var answer api.BatchResults
	err := l.call(g, "POST", "/batch", api.Batch{Operations: operations}, &answer)
	return answer.Results, err
}

// add makes more transactions, in one request.
func (l *ledger) add(g *gatewaytest.Gateway, count int) error {
	var operations []api.Operation
	for n := l.Count; n < l.Count+count; n++ {
		switch ledgerState(n) {
		case api.StateCommitted:
			operations = append(operations, api.Operation{Publish: l.half(n)})
		case api.StateRolledBack:
			operations = append(operations, api.Operation{Half: l.half(n)}, api.Operation{Resolve: &api.Resolve{TxID: ledgerID(n), Decision: api.DecisionRollback}})
		default:
			operations = append(operations, api.Operation{Half: l.half(n)})
		}
	}
	results, err := l.batch(g, operations)
	for _, result := range results {
		if result.Problem != nil {
			return result.Problem
		}
	}
	if err == nil {
		l.Count += count
	}
	return err
}

func isDamage(err error) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Code == api.CodeCorruptData
}

// check finds every transaction by its id, by its key and in the log.
func (l *ledger) check(t *testing.T, g *gatewaytest.Gateway) {
	t.Helper()
	require.Positive(t, l.Count)
	require.NoError(t, errors.Join(l.checkIDs(g), l.checkKeys(g), l.checkLog(g)))
}

// checkIDs sends each transaction again, as a producer that retries does. It must be known, as it was decided.
func (l *ledger) checkIDs(g *gatewaytest.Gateway) error {
	return l.repeat(g, func(n int) (api.Operation, int) {
		if ledgerState(n) == api.StateCommitted {
			return api.Operation{Publish: l.half(n)}, http.StatusOK
		}
		return api.Operation{Half: l.half(n)}, http.StatusOK
	})
}

// checkRollbacks tries to publish what was rolled back.
func (l *ledger) checkRollbacks(g *gatewaytest.Gateway) error {
	return l.repeat(g, func(n int) (api.Operation, int) {
		if ledgerState(n) == api.StateRolledBack {
			return api.Operation{Publish: l.half(n)}, http.StatusConflict
		}
		return api.Operation{}, 0
	})
}

// repeat sends an operation for each transaction that has a status to expect.
// It reports a wrong answer before any failure that the gateway owned up to.
func (l *ledger) repeat(g *gatewaytest.Gateway, next func(n int) (operation api.Operation, status int)) (failure error) {
	for first := 0; first < l.Count; first += api.MaxOperations {
		var operations []api.Operation
		var numbers, statuses []int
		for n := first; n < min(l.Count, first+api.MaxOperations); n++ {
			if operation, status := next(n); status != 0 {
				operations, numbers, statuses = append(operations, operation), append(numbers, n), append(statuses, status)
			}
		}
		results, err := l.batch(g, operations)
		if err != nil {
			return err
		}
		for i, n := range numbers {
			if result := results[i]; result.Status >= http.StatusInternalServerError {
				failure = result.Problem
			} else if result.Status != statuses[i] || result.Transaction != nil && result.Transaction.State != ledgerState(n) {
				return l.wrong("transaction %d is %s, and sending it again got %d: %+v", n, ledgerState(n), result.Status, result.Transaction)
			}
		}
	}
	return failure
}

var errWrong = errors.New("a wrong answer")

func (l *ledger) wrong(format string, args ...any) error {
	return fmt.Errorf("%w in namespace %s: %s", errWrong, l.Name, fmt.Sprintf(format, args...))
}

func (l *ledger) checkKeys(g *gatewaytest.Gateway) error {
	searches, failed := errgroup.WithContext(context.Background())
	searches.SetLimit(4)
	for first := 0; first < l.Count && failed.Err() == nil; first += sharingKey {
		searches.Go(func() error {
			var found api.TransactionList
			if err := l.call(g, "GET", "/tx?key="+ledgerKey(first), nil, &found); err != nil {
				return err
			}
			if len(found.Items) != sharingKey {
				return l.wrong("the key of transaction %d finds %d transactions", first, len(found.Items))
			}
			for i, tx := range found.Items {
				if n := first + sharingKey - 1 - i; tx.TxID != ledgerID(n) || tx.State != ledgerState(n) {
					return l.wrong("the key of transaction %d finds %+v", n, tx)
				}
			}
			return nil
		})
	}
	return searches.Wait()
}

// checkLog wants each committed transaction once, in order. Some that were never acknowledged may follow.
func (l *ledger) checkLog(g *gatewaytest.Gateway) error {
	n := 0
	for cursor, more := "", true; more; {
		var page struct {
			Items      []api.Delivery `json:"items"`
			NextCursor string         `json:"nextCursor"`
		}
		if err := l.call(g, "GET", "/topics/"+ledgerTopic+"/messages?limit=1000"+cursor, nil, &page); err != nil {
			return err
		}
		for _, message := range page.Items {
			for ledgerState(n) != api.StateCommitted {
				n++
			}
			if want := l.half(n); message.TxID != *want.TxID || !bytes.Equal(message.Body, want.Body) {
				return l.wrong("offset %d should hold transaction %d, and holds %.40s", message.Offset, n, message.Body)
			}
			n++
		}
		cursor, more = "&cursor="+url.QueryEscape(page.NextCursor), page.NextCursor != ""
	}
	if n < l.Count {
		return l.wrong("the log ends before transaction %d of %d", n, l.Count)
	}
	return nil
}
