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

// decide applies a decision, whoever made it. The first commit or rollback is final.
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
	return tx.withState(api.Problemf(api.CodeAlreadyDecided, "transaction %q was decided by %s: already %s, %s",
		tx.id, actorNames[tx.decidedBy], strings.ReplaceAll(string(stateNames[tx.state]), "_", " "), consequence))
}

// withState adds the transaction's state to a problem, so that the caller need not ask for it.
func (tx *Tx) withState(problem *api.Problem) error {
	problem.State, problem.DecidedBy = stateNames[tx.state], actorNames[tx.decidedBy]
	return problem
}

// untrack takes an undecided transaction out of memory and off the schedule.
func (l *Ledger) untrack(b *writer.Batch, tx *Tx, parts []part) {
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
	l.untrack(b, tx, parts)
	l.recordDecision(b, tx, parts, tx.seq, v)
	l.leaveLines(b, tx, parts)
	return nil
}

// recordDecision stores a decision. A commit's messages enter their lines at the position given.
func (l *Ledger) recordDecision(b *writer.Batch, tx *Tx, parts []part, position uint64, v verdict) {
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

func (l *Ledger) appendToLog(b *writer.Batch, tx *Tx, index int, p part, now int64) {
	tx.places[index].Place = l.Queue.Append(b, p.topic, queue.Entry{
		Ref: tx.ref(index), Size: p.size, CommittedAt: tx.decidedAt, JoinedAt: now,
		Ordering: p.ordering, Key: strings.Clone(p.key), Tag: strings.Clone(p.tag), // or they would keep the whole manifest in memory
	})
}
