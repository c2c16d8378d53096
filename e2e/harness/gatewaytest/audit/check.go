package audit

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/halfway/halfway/api"
)

// Check holds the gateways to the whole record, while the load is stopped. It
// acknowledges what the group still owes. Its error wraps ErrBroken if a promise
// was broken, and otherwise the *api.Problem that kept it from finding out.
func (a *Audit) Check(ctx context.Context) error {
	err := a.check(ctx)
	if broken := a.record.verdict(); broken != nil {
		return broken
	}
	return err
}

func (a *Audit) check(ctx context.Context) error {
	// States are read before logs, so that a commit that lands late is in the logs.
	states, places := map[string]api.State{}, map[messageRef]int64{}
	for _, topic := range a.topics {
		if err := each(ctx, a, "/tx?limit=1000&topic="+topic, func(tx api.Transaction) { states[tx.TxID] = tx.State }); err != nil {
			return err
		}
	}
	for _, topic := range a.topics {
		length, err := a.checkLog(ctx, topic, places)
		if err == nil {
			err = a.checkGroup(ctx, topic, length)
		}
		if err != nil {
			return err
		}
	}
	for _, tx := range a.record.transactions {
		if err := a.checkTransaction(ctx, tx, states[tx.id], places); err != nil {
			return err
		}
	}
	return nil
}

// checkLog reads a whole log, and adds its messages to places.
func (a *Audit) checkLog(ctx context.Context, topic string, places map[messageRef]int64) (length int64, err error) {
	r := &a.record
	err = each(ctx, a, "/topics/"+topic+"/messages?limit=1000", func(delivery api.Delivery) {
		if delivery.Offset != length+1 {
			r.breach("in the log of %s, offset %d follows %d", topic, delivery.Offset, length)
		}
		length = delivery.Offset
		ref := r.see(topic, delivery).messageRef
		if earlier := places[ref]; earlier != 0 {
			r.breach("message %s is in the log twice, at offsets %d and %d", delivery.ID, earlier, delivery.Offset)
		}
		places[ref] = delivery.Offset
	})
	if err != nil {
		return 0, err
	}
	for offset := range r.logs[topic].sightings {
		if offset > length {
			r.breach("offset %d of %s was seen, and the log now ends at %d", offset, topic, length)
		}
	}
	return length, nil
}

// checkGroup takes all that the group owes. By then it must have been offered the whole log.
func (a *Audit) checkGroup(ctx context.Context, topic string, length int64) error {
	r := &a.record
	for earlierAcks := r.counts.Acks; ; {
		var group api.Group
		if err := a.insist(ctx, http.MethodGet, groupPath(topic), nil, &group); err != nil {
			return err
		}
		if group.Lag == 0 {
			break
		}
		var pulled api.Pulled
		if err := a.insist(ctx, http.MethodPost, groupPath(topic)+"/pull", api.Pull{Max: new(1000), Wait: new("100ms")}, &pulled); err != nil {
			return err
		}
		var ack api.Receipts
		var acked []*sighting
		for _, delivery := range pulled.Messages {
			ack.Receipts, acked = append(ack.Receipts, delivery.Receipt), append(acked, r.offer(topic, delivery, earlierAcks))
		}
		if len(acked) > 0 {
			if err := a.insist(ctx, http.MethodPost, groupPath(topic)+"/ack", ack, nil); err != nil {
				return err
			}
			r.update(func() { r.confirm(acked) })
		}
	}
	for offset, seen := range r.logs[topic].sightings {
		if !seen.offered && offset <= length {
			r.breach("the group owes nothing, and was never offered offset %d of %s", offset, topic)
		}
	}
	return nil
}

func (a *Audit) checkTransaction(ctx context.Context, tx *transaction, state api.State, places map[messageRef]int64) error {
	r, logged := &a.record, 0
	for index := range tx.messages {
		if places[messageRef{tx.serial, index}] != 0 {
			logged++
		}
	}
	if logged < len(tx.messages) && (logged > 0 || state == api.StateCommitted) {
		r.breach("%s is committed, with %d of its %d messages in the log", tx, logged, len(tx.messages))
	}
	if state == api.StateCommitted || state == api.StateRolledBack {
		r.checkState(tx, state)
		return nil
	}
	if !tx.accepted && logged == 0 {
		return nil // nothing was promised
	}
	var stored api.Transaction
	err := a.insist(ctx, http.MethodGet, "/tx/"+tx.id, nil, &stored)
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code == api.CodeTxNotFound {
		r.breach("%s was acknowledged, and is gone", tx)
		return nil
	} else if err != nil {
		return err
	}
	if r.checkState(tx, stored.State); logged > 0 && stored.State != api.StateCommitted {
		r.breach("%s is in the log, and is %s", tx, stored.State)
	}
	if tx.accepted && state == "" {
		r.breach("%s exists, and a search by its topic misses it", tx)
	}
	for index := range tx.messages {
		if index >= len(stored.Messages) || !bytes.Equal(stored.Messages[index].Body, tx.body(index)) {
			r.breach("%s has lost its message %d", tx, index)
		}
	}
	return nil
}

// checkState allows a decision that was sent, and demands one that was acknowledged.
func (r *record) checkState(tx *transaction, state api.State) {
	open := state == api.StatePending || state == api.StateParked
	if state != tx.intendedState() && (tx.decided || !open) {
		r.breach("%s is %s, though the decision sent was %q (acknowledged: %t)", tx, state, tx.intent, tx.decided)
	}
}
