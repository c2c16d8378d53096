package txn

import (
	"github.com/halfway/halfway/api"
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
		return tx.withState(api.Problemf(api.CodeNotCancellable, "transaction %q has no message that is still delayed: %s", tx.id, cancelAdvice[tx.state]))
	}
	withdrawn, err := l.withdrawAll(b, tx, tx.cancellable)
	if err != nil {
		return err
	}
	if tx.ending == unended {
		tx.ending = &ending{}
	}
	// If a committed one had nothing left to withdraw, its messages went with their topic.
	// It is then in the index of expiries already, under a key that a new cancelledAt would change.
	if tx.state != committed || withdrawn {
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
	if was.scheduleEntry != (scheduleEntry{}) {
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
