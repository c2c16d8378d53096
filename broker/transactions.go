package broker

import (
	"context"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/record"
	"github.com/halfway/halfway/internal/writer"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/txn"
)

// Transaction describes a transaction in full, as JSON. If owner is set, only
// that producer's transactions are seen.
func (b *Broker) Transaction(ctx context.Context, id, owner string) (*Parcel, error) {
	return retryIfRemoved(func() (*Parcel, error) {
		described, err := query(b, api.CheckName("txId", id), func(batch *writer.Batch) (txn.Described, error) {
			return b.ledger.Describe(batch, id, owner)
		})
		if err != nil {
			return nil, err
		}
		parcel, err := b.newParcel(ctx, described.Bytes)
		if err != nil {
			return nil, err
		}
		if err = b.addContent(&described); err == nil {
			parcel.JSON, err = json.Marshal(described.Transaction, json.Deterministic(true), preserveStrings)
		}
		return parcel.unless(err)
	})
}

func (b *Broker) addContent(described *txn.Described) error {
	bodies, err := b.bodies(described.Refs)
	for i := 0; i < len(bodies) && err == nil; i++ {
		if message := &described.Messages[i]; bodies[i] != nil {
			err = json.Unmarshal(bodies[i], message)
		} else if !message.Removed {
			err = missingBody(described.Refs[i])
		}
	}
	return err
}

func missingBody(message queue.Ref) error {
	return record.Damaged("a message's body (key %q) is missing", txn.BodyKey(message))
}

// Search lists the transactions that match, newest first.
func (b *Broker) Search(filter txn.Filter, page Page) (list api.TransactionList, err error) {
	before, err := page.number()
	if err != nil {
		return list, err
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
	list.Items, err = query(b, err, func(batch *writer.Batch) ([]api.Transaction, error) {
		outlines := make([]api.Transaction, len(found))
		for i, tx := range found {
			outlines[i] = b.ledger.Outline(batch, tx)
		}
		return outlines, nil
	})
	return list, err
}

// Recheck asks the producer about a transaction now.
func (b *Broker) Recheck(id, owner string) (api.Transaction, error) {
	return query(b, api.CheckName("txId", id), func(batch *writer.Batch) (api.Transaction, error) {
		return b.ledger.Recheck(batch, id, owner)
	})
}

// Repair commits a rolled-back transaction that has a conflict.
func (b *Broker) Repair(id string) (api.Transaction, error) {
	return query(b, api.CheckName("txId", id), func(batch *writer.Batch) (api.Transaction, error) {
		return b.ledger.Repair(batch, id)
	})
}

// DismissConflict lets a disputed decision stand.
func (b *Broker) DismissConflict(id string) error {
	return b.change(api.CheckName("txId", id), func(batch *writer.Batch) error { return b.ledger.Dismiss(batch, id) })
}
