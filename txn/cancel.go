package txn

import (
	"cmp"
	"errors"
	"math"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/writer"
)

// Cancel withdraws a transaction's delayed messages that have not joined their
// logs. If it is not committed, they are withdrawn when it is, so a timer can be
// cancelled while its half waits for a check. If owner is set, a producer is
// asking, and only its own transactions are seen. It is safe to repeat.
func (l *Ledger) Cancel(b *writer.Batch, id, owner string, action Action) (api.Transaction, error) {
	tx, err := l.find(b, id, owner)
	repeated := err == nil && tx.cancelledAt != 0
	if err == nil && !repeated {
		e := action.event(eventCancel)
		if owner != "" {
			e.by = byProducer
		}
		err = l.cancel(b, tx, e)
	}
	if err != nil {
		return api.Transaction{}, err
	}
	answer, err := l.Outline(b, tx, owner)
	answer.Unchanged = repeated
	return answer, err
}

// cancellable reports that a message has a delay, and has never joined its log.
func (tx *Tx) cancellable(index int, p part) bool {
	return tx.delays(p) && (tx.state != committed || tx.places[index].Offset == 0)
}

func (l *Ledger) cancel(b *writer.Batch, tx *Tx, e event) error {
	parts, found := tx.parts(), false
	for i, p := range parts {
		found = found || tx.cancellable(i, p)
	}
	if !found {
		problem := api.Problemf(api.CodeNotCancellable, "transaction %q has no message that is still delayed: %s", tx.id, cancelAdvice[tx.state])
		problem.State, problem.DecidedBy = stateNames[tx.state], actorNames[tx.decidedBy]
		return problem
	}
	withdrawn, err := l.withdrawAll(b, tx, tx.cancellable)
	if err != nil {
		return err
	}
	if tx.ending == unended {
		tx.ending = &ending{}
	}
	if tx.state != committed || withdrawn { // or they have gone with their topic, and it is due to expire
		tx.cancelledAt = b.Stamp()
		tx.note(b, e)
		l.saveAfterDiscard(b, tx)
	}
	return nil
}

var cancelAdvice = map[state]string{
	pending:    "roll it back instead",
	parked:     "roll it back instead",
	committed:  "those that have joined their logs, or never had a delay, cannot be taken back",
	rolledBack: "it is rolled back, so nothing will be delivered",
}

// withdrawAll withdraws those of the chosen messages that still wait. The caller saves the transaction.
func (l *Ledger) withdrawAll(b *writer.Batch, tx *Tx, chosen func(index int, p part) bool) (withdrawn bool, err error) {
	parts := tx.parts()
	for i, at := range tx.places {
		if at.held() && err == nil {
			err = l.order.fetchAhead(b, slot{parts[i].line, at.heldAt})
		}
	}
	for i, at := range tx.places {
		if err == nil && (at.held() || at.delayed()) && chosen(i, parts[i]) {
			l.withdraw(b, tx, i, parts[i])
			withdrawn = true
		}
	}
	return withdrawn, err
}

// withdraw frees the body of a message that waits, and its place in the schedule or in a line.
func (l *Ledger) withdraw(b *writer.Batch, tx *Tx, index int, p part) {
	was := tx.places[index]
	tx.places[index] = place{Place: was.Place}
	l.discard(b, tx, index)
	if was.appointment != (appointment{}) {
		b.Delete(was.key())
		l.waiting.delayed.remove(b, tx)
	}
	if was.held() {
		if ahead, found := l.order.ahead(slot{p.line, was.heldAt}); found {
			c := l.order.chains.of(ahead)
			c.count = max(0, c.count-1)
			l.order.chains.set(b, ahead, c)
		}
		l.waiting.held.remove(b, tx)
	}
}

// TopicDeletion is the deletion of a topic, in progress.
type TopicDeletion struct {
	Topic string

	deleted bool
	sets    []*waitingSet // those still to search
	next    uint64        // the newest transaction still to look at in the first of them
}

// DeleteTopic deletes a topic, and then withdraws the messages that waited to join
// it. It must be called again until it is done. Any that a crash leaves behind are
// dropped when their turn comes.
func (l *Ledger) DeleteTopic(b *writer.Batch, d *TopicDeletion) (done bool, err error) {
	if !d.deleted {
		if d.deleted, err = l.Queue.DeleteTopic(b, d.Topic); !d.deleted || err != nil {
			return d.deleted, err
		}
		d.sets = []*waitingSet{&l.waiting.delayed, &l.waiting.held}
	}
	for ; len(d.sets) > 0; d.sets, d.next = d.sets[1:], 0 {
		if d.sets[0].size == 0 {
			continue
		}
		indexes := []bitmap.Descending{bitmap.NewCursor(b, d.sets[0].index, true), bitmap.NewCursor(b, topicIndex(d.Topic), false)}
		seqs, err := bitmap.Intersect(indexes, nil, cmp.Or(d.next, math.MaxInt64), step)
		if err != nil {
			return true, err
		}
		for _, seq := range seqs {
			b.Want(txKey(seq))
		}
		b.Fetch()
		for _, seq := range seqs {
			if d.next = seq; b.Full() {
				return false, nil
			}
			// Damage is reported at the message's turn, and must not fail the deletion.
			if err := l.withdrawFrom(b, seq, d.Topic); err != nil && !errors.Is(err, store.ErrCorrupt) {
				return true, err
			}
		}
		if len(seqs) == step {
			return false, nil
		}
	}
	return true, nil
}

func (l *Ledger) withdrawFrom(b *writer.Batch, seq uint64, deleted string) error {
	tx, err := readTx(b, seq)
	if err != nil {
		return err
	}
	withdrawn, err := l.withdrawAll(b, tx, func(i int, p part) bool {
		at := tx.places[i].Place // a migrated delayed message has none
		return l.Queue.Deleted(at) || at.Topic == 0 && p.topic == deleted
	})
	if withdrawn {
		l.saveAfterDiscard(b, tx)
	}
	return err
}
