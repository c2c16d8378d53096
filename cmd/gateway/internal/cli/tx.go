package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/txn"
)

// Tx finds and mends transactions.
type Tx struct {
	List    txList    `cmd:"" help:"Search transactions, newest first."`
	Show    txShow    `cmd:"" help:"Show a transaction's history, and where its messages stand."`
	Resolve txResolve `cmd:"" help:"Commit or roll back. The first decision is final."`
	Recheck txRecheck `cmd:"" help:"Have the gateway ask the producer now."`
	Cancel  txCancel  `cmd:"" help:"Withdraw the messages that are still delayed."`
	Repair  txRepair  `cmd:"" help:"Commit a rolled-back transaction that has a conflict."`
	Dismiss txDismiss `cmd:"" help:"Clear a conflict, and let the decision stand."`
}

type txList struct {
	State    string `env:"-" help:"Only in this state: pending, parked, committed or rolled_back."`
	Producer string `env:"-" help:"Only from this producer."`
	Topic    string `env:"-" help:"Only with a message for this topic."`
	Key      string `env:"-" help:"Only with this business key."`
	Overdue  bool   `env:"-" help:"Only undecided ones that are past their first check."`
	Conflict bool   `env:"-" help:"Only with an open conflict."`
	Delayed  bool   `env:"-" help:"Only with a message that waits for its time."`
	Held     bool   `env:"-" help:"Only with a message that waits for an earlier half of its ordering key."`
	Holding  bool   `env:"-" help:"Only undecided ones that hold committed messages back."`
	Limit    uint32 `short:"n" env:"-" default:"100" help:"Most to list. 0 lists all."`
	Remote
	Output
}

func (l *txList) Run(ctx context.Context) error {
	filter := client.Filter{
		State: api.State(l.State), Producer: l.Producer, Topic: l.Topic, Key: l.Key, Overdue: l.Overdue, Conflict: l.Conflict,
		Delayed: l.Delayed, Held: l.Held, Holding: l.Holding, PageSize: api.MaxPageItems,
	}
	if l.Limit > 0 && l.Limit < api.MaxPageItems {
		filter.PageSize = int(l.Limit) + 1 // one more tells whether the list is whole
	}
	return l.with(patience, func(gateway *client.Client) error {
		out, listed := newTable(), uint32(0)
		defer func() { _ = out.flush() }() // what came before an error
		for tx, err := range gateway.Transactions(ctx, filter) {
			if err != nil {
				return err
			}
			if l.Limit > 0 && listed == l.Limit {
				err = out.flush()
				note("there are more than these %d: narrow the search, or give --limit 0 for all", listed)
				return err
			}
			if err := l.printRow(out, listed, tx); err != nil {
				return err
			}
			listed++
		}
		if listed == 0 && !l.JSON {
			note("no transaction matches")
		}
		return out.flush()
	})
}

// printRow starts a new table at each full page, so that a long list streams.
func (l *txList) printRow(out *table, index uint32, tx api.Transaction) error {
	if l.JSON {
		return printJSON(tx)
	}
	if index%api.MaxPageItems == 0 {
		if err := out.flush(); err != nil {
			return err
		}
		out.row("ID", "STATE", "PRODUCER", "CREATED", "CHECKS", "TOPIC", "KEY")
	}
	var topic, key string
	if len(tx.Messages) > 0 {
		topic, key = tx.Messages[0].Topic, tx.Messages[0].Key
	}
	if len(tx.Messages) > 1 {
		topic += fmt.Sprintf(" (+%d)", len(tx.Messages)-1)
	}
	out.row(tx.TxID, showState(tx), tx.Producer, showTime(tx.CreatedAt), fmt.Sprint(tx.Checks), topic, key)
	return nil
}

type txShow struct {
	ID string `arg:"" help:"The transaction's id, or that of one of its messages."`
	Remote
	Output
}

func (s *txShow) Run(ctx context.Context) error {
	return s.with(patience, func(gateway *client.Client) error {
		id := s.ID
		if message, err := txn.ParseMessageID("id", id); err == nil {
			id = message.TxID
		}
		tx, err := gateway.Transaction(ctx, id)
		if err != nil {
			return err
		}
		return s.print(tx, func(out *table) { drawTransaction(out, tx) })
	})
}

// change is what the commands that change transactions share.
type change struct {
	Remote
	Output
}

