package fencerun

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence/fencesql"
)

// A cursor walks the table's rows by seq, and then the gateway's commits by its own cursor.
const (
	inRows    = "rows:"
	inCommits = "commits:"
)

// Differs reports whether a kind of difference needs somebody to act.
func Differs(kind api.DifferenceKind) bool {
	return kind != api.DifferenceKindPastRetention && kind != api.DifferenceKindResent
}

// Reconcile compares one page of the table with the gateway, or of the gateway with the table.
func (f Fence) Reconcile(ctx context.Context, request api.ReconcileRequest) (api.ReconcilePage, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if cursor, found := strings.CutPrefix(request.Cursor, inCommits); found {
		return f.compareCommits(ctx, cursor)
	}
	after := int64(math.MinInt64)
	if request.Cursor != "" {
		var err error
		if after, err = strconv.ParseInt(strings.TrimPrefix(request.Cursor, inRows), 10, 64); err != nil {
			return api.ReconcilePage{}, api.Invalidf("cursor", "is not the nextCursor of an earlier page")
		}
	}
	return f.compareRows(ctx, after, request.Resend)
}

func (f Fence) compareRows(ctx context.Context, after int64, resend bool) (page api.ReconcilePage, err error) {
	rows, err := f.Tables.RowsAfter(ctx, after)
	if err != nil {
		return page, err
	}
	page = api.ReconcilePage{Compared: len(rows), Items: []api.Difference{}, NextCursor: inCommits}
	if len(rows) == fencesql.PageRows {
		page.NextCursor = inRows + strconv.FormatInt(rows[len(rows)-1].Seq, 10)
	}
	gateway, err := f.lookUp(ctx, rows)
	if err != nil {
		return page, err
	}
	clock, err := f.Tables.Clock(ctx)
	if err != nil {
		return page, err
	}
	var resendable []fencesql.Row
	for _, row := range rows {
		difference := api.Difference{TxID: row.TxID, At: row.CreatedAt(), Key: row.Key, HasHalf: row.HasHalf}
		switch tx, known := gateway.known[row.TxID]; {
		case known && opposed(row, tx):
			difference.Kind = api.DifferenceKindOpposite
		case known || row.Carried() || row.Decision() != api.DecisionCommit:
			continue
		case clock.Now.Sub(row.CreatedAt()) >= gateway.remembers && (!row.HasHalf || clock.Now.Sub(row.LastUsed()) >= gateway.remembers):
			difference.Kind = api.DifferenceKindPastRetention
		default:
			if difference.Kind = api.DifferenceKindLost; resend && row.HasHalf {
				resendable = append(resendable, row)
			}
		}
		page.Items = append(page.Items, difference)
	}
	if len(resendable) == 0 {
		return page, nil
	}
	return page, f.resend(ctx, resendable, page.Items)
}

// resend has the rows carried again, so that they go out in order even if this call is cut short.
func (f Fence) resend(ctx context.Context, rows []fencesql.Row, differences []api.Difference) (err error) {
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.TxID)
	}
	err = f.Tables.Unsettle(ctx, ids)
	for relay, more := f.NewRelay(slog.New(slog.DiscardHandler)), true; more && err == nil; {
		_, more, err = relay.Step(ctx)
	}
	if err != nil {
		return err
	}
	gateway, err := f.lookUp(ctx, rows)
	for i := range differences {
		if gateway.known[differences[i].TxID].State == api.StateCommitted {
			differences[i].Kind = api.DifferenceKindResent
		}
	}
	return err
}

func (f Fence) compareCommits(ctx context.Context, cursor string) (page api.ReconcilePage, err error) {
	commits, err := f.Gateway.Committed(ctx, cursor)
	if page = (api.ReconcilePage{Compared: len(commits.Items), Items: []api.Difference{}}); commits.NextCursor != "" {
		page.NextCursor = inCommits + commits.NextCursor
	}
	expected := slices.DeleteFunc(commits.Items, hadNoLocalTransaction)
	if err != nil || len(expected) == 0 {
		return page, err
	}
	var ids []string
	for _, tx := range expected {
		ids = append(ids, tx.TxID)
	}
	outcomes, err := f.Tables.Outcomes(ctx, ids)
	if err != nil {
		return page, err
	}
	clock, err := f.Tables.Clock(ctx)
	for _, tx := range expected {
		if _, hasRow := outcomes[tx.TxID]; !hasRow && !clock.Purged(tx.CreatedAt) {
			page.Items = append(page.Items, api.Difference{Kind: api.DifferenceKindMissing, TxID: tx.TxID, At: tx.CreatedAt, Key: tx.Messages[0].Key})
		}
	}
	return page, err
}

// hadNoLocalTransaction recognises a POST /publish, which is decided as it is stored.
func hadNoLocalTransaction(tx api.Transaction) bool {
	return tx.DecidedBy == api.DecidedByProducer && tx.DecidedAt.Equal(tx.CreatedAt)
}
