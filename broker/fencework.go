package broker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

// localGateway is the fencerun.Gateway of a runner in this process. A remote runner reaches the same code through the handlers.
type localGateway struct {
	broker *Broker
	fence  *fence
}

func (l localGateway) Relay(_ context.Context, rows []api.FenceRow) ([]api.Result, error) {
	operations := RelayOperations(api.FenceRows{Producer: l.fence.producer, Rows: rows}, BatchOperation)
	results, err := l.broker.SubmitFor(capacity.Caller{Name: "fence " + l.fence.producer}, operations...)
	shown := make([]api.Result, len(results))
	for i := range results {
		shown[i].Problem = results[i].Problem
	}
	return shown, err
}

func (l localGateway) LookUp(_ context.Context, txIDs []string) (api.FenceFound, error) {
	return l.broker.LookUp(txIDs, l.fence.producer)
}

func (l localGateway) Committed(_ context.Context, cursor string) (api.TransactionList, error) {
	page, err := ParsePage(new(api.MaxPageItems), nil)
	if cursor != "" {
		page, err = ParsePage(new(api.MaxPageItems), &cursor)
	}
	if err != nil {
		return api.TransactionList{}, err
	}
	return l.broker.Search(txn.Filter{Producer: l.fence.producer, State: api.StateCommitted}, page)
}

func (l localGateway) Work(ctx context.Context) (api.FenceWork, error) {
	work, err := l.fence.queue.take(ctx)
	if *l.fence.reconciled.Load() != l.broker.epoch {
		work.Reconcile = l.broker.epoch
	}
	return work, err
}

func (l localGateway) Report(_ context.Context, report api.FenceReport) error {
	l.broker.checked(l.fence.queue.report(report)...)
	if report.Reconciled == l.broker.epoch {
		return l.broker.DismissReconciliation(l.fence.producer)
	}
	return nil
}

// TakeFenceWork hands "gateway fence" the checks and other work that wait for it.
func (b *Broker) TakeFenceWork(ctx context.Context, producer string) (api.FenceWork, error) {
	f, err := b.remoteFence(producer)
	if err != nil {
		return api.FenceWork{}, err
	}
	return localGateway{b, f}.Work(ctx)
}

// mostReportBytes bounds what a producer's token can make the gateway keep and show.
const mostReportBytes = 128 << 10

// ReportFenceWork takes the answers and the status of "gateway fence".
func (b *Broker) ReportFenceWork(ctx context.Context, producer string, report api.FenceReport) (err error) {
	for i := 0; i < len(report.Answers) && err == nil; i++ {
		report.Answers[i].Decision, err = api.ParseDecision(string(report.Answers[i].Decision))
	}
	if report.Status != nil && err == nil {
		err = api.CheckSize("status", len(fmt.Sprint(report.Status, report.Status.Reconciliation)), mostReportBytes)
	}
	if err != nil {
		return err
	}
	f, err := b.remoteFence(producer)
	if err != nil {
		return err
	}
	return localGateway{b, f}.Report(ctx, report)
}

// LookUp finds transactions by their ids. If owner is set, only that producer's are seen.
func (b *Broker) LookUp(txIDs []string, owner string) (found api.FenceFound, err error) {
	if len(txIDs) > api.MaxOperations {
		return found, api.Invalidf("txIds", "has %d ids: the limit is %d", len(txIDs), api.MaxOperations)
	}
	var fault error
	err = b.writer.Do(writer.Command{
		Want: func(batch *writer.Batch) {
			for _, id := range txIDs {
				b.ledger.Want(batch, id)
			}
		},
		Run: func(batch *writer.Batch) bool {
			var remembers time.Duration
			if remembers, fault = b.remembers(batch); fault == nil {
				found.RemembersMs = remembers.Milliseconds()
				found.Transactions, fault = b.ledger.Summaries(batch, txIDs, owner)
			}
			return true
		},
	})
	return found, cmp.Or(err, fault)
}
