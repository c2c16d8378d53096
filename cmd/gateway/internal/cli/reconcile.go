package cli

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/schollz/progressbar/v3"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence/fencerun"
	"github.com/halfway/halfway/internal/fencedb"
)

// Reconcile compares a producer's fence table with the gateway, both ways.
type Reconcile struct {
	Remote
	Output
	Producer string `env:"-" help:"Whose fence it is. Default: the token's producer."`
	Database string `placeholder:"URL" help:"Read the table here, for a producer that has no --fence."`
	Resend   bool   `env:"-" xor:"action" help:"Publish the lost transactions whose rows have a half."`
	Dismiss  bool   `env:"-" xor:"action" help:"Then accept what differs, so that it no longer needs attention."`
	All      bool   `env:"-" help:"Also list the transactions that are past retention."`
}

// Run exits 1 if the two differ, and 2 if it could not compare them.
func (r *Reconcile) Run(ctx context.Context) error {
	counts, refused, err := r.compare(ctx)
	if err != nil {
		return exitStatus{explain(err), 2}
	}
	summary := labelled("lost ", nonZero(counts[api.DifferenceKindLost]), "missing ", nonZero(counts[api.DifferenceKindMissing]),
		"opposite ", nonZero(counts[api.DifferenceKindOpposite]))
	if rest := labelled("resent ", nonZero(counts[api.DifferenceKindResent]), "past retention ", nonZero(counts[api.DifferenceKindPastRetention])); rest != "" {
		note("%s", rest)
	}
	if summary != "" && r.Dismiss {
		note("dismissed: %s", summary)
	}
	var faults []string
	if summary != "" && !r.Dismiss {
		faults = append(faults, summary)
	}
	if refused > 0 {
		faults = append(faults, fmt.Sprintf("refused %d (rows that cannot be published: read their refusal column, and mend or delete them)", refused))
	}
	if len(faults) > 0 {
		return fmt.Errorf("the fence table and the gateway differ: %s", strings.Join(faults, ", "))
	}
	if summary == "" {
		note("the fence table and the gateway agree")
	}
	return nil
}

// fenceTable is a producer's table, read by the gateway or by this command.
type fenceTable struct {
	comparePage  func(context.Context, api.ReconcileRequest) (api.ReconcilePage, error)
	countRefused func(context.Context) (int, error)
}

func throughGateway(gateway *client.Client) fenceTable {
	route := "/producers/" + gateway.Producer()
	return fenceTable{
		comparePage: func(ctx context.Context, request api.ReconcileRequest) (page api.ReconcilePage, err error) {
			err = gateway.Do(ctx, http.MethodPost, route+"/reconcile", request, &page)
			return page, err
		},
		countRefused: func(ctx context.Context) (int, error) {
			var producer api.Producer
			if err := gateway.Do(ctx, http.MethodGet, route, nil, &producer); err != nil || producer.Fence == nil {
				return 0, err
			}
			return producer.Fence.Refused, nil
		},
	}
}

func (r *Reconcile) compare(ctx context.Context) (counts map[api.DifferenceKind]int, refused int, err error) {
	gateway, err := r.asProducer(ctx, r.Producer, patience)
	if err != nil {
		return nil, 0, err
	}
	defer gateway.Close()
	rows := throughGateway(gateway)
	if r.Database != "" {
		database, err := fencedb.Parse(r.Database)
		if err != nil {
			return nil, 0, fmt.Errorf("--database: %w", err)
		}
		config, closePool := database.Open(0)
		defer func() { _ = closePool() }()
		rows = fenceTable{fencerun.Fence{Tables: config.Tables, Gateway: fencerun.Remote{Client: gateway}}.Reconcile, config.Tables.CountRefused}
	}
	if counts, err = r.listDifferences(ctx, rows); err != nil {
		return nil, 0, err
	}
	if refused, err = rows.countRefused(ctx); err == nil && r.Dismiss {
		err = gateway.Do(ctx, http.MethodDelete, "/producers/"+gateway.Producer()+"/reconcile", nil, nil)
	}
	return counts, refused, err
}

// listDifferences prints them as it goes, and counts each kind.
func (r *Reconcile) listDifferences(ctx context.Context, rows fenceTable) (map[api.DifferenceKind]int, error) {
	bar := progress("comparing", -1, progressbar.OptionShowCount())
	defer func() { _ = bar.Finish() }()
	counts := map[api.DifferenceKind]int{}
	for request, more := (api.ReconcileRequest{Resend: r.Resend}), true; more; more = request.Cursor != "" {
		page, err := rows.comparePage(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, difference := range page.Items {
			if counts[difference.Kind]++; r.All || difference.Kind != api.DifferenceKindPastRetention {
				_ = bar.Clear()
				if err := r.show(difference); err != nil {
					return nil, err
				}
			}
		}
		request.Cursor, _ = page.NextCursor, bar.Add(page.Compared)
	}
	return counts, nil
}

func (r *Reconcile) show(d api.Difference) error {
	return r.print(d, func(out *table) {
		half := map[bool]string{true: "has half"}[d.HasHalf]
		out.row(fmt.Sprintf("%-14s", d.Kind), showTime(d.At), d.TxID, fmt.Sprintf("%-8s", half), d.Key)
	})
}
