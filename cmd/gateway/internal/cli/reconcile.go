package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/schollz/progressbar/v3"

	"github.com/halfway/halfway/api"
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

// differ is the error of a comparison that worked. Any other exits 2.
type differ struct{ error }

func (differ) ExitCode() int { return 1 }

type notCompared struct{ error }

func (notCompared) ExitCode() int { return 2 }

func (r *Reconcile) Run(ctx context.Context) error {
	counts, err := r.compare(ctx)
	if err != nil {
		return notCompared{explain(err)}
	}
	summary := labelled("lost ", nonZero(counts[api.DifferenceKindLost]), "missing ", nonZero(counts[api.DifferenceKindMissing]),
		"opposite ", nonZero(counts[api.DifferenceKindOpposite]))
	if rest := labelled("resent ", nonZero(counts[api.DifferenceKindResent]), "past retention ", nonZero(counts[api.DifferenceKindPastRetention])); rest != "" {
		note("%s", rest)
	}
	switch {
	case summary == "":
		note("the fence table and the gateway agree")
	case r.Dismiss:
		note("dismissed: %s", summary)
	default:
		return differ{fmt.Errorf("the fence table and the gateway differ: %s", summary)}
	}
	return nil
}

func (r *Reconcile) compare(ctx context.Context) (map[api.DifferenceKind]int, error) {
	gateway, err := r.asProducer(ctx, r.Producer, patience)
	if err != nil {
		return nil, err
	}
	defer gateway.Close()
	route := "/producers/" + gateway.Producer() + "/reconcile"
	next := func(ctx context.Context, request api.ReconcileRequest) (page api.ReconcilePage, err error) {
		err = gateway.Do(ctx, http.MethodPost, route, request, &page)
		return page, err
	}
	if r.Database != "" {
		database, err := fencedb.Parse(r.Database)
		if err != nil {
			return nil, fmt.Errorf("--database: %w", err)
		}
		config, closePool := database.Open(0)
		defer func() { _ = closePool() }()
		next = fencerun.Fence{Tables: config.Tables, Gateway: fencerun.Remote{Client: gateway}}.Reconcile
	}
	bar := progress("comparing", -1, progressbar.OptionShowCount())
	defer func() { _ = bar.Finish() }()
	counts := map[api.DifferenceKind]int{}
	for request, more := (api.ReconcileRequest{Resend: r.Resend}), true; more; more = request.Cursor != "" {
		page, err := next(ctx, request)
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
	if r.Dismiss {
		err = gateway.Do(ctx, http.MethodDelete, route, nil, nil)
	}
	return counts, err
}

func (r *Reconcile) show(d api.Difference) error {
	return r.print(d, func(out *table) {
		half := map[bool]string{true: "has half"}[d.HasHalf]
		out.row(fmt.Sprintf("%-14s", d.Kind), showTime(d.At), d.TxID, fmt.Sprintf("%-8s", half), d.Key)
	})
}
