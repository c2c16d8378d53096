// Package fencerun is what a fence does with its table: it decides halves, relays carried rows,
// purges and reconciles. The gateway, "gateway fence" and the Go client all run this code, each
// with its own way to reach the gateway. Services use [github.com/halfway/halfway/client/fence] instead.
package fencerun

import (
	"context"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence/fencesql"
)

// patience bounds one step with the database or the gateway, so that a silent one shows as failing.
const patience = 10 * time.Second

// Gateway is a gateway as one producer sees it. Each method is one of the API's routes.
type Gateway interface {
	// Relay publishes rows in order, up to the first that fails.
	Relay(ctx context.Context, rows []api.FenceRow) ([]api.Result, error)
	LookUp(ctx context.Context, txIDs []string) (api.FenceFound, error)
	// Committed lists a page of the producer's committed transactions.
	Committed(ctx context.Context, cursor string) (api.TransactionList, error)
	Work(ctx context.Context) (api.FenceWork, error)
	Report(ctx context.Context, report api.FenceReport) error
}

// Fence is one producer's table, and its gateway.
type Fence struct {
	Tables  *fencesql.Tables
	Gateway Gateway
}

// gatewayView is what the gateway knows of a page of rows.
type gatewayView struct {
	known     map[string]api.Transaction
	remembers time.Duration
}

func (f Fence) lookUp(ctx context.Context, rows []fencesql.Row) (gatewayView, error) {
	ids := make([]string, 0, len(rows))
	for _, row := range rows {
		if api.CheckTxID("tx_id", row.TxID) == nil { // a table takes any text, but no transaction has such an id
			ids = append(ids, row.TxID)
		}
	}
	found, err := f.Gateway.LookUp(ctx, ids)
	s := gatewayView{known: map[string]api.Transaction{}, remembers: time.Duration(found.RemembersMs) * time.Millisecond}
	for _, tx := range found.Transactions {
		s.known[tx.TxID] = tx
	}
	return s, err
}

// opposed reports whether the gateway has decided against a row.
func opposed(row fencesql.Row, tx api.Transaction) bool {
	return row.Decision() == api.DecisionCommit && tx.State == api.StateRolledBack ||
		row.Decision() == api.DecisionRollback && tx.State == api.StateCommitted
}

// sleep reports false if the context ended first.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
