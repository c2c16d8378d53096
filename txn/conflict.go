package txn

import (
	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/writer"
)

// Repair commits a rolled-back transaction that has a conflict or, with overturn,
// one that has none. It is safe to repeat.
func (l *Ledger) Repair(b *writer.Batch, id string, overturn bool, action Action) (api.Transaction, error) {
	tx, err := l.find(b, id, "")
	switch {
	case err != nil:
		return api.Transaction{}, err
	case tx.repaired:
		answer := tx.summary()
		answer.Unchanged = true
		return answer, nil
	case tx.state == rolledBack && (tx.conflict || overturn):
		parts, last := tx.parts(), uint64(l.nextSeq) // it takes the last place in its lines
		if err := l.order.fetch(b, parts, last); err != nil {
			return api.Transaction{}, err
		}
		tx.note(b, tx.decisionEvent())
		tx.conflict, tx.repaired = false, true
		l.indexes.conflicts.Remove(b, tx.seq)
		b.Delete(bitmap.SingleKey(rolledBackIndex, tx.seq))
		b.Delete(expiryKey(tx))
		l.recordDecision(b, tx, parts, last, verdict{decision: api.DecisionCommit, by: byOperator, reason: action.reason, operator: action.operator})
	default:
		return api.Transaction{}, tx.withState(api.Problemf(api.CodeNotRepairable, "transaction %q is %s: %s", id, stateNames[tx.state], repairAdvice[tx.state]))
	}
	return tx.summary(), nil
}

var repairAdvice = map[state]string{
	pending:    "send it a decision instead",
	parked:     "send it a decision instead",
	committed:  "its messages cannot be taken back; compensate for them if need be, then dismiss any conflict",
	rolledBack: `nothing disputes that; to commit it all the same, send {"overturn":true}, or give --overturn`,
}

// Dismiss clears a conflict, and lets the decision stand. It reports whether there was one.
func (l *Ledger) Dismiss(b *writer.Batch, id string, action Action) (dismissed bool, err error) {
	tx, err := l.find(b, id, "")
	if err != nil || !tx.conflict {
		return false, err
	}
	tx.conflict = false
	l.indexes.conflicts.Remove(b, tx.seq)
	tx.note(b, action.event(eventDismissed))
	tx.save(b)
	if !tx.stored() {
		l.awaitExpiry(b, tx)
	}
	return true, nil
}
