package broker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
)

// DeadLetters lists a group's dead letters with their messages.
func (b *Broker) DeadLetters(ctx context.Context, address queue.Address, page Page) (*Delivery, error) {
	from, invalid := page.number()
	return retryIfRemoved(func() (*Delivery, error) {
		letters, err := query(b, cmp.Or(address.Check(), invalid), func(batch *writer.Batch) ([]queue.DeadLetter, error) {
			return b.ledger.Queue.DeadLetters(batch, address, from, page.Limit+1)
		})
		if err != nil {
			return nil, err
		}
		delivery, err := b.loadMessages(ctx, loadRequest{count: min(len(letters), page.Limit), limit: answerBytes, message: func(i int) queue.Message {
			return queue.Message{Entry: &letters[i].Entry, Dead: &letters[i]}
		}})
		if err == nil && len(delivery.Messages) < len(letters) {
			delivery.Next = letters[len(delivery.Messages)].Offset
		}
		return delivery, err
	})
}

// DeleteDeadLetters removes the dead letter with the given message id, or with nil all of them.
func (b *Broker) DeleteDeadLetters(address queue.Address, id *string) error {
	if err := address.Check(); err != nil {
		return err
	}
	discard := queue.Redrive{Address: address, All: id == nil, Discard: true}
	if id != nil {
		message, err := txn.ParseMessageID("id", *id)
		discard.Places, err = query(b, err, func(batch *writer.Batch) ([]queue.Place, error) { return b.ledger.Locate(batch, message) })
		if err != nil {
			return err
		}
	}
	return b.steps(func(batch *writer.Batch) (bool, error) { return b.ledger.Queue.Redrive(batch, &discard) })
}

// Discard gives up the dead letters that a request selects, and counts them.
func (b *Broker) Discard(address queue.Address, sent api.Discard, dryRun bool) (api.Discarded, error) {
	discard := queue.Redrive{Address: address, All: sent.Ids == nil, Discard: true, DryRun: dryRun}
	err := address.Check()
	if err == nil && sent.DeadBefore != nil {
		discard.DeadBefore = new(time.Time)
		*discard.DeadBefore, err = api.ParseTime("deadBefore", *sent.DeadBefore)
	}
	if err == nil && !discard.All {
		discard.Places, err = b.locate(sent.Ids)
	}
	if err != nil {
		return api.Discarded{}, err
	}
	err = b.steps(func(batch *writer.Batch) (bool, error) {
		if discard.DeadBefore == nil {
			discard.DeadBefore = new(time.Unix(0, batch.Stamp())) // to the nanosecond, as the letters' own stamps are
		}
		return b.ledger.Queue.Redrive(batch, &discard)
	})
	if err != nil {
		return api.Discarded{}, err
	}
	return api.Discarded{Discarded: discard.Result.Redriven, Remaining: discard.Result.Remaining, DeadBefore: discard.DeadBefore.UTC()}, nil
}

// Redrive offers a group the dead letters with the given message ids again, or with nil all of them.
func (b *Broker) Redrive(ctx context.Context, address queue.Address, ids []string) (api.Redriven, error) {
	if err := address.Check(); err != nil {
		return api.Redriven{}, err
	}
	redrive := queue.Redrive{Address: address, All: ids == nil}
	if !redrive.All {
		var err error
		if redrive.Places, err = b.locate(ids); err != nil {
			return api.Redriven{}, err
		}
	}
	for {
		err := b.steps(func(batch *writer.Batch) (bool, error) { return b.ledger.Queue.Redrive(batch, &redrive) })
		if err != nil || len(redrive.Unjudged) == 0 {
			return redrive.Result, err
		}
		if err := b.judgeAgain(ctx, &redrive); err != nil {
			return redrive.Result, err
		}
	}
}

func (b *Broker) locate(ids []string) (places []queue.Place, err error) {
	if len(ids) == 0 || len(ids) > api.MaxPageItems {
		return nil, api.Invalidf("ids", "has %d ids: give from 1 to %d, or leave it out to take all", len(ids), api.MaxPageItems)
	}
	messages := make([]txn.MessageID, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		messages[i], err = txn.ParseMessageID(fmt.Sprintf("ids[%d]", i), ids[i])
	}
	return query(b, err, func(batch *writer.Batch) ([]queue.Place, error) { return b.ledger.Locate(batch, messages...) })
}
