package broker

import (
	"context"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

// FullTransaction is a transaction with its messages' content. Release it once it has been sent.
type FullTransaction struct {
	api.Transaction
	reservation
}

// Transaction describes a transaction in full. If owner is set, only that
// producer's transactions are seen.
func (b *Broker) Transaction(ctx context.Context, id, owner string) (*FullTransaction, error) {
	return retryIfRemoved(func() (*FullTransaction, error) {
		described, err := query(b, api.CheckTxID("txId", id), func(batch *writer.Batch) (txn.Described, error) {
			return b.ledger.Describe(batch, id, owner)
		})
		if err != nil {
			return nil, err
		}
		reserved, err := b.reserve(ctx, capacity.CallerOf(ctx), described.Bytes)
		if err == nil {
			err = b.addContent(described)
		}
		if err != nil {
			reserved.Release()
			return nil, err
		}
		return &FullTransaction{described.Transaction, reserved}, nil
	})
}

func (b *Broker) addContent(described txn.Described) error {
	stored, err := b.bodies(described.Refs)
	for i := 0; i < len(stored) && err == nil; i++ {
		switch message := &described.Messages[i]; {
		case message.Removed && (!described.Conflict || stored[i] == nil): // the cache may still have it
		case stored[i] == nil:
			err = missingBody(described.Refs[i])
		default:
			err = json.Unmarshal(stored[i], message)
		}
	}
	return err
}

func missingBody(message queue.Ref) error {
	return record.Damaged("a message's body (key %q) is missing", txn.BodyKey(message))
}

// storiesOnPage is how many results of a search by key come with their history and standings.
const storiesOnPage = 20

// Search lists the transactions that match, newest first.
func (b *Broker) Search(filter txn.Filter, page Page) (list api.TransactionList, err error) {
	before, err := page.number()
	if err != nil {
		return list, err
	}
	if filter.Key != "" {
		if err := b.do(func(*writer.Batch) error { b.ledger.Prepare(&filter); return nil }); err != nil {
			return list, err
		}
	}
	snapshot, err := b.store.Snapshot()
	if err != nil {
		return list, err
	}
	found, resume, err := txn.Search(snapshot, filter, uint64(before), page.Limit, time.Now().UnixNano())
	snapshot.Close()
	if resume != 0 {
		list.NextCursor = strconv.FormatUint(resume, 10)
	}
	list.Items, err = query(b, err, func(batch *writer.Batch) (_ []api.Transaction, err error) {
		outlines := make([]api.Transaction, len(found))
		for i, tx := range found {
			if filter.Key == "" || i >= storiesOnPage {
				outlines[i], err = b.ledger.Outline(batch, tx, filter.Owner)
			} else {
				outlines[i], err = b.ledger.Story(batch, tx, filter.Owner)
			}
			if err != nil {
				return nil, err
			}
		}
		return outlines, nil
	})
	return list, err
}

// Recheck asks the producer about a transaction now.
func (b *Broker) Recheck(id, owner string) (api.Transaction, error) {
	return query(b, api.CheckTxID("txId", id), func(batch *writer.Batch) (api.Transaction, error) {
		return b.ledger.Recheck(batch, id, owner)
	})
}

// Cancel withdraws a transaction's messages that are still delayed.
func (b *Broker) Cancel(id, owner string, action txn.Action) (api.Transaction, error) {
	return query(b, api.CheckTxID("txId", id), func(batch *writer.Batch) (api.Transaction, error) {
		return b.ledger.Cancel(batch, id, owner, action)
	})
}

// Repair commits a rolled-back transaction that has a conflict or, with overturn, any.
func (b *Broker) Repair(id string, overturn bool, action txn.Action) (api.Transaction, error) {
	return query(b, api.CheckTxID("txId", id), func(batch *writer.Batch) (api.Transaction, error) {
		return b.ledger.Repair(batch, id, overturn, action)
	})
}

// DismissConflict lets a disputed decision stand, and reports whether it was disputed.
func (b *Broker) DismissConflict(id string, action txn.Action) (dismissed bool, err error) {
	return query(b, api.CheckTxID("txId", id), func(batch *writer.Batch) (bool, error) { return b.ledger.Dismiss(batch, id, action) })
}
