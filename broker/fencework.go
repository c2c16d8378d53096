package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/internal/strictjson"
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

// TakeFenceWork is for a remote runner.
func (b *Broker) TakeFenceWork(ctx context.Context, producer string) (api.FenceWork, error) {
	f, err := b.remoteFence(producer)
	if err != nil {
		return api.FenceWork{}, err
	}
	return localGateway{b, f}.Work(ctx)
}

// mostReportBytes bounds what a producer's token can make the gateway keep and show.
const mostReportBytes = 128 << 10

// ReportFenceWork is for a remote runner.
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

// RelayOperations makes a publish of each row, up to the first that is refused. Judge
// validates one, and holds it to the caller's rights.
func RelayOperations(sent api.FenceRows, judge func(*api.Operation) Operation) (operations []Operation) {
	for _, row := range sent.Rows {
		var half api.Half
		operation := Operation{Err: strictjson.Decode(row.Half, &half)}
		if half.TxID = &row.TxID; sent.Producer != "" && half.Producer == nil {
			half.Producer = &sent.Producer
		} else if sent.Producer != "" && *half.Producer != sent.Producer && operation.Err == nil {
			operation.Err = api.Invalidf("producer", "is %.130q, but the table is producer %q's: leave it out", *half.Producer, sent.Producer)
		}
		if operation.Err == nil {
			operation = judge(&api.Operation{Publish: &half})
		}
		if operations = append(operations, operation); operation.Err != nil {
			break
		}
		operation.Half.MarkRelayed()
	}
	return operations
}

// awaitRelays keeps a new half with an ordering key from overtaking a row that its producer
// committed while the gateway was away. Halves that arrive together share one look at the table.
func (b *Broker) awaitRelays(operations []Operation) {
	fences := b.fences()
	if len(fences) == 0 {
		return
	}
	var awaited map[*fence]*catchUp
	for i := range operations {
		half := operations[i].Half
		if !operations[i].bringsHalf() || half.Relayed() || fences[half.Producer] == nil || !half.Ordered() {
			continue
		}
		f := fences[half.Producer]
		if awaited[f] == nil {
			if awaited == nil {
				awaited = map[*fence]*catchUp{}
			}
			awaited[f] = b.awaitRelay(f)
		}
		if obstacle := awaited[f].obstacleTo(half); obstacle != "" {
			operations[i].Err = api.Problemf(api.CodeUnavailable,
				"this half could overtake an earlier one with its orderingKey, since %s: put it in the fence row's half column, or send it again", obstacle)
		}
	}
}

func (b *Broker) awaitRelay(f *fence) *catchUp {
	if _, silence := f.queue.latest(); f.runner == nil && silence > mostSilence {
		return &catchUp{failure: "'gateway fence' is not running"}
	}
	request := f.queue.requestCatchUp()
	select {
	case <-request.done:
		return request
	case <-time.After(catchUpWait):
	case <-b.serving.Done():
	}
	return &catchUp{failure: "it has not caught up"}
}

func (c *catchUp) obstacleTo(half *txn.Half) string {
	switch {
	case c.failure != "":
		return "the fence's relay is behind (" + api.Shorten(c.failure, api.MaxReasonBytes) + ")"
	case slices.ContainsFunc(c.held, func(held string) bool {
		topic, key, _ := strings.Cut(held, "/")
		return held == "*" || half.OrderedBy(topic, key)
	}):
		return "a fence row with that key cannot be published"
	}
	return ""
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
