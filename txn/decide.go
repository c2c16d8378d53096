package txn

import (
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/writer"
)

type verdict struct {
	decision api.Decision
	by       actor
	reason   string
	operator string // the name of an operator's token
}

// Resolution is a valid decision on one transaction.
type Resolution struct {
	ID string
	// Owner, if set, is the only producer whose transaction it may decide.
	Owner string
	verdict
}

// ParseResolution validates what a user sent.
func ParseResolution(sent *api.Resolve) (*Resolution, error) {
	if err := api.CheckTxID("txId", sent.TxID); err != nil {
		return nil, err
	}
	decision, err := api.ParseDecision(string(sent.Decision))
	if err != nil {
		return nil, err
	}
	resolution := &Resolution{ID: sent.TxID, verdict: verdict{decision: decision, by: byProducer, reason: api.Shorten(sent.Reason, api.MaxReasonBytes)}}
	if sent.Operator {
		resolution.by = byOperator
	}
	return resolution, nil
}

// NameOperator gives the history the name of the token that sent it, if it is an operator's decision.
func (r *Resolution) NameOperator(name string) {
	if r.by == byOperator {
		r.operator = name
	}
}

// Resolve applies a commit, a rollback or an unknown.
func (l *Ledger) Resolve(b *writer.Batch, resolution *Resolution) (api.Transaction, error) {
	tx, err := l.find(b, resolution.ID, resolution.Owner)
	if err != nil {
		return api.Transaction{}, err
	}
	unchanged := resolution.by == byOperator && !tx.state.open()
	err = l.decide(b, tx, resolution.verdict)
	answer := l.answer(tx)
	answer.Unchanged = unchanged
	return answer, err
}

// decide is the one place where a decision meets a transaction. The first is final.
func (l *Ledger) decide(b *writer.Batch, tx *Tx, v verdict) error {
	switch {
	case v.decision == api.DecisionUnknown:
		if tx.state.open() {
			tx.note(b, event{kind: eventUnknown, decision: v.decision, by: v.by, reason: v.reason, operator: v.operator})
			tx.save(b)
		}
	case tx.state.open():
		err := l.conclude(b, tx, v)
		if err == nil && v.by == byOperator {
			l.producers[tx.producer].confirm(b, tx)
		}
		return err
	case v.decision == tx.state.decision():
	case v.by == byOperator:
		// A conflict means that the producer's database may disagree. An operator who
		// acted on an outdated view says nothing about the database.
		return tx.alreadyDecided("left alone")
	default:
		if !tx.conflict {
			tx.conflict = true
			l.indexes.conflicts.Add(b, tx.seq)
			tx.note(b, event{kind: eventConflict, decision: v.decision, by: v.by, reason: v.reason})
			tx.save(b)
			l.config.Log.Warn("opposite decisions: the producer's database and the gateway may disagree",
				"txId", tx.id, "producer", tx.producer, "state", stateNames[tx.state])
		}
		return tx.alreadyDecided("so the " + string(v.decision) + " was refused and marked as a conflict, for an operator to repair or dismiss")
	}
	return nil
}

func (tx *Tx) alreadyDecided(consequence string) error {
	problem := api.Problemf(api.CodeAlreadyDecided, "transaction %q was decided by %s: already %s, %s",
		tx.id, actorNames[tx.decidedBy], strings.ReplaceAll(string(stateNames[tx.state]), "_", " "), consequence)
	problem.State, problem.DecidedBy = stateNames[tx.state], actorNames[tx.decidedBy]
	return problem
}

// close takes an undecided transaction out of memory and off the schedule.
func (l *Ledger) close(b *writer.Batch, tx *Tx, parts []part) {
	tx.ending = &ending{cancelledAt: tx.cancelledAt}
	p := l.producers[tx.producer]
	p.heapOf(tx).Remove(tx)
	p.counts[tx.state]--
	p.bytes -= sizeOf(parts)
	for i := range parts {
		l.Queue.Unreserve(parts[i].topic)
	}
	if moot := p.calls[tx]; moot != nil {
		moot.Store(true)
	}
	delete(l.undecided, tx.id)
	l.indexes.open.Remove(b, tx.seq)
	l.indexes.overdue.Remove(b, tx.seq)
	l.indexes.parked.Remove(b, tx.seq)
}

// conclude decides an undecided transaction. If it fails, nothing has changed.
func (l *Ledger) conclude(b *writer.Batch, tx *Tx, v verdict) error {
	parts := tx.parts()
	if err := l.order.fetch(b, parts, tx.seq); err != nil {
		return err
	}
	l.close(b, tx, parts)
	l.end(b, tx, parts, tx.seq, v)
	l.leaveLines(b, tx, parts)
	return nil
}

// end records a decision. A commit's messages enter their lines at the position given.
func (l *Ledger) end(b *writer.Batch, tx *Tx, parts []part, position uint64, v verdict) {
	tx.decidedAt, tx.decidedBy, tx.reason = b.Stamp(), v.by, v.reason
	if v.decision == api.DecisionCommit {
		tx.state = committed
		l.Commits++
		tx.places = make([]place, len(parts))
		for i, p := range parts {
			switch {
			case !tx.delays(p):
				l.enter(b, tx, i, p, position, tx.decidedAt)
			case tx.cancelledAt != 0:
				l.discard(b, tx, i)
			default:
				tx.places[i].Place = l.Queue.Expect(b, p.topic)
				l.delay(b, tx, i, after(b, p.wait(b)))
			}
		}
	} else {
		tx.state = rolledBack
		l.Rollbacks++
		b.Put(bitmap.SingleKey(rolledBackIndex, tx.seq), bitmap.Single)
	}
	if !tx.stored() {
		l.awaitExpiry(b, tx)
	}
	tx.noteOperator(b, v.operator)
	tx.save(b)
}

func (l *Ledger) append(b *writer.Batch, tx *Tx, index int, p part, now int64) {
	tx.places[index].Place = l.Queue.Append(b, p.topic, queue.Entry{
		Ref: tx.ref(index), Size: p.size, CommittedAt: tx.decidedAt, JoinedAt: now,
		Ordering: p.ordering, Key: strings.Clone(p.key), Tag: strings.Clone(p.tag), // or they would keep the whole manifest in memory
	})
}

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
		l.end(b, tx, parts, last, verdict{decision: api.DecisionCommit, by: byOperator, reason: action.reason, operator: action.operator})
	default:
		problem := api.Problemf(api.CodeNotRepairable, "transaction %q is %s: %s", id, stateNames[tx.state], repairAdvice[tx.state])
		problem.State, problem.DecidedBy = stateNames[tx.state], actorNames[tx.decidedBy]
		return api.Transaction{}, problem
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
