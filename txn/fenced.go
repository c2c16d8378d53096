package txn

import (
	"cmp"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
)

// A fenced producer is asked by reading a table in its database. One statement answers many checks,
// and a table that gives no answer yet will give one later. So such a check is not counted, leaves
// no history, and never exhausts a half.

const (
	// fencedCalls takes the place of checkConcurrency.
	fencedCalls = 4000

	shortestFencedGap = 20 * time.Millisecond
	longestFencedGap  = 3 * time.Second
)

// SetFenced has a producer's checks go to its fence or, with false, to its URL. It is not stored.
func (l *Ledger) SetFenced(b *writer.Batch, name string, fenced bool) error {
	p, err := l.findProducer(name)
	if err == nil {
		p.fenced, p.recent = fenced, nil
		p.arm(b)
	}
	return err
}

// askLater follows a fence's check that decided nothing.
func (p *producer) askLater(b *writer.Batch, tx *Tx, check Check, outcome Outcome) {
	switch {
	case check.Moot():
	case outcome.Reason != "" && tx.state == pending: // the table can never tell
		p.ledger.recordOutcome(b, p, tx, check, Outcome{Called: true, Decision: api.DecisionUnknown, Reason: outcome.Reason})
		tx.askAgain = false
		p.park(b, tx, outcome.Reason)
		tx.save(b)
	case tx.askAgain || tx.state == parked:
		tx.askAgain = false
		p.schedule(b, tx, b.Now())
	default:
		age := time.Duration(b.Now() + b.Skew() - tx.createdAt)
		p.schedule(b, tx, b.Now()+int64(min(max(age/4, shortestFencedGap), longestFencedGap)))
	}
}

// confirm asks the fence about what an operator has just decided. A fenced producer
// never states an outcome, so nothing else would show that its database disagrees.
func (p *producer) confirm(b *writer.Batch, tx *Tx) {
	if p.fenced {
		p.call(b, tx)
	}
}

// Summaries finds those of the transactions that exist. If owner is set, they must be that producer's.
func (l *Ledger) Summaries(b *writer.Batch, ids []string, owner string) ([]api.Transaction, error) {
	found := []api.Transaction{}
	for _, id := range ids {
		tx, err := l.lookUp(b, id)
		if err != nil {
			return nil, err
		}
		if tx != nil && cmp.Or(owner, tx.producer) == tx.producer {
			found = append(found, tx.summary())
		}
	}
	return found, nil
}

// MarkRelayed has the history say that the fence published the half, from its row.
func (h *Half) MarkRelayed() { h.relayed = true }

// Relayed reports whether MarkRelayed was called.
func (h *Half) Relayed() bool { return h.relayed }

func (h *Half) publishVerdict() verdict {
	if h.relayed {
		return verdict{decision: api.DecisionCommit, by: byCheck, reason: "relayed from the fence table"}
	}
	return verdict{decision: api.DecisionCommit, by: byProducer}
}

// Ordered reports whether any of its messages has an ordering key.
func (h *Half) Ordered() bool {
	return slices.ContainsFunc(h.parts, func(p part) bool { return p.ordering != 0 })
}

// OrderedBy reports whether one of its messages has this topic and ordering key.
func (h *Half) OrderedBy(topic, key string) bool {
	return slices.ContainsFunc(h.parts, func(p part) bool { return p.topic == topic && p.ordering == queue.Hash(key) })
}