// each goes on past a transaction that is refused, and stops at any other failure.
func (c change) each(ctx context.Context, ids []string, apply func(*client.Client, context.Context, string) (api.Transaction, error)) error {
	return c.with(patience, func(gateway *client.Client) error {
		refused := 0
		for _, id := range ids {
			tx, err := apply(gateway, ctx, id)
			if err == nil {
				err = c.printOutcome(tx)
			}
			if code := client.Code(err); len(ids) > 1 && code != "" && code != api.CodeUnauthorized && !errors.Is(err, client.ErrUnavailable) {
				note("%s: %s", id, oneLine(err))
				refused++
			} else if err != nil {
				return err
			}
		}
		if refused > 0 {
			return fmt.Errorf("%d of %d transactions were refused", refused, len(ids))
		}
		return nil
	})
}

type txResolve struct {
	Decision   string   `arg:"" help:"commit or rollback."`
	IDs        []string `arg:"" name:"id" help:"The transactions' ids."`
	Reason     string   `env:"-" help:"Kept in the history."`
	AsProducer bool     `env:"-" help:"Decide as the producer, which needs no admin token."`
	change
}

func (r *txResolve) Validate(parsed *kong.Context) error {
	decision, _ := api.ParseDecision(r.Decision)
	if decision != api.DecisionCommit && decision != api.DecisionRollback {
		return fmt.Errorf("the decision is %q: give commit or rollback, and then the ids", r.Decision)
	}
	return r.Remote.Validate(parsed)
}

func (r *txResolve) Run(ctx context.Context) error {
	decision, _ := api.ParseDecision(r.Decision)
	return r.each(ctx, r.IDs, func(gateway *client.Client, ctx context.Context, id string) (api.Transaction, error) {
		return gateway.Resolve(ctx, api.Resolve{TxID: id, Decision: decision, Reason: r.Reason, Operator: !r.AsProducer})
	})
}

type txRecheck struct {
	IDs      []string `arg:"" name:"id" optional:"" help:"The transactions' ids."`
	Producer string   `env:"-" help:"Instead of ids: all of this producer's undecided halves."`
	change
}

func (r *txRecheck) Validate(parsed *kong.Context) error {
	if (len(r.IDs) == 0) == (r.Producer == "") {
		return errors.New("give either ids or --producer")
	}
	return r.Remote.Validate(parsed)
}

func (r *txRecheck) Run(ctx context.Context) error {
	if r.Producer == "" {
		return r.each(ctx, r.IDs, (*client.Client).Recheck)
	}
	return r.with(patience, func(gateway *client.Client) error {
		rechecked, err := gateway.RecheckProducer(ctx, r.Producer)
		if err != nil {
			return err
		}
		warn(rechecked.Warning, r.Producer)
		return r.print(rechecked, func(out *table) { out.row(fmt.Sprint(rechecked.Rechecked, " rechecked")) })
	})
}

type txCancel struct {
	IDs    []string `arg:"" name:"id" help:"The transactions' ids."`
	Reason string   `env:"-" help:"Kept in the history."`
	change
}

func (c *txCancel) Run(ctx context.Context) error {
	return c.each(ctx, c.IDs, func(gateway *client.Client, ctx context.Context, id string) (api.Transaction, error) {
		return gateway.Cancel(ctx, id, c.Reason)
	})
}

type txRepair struct {
	IDs      []string `arg:"" name:"id" help:"The transactions' ids."`
	Overturn bool     `env:"-" help:"Commit even with no conflict, when you know that the rollback was wrong."`
	Reason   string   `env:"-" help:"Kept in the history."`
	change
}

func (r *txRepair) Run(ctx context.Context) error {
	return r.each(ctx, r.IDs, func(gateway *client.Client, ctx context.Context, id string) (api.Transaction, error) {
		if r.Overturn {
			return gateway.Overturn(ctx, id, r.Reason)
		}
		return gateway.Repair(ctx, id, r.Reason)
	})
}

type txDismiss struct {
	IDs    []string `arg:"" name:"id" help:"The transactions' ids."`
	Reason string   `env:"-" help:"Kept in the history."`
	change
}

func (d *txDismiss) Run(ctx context.Context) error {
	return d.each(ctx, d.IDs, func(gateway *client.Client, ctx context.Context, id string) (api.Transaction, error) {
		if err := gateway.DismissConflict(ctx, id, d.Reason); err != nil {
			return api.Transaction{}, err
		}
		return gateway.Transaction(ctx, id)
	})
}
