package broker_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/txn"
)

const (
	checkedProducer  = "checked" // parks what it cannot decide
	strictProducer   = "strict"  // rolls it back
	checkMax         = 2
	checkConcurrency = 3
)

var topicNames = []string{"orders", "refunds"}

var actions = []struct {
	weight int
	do     func(*world)
}{
	{26, (*world).sync},
	{10, (*world).flush},
	{8, func(w *world) {
		w.sleep(pick(w, time.Millisecond, 700*time.Millisecond, 2*time.Second, 7*time.Second), false)
	}},
	{8, func(w *world) { w.sleep(5*time.Second, true) }},
	{3, (*world).crash},
	{1, (*world).restart},
	{2, func(w *world) { w.audit(w.sent[max(0, len(w.sent)-10):]) }},

	{20, (*world).newHalf},
	{3, onTx((*world).sendHalf)},
	{1, onTx((*world).reuseID)},
	{16, onTx((*world).resolve)},
	{3, onTx((*world).resolveAsOperator)},
	{2, onTx((*world).repair)},
	{2, (*world).repairAConflict},
	{1, onTx((*world).dismiss)},
	{1, onTx((*world).recheck)},
	{3, onTx((*world).cancel)},
	{10, (*world).answerAnyCheck},

	{6, onGroup((*world).subscribe)},
	{4, onGroup((*world).pull)},
	{4, (*world).dropMember},
	{24, (*world).settleAny},
	{5, func(w *world) { w.putGroup(w.anyAddress(), w.oneIn(6)) }},
	{2, onGroup((*world).seek)},
	{2, onGroup((*world).redriveAll)},
	{2, onGroup((*world).treatDeadLetter)},
	{1, onGroup((*world).deleteSomething)},
	{1, func(w *world) {
		w.putTopic(pick(w, topicNames...), pick(w, 0, time.Second, 30*time.Second), pick[int64](w, 0, 0, 300))
	}},
	{2, (*world).openTail},
	{5, func(w *world) {
		if len(w.tails) > 0 {
			w.readTail(pick(w, w.tails...), pick(w, 1, 100))
		}
	}},
}

func (w *world) step() {
	total := 0
	for _, action := range actions {
		total += action.weight
	}
	roll := w.random.IntN(total)
	for _, action := range actions {
		if roll -= action.weight; roll < 0 {
			action.do(w)
			return
		}
	}
}

func onTx(do func(*world, *tx)) func(*world) {
	return func(w *world) {
		if len(w.sent) > 0 {
			if t := recent(w, w.sent); !t.retired && !w.expired(t) {
				do(w, t)
			}
		}
	}
}

func (w *world) registerProducers(names ...string) {
	for _, name := range names {
		settings := api.ProducerSettings{
			CheckURL: checkURL, CheckAfter: new("1s"), CheckInterval: new("3s"),
			CheckMax: new(checkMax), CheckConcurrency: new(checkConcurrency),
		}
		if name == strictProducer {
			settings.OnExhausted = api.OnExhaustedRollback
		}
		w.launch(&request{
			name:  "register " + name,
			send:  func() error { return errorOf(w.broker.PutProducer(name, settings)) },
			apply: func() string { return "" },
		})
		w.flush()
	}
}

func (w *world) newHalf() {
	t := &tx{id: fmt.Sprint("tx", len(w.sent)), producer: pick(w, api.DefaultProducer, checkedProducer, checkedProducer, strictProducer)}
	for i := range pick(w, 1, 1, 2, 5) {
		m := &message{id: fmt.Sprint(t.id, ":", i), tx: t, delay: pick(w, 0, 0, 0, 0, 0, time.Second, 9*time.Second)}
		m.Message = api.Message{
			Topic: pick(w, topicNames[0], topicNames[0], topicNames[1]), Key: pick(w, "", "k1", "k2"),
			OrderingKey: pick(w, "", "", "a", "a", "b"), Tag: pick(w, "", "red", "blue"),
			Body: fmt.Appendf(nil, `{"of": %q, "n": %s}`, m.id, pick(w, bodyValues...)),
		}
		if m.delay != 0 {
			m.Delay = new(m.delay.String())
		} else if w.oneIn(10) {
			m.DeliverAt = new(time.Now().Add(pick(w, -time.Hour, 1500*time.Millisecond, 8*time.Second)).Format(time.RFC3339Nano))
		}
		t.messages = append(t.messages, m)
	}
	w.txs[t.id], w.sent = t, append(w.sent, t)
	w.sendHalf(t)
}

func (t *tx) half() *api.Half {
	half := &api.Half{TxID: &t.id, Producer: &t.producer}
	for _, m := range t.messages {
		half.Messages = append(half.Messages, m.Message)
	}
	return half
}

// submit launches one operation, and expects its answer to show the transaction as the model has it.
func (w *world) submit(name string, t *tx, operation broker.Operation, apply func() string) {
	var answer api.Transaction
	w.launch(&request{
		name: name + " " + t.id, apply: apply,
		send: func() (err error) {
			answer, err = submitOne(w.broker, operation)
			return err
		},
		verify: func() { w.expectState(t, answer) },
	})
}

func (w *world) expectState(t *tx, got api.Transaction) {
	state := map[api.State]txState{
		api.StatePending: undecided, api.StateParked: undecided, api.StateCommitted: committed, api.StateRolledBack: rolledBack,
	}[got.State]
	w.expect(state == t.state && got.Conflict == t.conflict,
		"%s is %s with conflict %v, and should be in state %d with conflict %v", t.id, got.State, got.Conflict, t.state, t.conflict)
}

func (w *world) sendHalf(t *tx) {
	name := pick(w, "half", "half", "publish")
	w.submit(name, t, broker.HalfOperation(t.half(), name == "publish"), func() string {
		if t.state == absent {
			w.accept(t)
		}
		if name == "publish" {
			return w.decide(t, api.DecisionCommit)
		}
		return ""
	})
}

func (w *world) reuseID(t *tx) {
	if t.state != absent {
		other := t.half()
		other.Messages[0].Key = "another" // another body alone would take the broker two turns to judge
		w.submit("reuse", t, broker.HalfOperation(other, w.oneIn(2)), func() string { return api.CodeTxIDTaken })
	}
}

func (w *world) resolve(t *tx) {
	decision := pick(w, api.DecisionCommit, api.DecisionCommit, api.DecisionCommit, api.DecisionRollback, api.DecisionUnknown)
	w.submit(string(decision), t, resolve(t.id, decision), func() string { return w.decide(t, decision) })
}

// resolveAsOperator decides an open transaction. Against a decided one it is refused, and makes no conflict.
func (w *world) resolveAsOperator(t *tx) {
	decision := pick(w, api.DecisionCommit, api.DecisionRollback)
	operation := broker.BatchOperation(&api.Operation{Resolve: &api.Resolve{TxID: t.id, Decision: decision, Operator: true}})
	w.submit("operator's "+string(decision), t, operation, func() string {
		if t.state >= committed && (t.state == committed) != (decision == api.DecisionCommit) {
			w.seen["operator too late"]++
			return api.CodeAlreadyDecided
		}
		return w.decide(t, decision)
	})
}

func (w *world) repairAConflict() {
	if i := slices.IndexFunc(w.sent, func(t *tx) bool { return t.state == rolledBack && t.conflict && !t.retired }); i >= 0 {
		w.repair(w.sent[i])
	}
}

func (w *world) repair(t *tx) {
	overturn := w.oneIn(2)
	w.launch(&request{
		name: fmt.Sprint("repair ", t.id, ", overturn ", overturn),
		send: func() error { return errorOf(w.broker.Repair(t.id, overturn, txn.Action{})) },
		apply: func() string {
			switch {
			case t.state == absent:
				return api.CodeTxNotFound
			case t.state == rolledBack && (t.conflict || overturn):
				w.seen[map[bool]string{true: "repair", false: "overturn"}[t.conflict]]++
				t.conflict, t.repaired = false, true
				w.conclude(t, committed)
			case !t.repaired:
				return api.CodeNotRepairable
			}
			return ""
		},
	})
}

func (w *world) cancel(t *tx) {
	w.launch(&request{
		name: "cancel " + t.id,
		send: func() error { return errorOf(w.broker.Cancel(t.id, "", txn.Action{})) },
		apply: func() string {
			waits := func(m *message) bool { return m.tx == t && m.delayed() && m.offset == 0 }
			switch {
			case t.state == absent:
				return api.CodeTxNotFound
			case !slices.ContainsFunc(t.messages, waits):
				return api.CodeNotCancellable
			case t.cancelledAt.IsZero() && (w.withdraw("cancelled", waits) || t.state != committed):
				w.seen[map[bool]string{true: "cancel", false: "cancel before the commit"}[t.state == committed]]++
				t.cancelledAt = time.Now()
				for _, m := range t.messages {
					m.withdrawn = waits(m)
				}
			}
			return ""
		},
	})
}

func (w *world) dismiss(t *tx) {
	t.retired = t.state >= committed && time.Since(t.decidedAt) >= w.retention
	w.launch(&request{
		name: "dismiss " + t.id,
		send: func() error {
			_, err := w.broker.DismissConflict(t.id, txn.Action{})
			return err
		},
		apply: func() string {
			t.conflict = false
			return map[txState]string{absent: api.CodeTxNotFound}[t.state]
		},
	})
}

func (w *world) recheck(t *tx) {
	switch {
	case t.producer == strictProducer: // a recheck would put off its exhaustion
	case w.oneIn(2):
		w.launch(&request{
			name:  "recheck all of " + t.producer,
			send:  func() error { return errorOf(w.broker.RecheckProducer(t.producer)) },
			apply: func() string { return "" },
		})
	default:
		w.launch(&request{
			name: "recheck " + t.id,
			send: func() error { return errorOf(w.broker.Recheck(t.id, "")) },
			apply: func() string {
				return []string{api.CodeTxNotFound, "", api.CodeAlreadyDecided, api.CodeAlreadyDecided}[t.state]
			},
		})
	}
}

// call is a check that waits for the producer's answer, for as long as the simulation likes.
type call struct {
	tx    *tx
	reply chan txn.Outcome
}

func (w *world) caller(events chan func()) func(context.Context, txn.Check, [][]byte) txn.Outcome {
	return func(ctx context.Context, check txn.Check, messages [][]byte) txn.Outcome {
		reply := make(chan txn.Outcome, 1)
		events <- func() { w.judgeCheck(&call{w.txs[check.TxID], reply}, messages) }
		select {
		case outcome := <-reply:
			return outcome
		case <-ctx.Done():
			return txn.Outcome{}
		}
	}
}

func (w *world) judgeCheck(c *call, messages [][]byte) {
	w.seen["check"]++
	w.log("  check of %s", c.tx.id)
	w.expect(c.tx.state == undecided, "%s is checked, and is not an undecided half", c.tx.id)
	w.expect(len(messages) == len(c.tx.messages), "the check of %s has %d messages", c.tx.id, len(messages))
	others := 0
	for _, other := range w.calls {
		w.expect(other.tx != c.tx, "%s has two checks at once", c.tx.id)
		if other.tx.producer == c.tx.producer {
			others++
		}
	}
	w.expect(others < checkConcurrency, "producer %s has too many checks at once", c.tx.producer)
	w.calls = append(w.calls, c)
	slices.SortFunc(w.calls, func(a, b *call) int { return slices.Index(w.sent, a.tx) - slices.Index(w.sent, b.tx) })
}

func (w *world) answerAnyCheck() {
	if len(w.calls) > 0 {
		w.answer(pick(w, w.calls...), pick(w, api.DecisionCommit, api.DecisionRollback, api.DecisionUnknown, "", ""))
	}
}

// answer ends a check. An empty decision is a call that failed.
func (w *world) answer(c *call, decision api.Decision) {
	t := c.tx
	if t.retired || w.expired(t) {
		decision = ""
	}
	w.calls = slices.DeleteFunc(w.calls, func(other *call) bool { return other == c })
	c.reply <- txn.Outcome{Called: true, Decision: decision}
	w.launch(&request{name: fmt.Sprintf("answer %q for %s", decision, t.id), apply: func() string {
		if t.checks++; t.state != undecided {
			w.seen["late answer"]++
		}
		if decision != "" {
			w.decide(t, decision)
		}
		if t.state == undecided && t.producer == strictProducer && t.checks >= checkMax {
			w.seen["exhaustion"]++
			w.conclude(t, rolledBack)
		}
		return ""
	}})
}

// audit compares what the broker says of some transactions, and of every group, with the model.
func (w *world) audit(txs []*tx) {
	w.flush()
	for _, t := range txs {
		got, err := describe(w.broker, t.id)
		if codeOf(err) == api.CodeTxNotFound && t.state != absent {
			w.seen["expired transaction"]++
			w.expect(w.expired(t) && (t.state == rolledBack || !slices.ContainsFunc(t.messages, (*message).kept)), "%s is lost", t.id)
			continue
		}
		w.expect(err == nil || codeOf(err) == api.CodeTxNotFound, "%s cannot be read: %v", t.id, err)
		w.expectState(t, got)
		for i, described := range got.Messages {
			w.auditMessage(t.messages[i], described)
		}
	}
	stats, err := w.broker.Stats()
	w.expect(err == nil && stats.Held == w.countHeld() && stats.Delayed == len(w.delayed) && stats.OldestHoldingAt.IsZero() == (stats.Held == 0),
		"the totals are %+v, with %d held and %d delayed: %v", stats, w.countHeld(), len(w.delayed), err)
	for name, t := range w.topics {
		w.auditTopic(name, t)
	}
	for _, g := range w.groups() {
		w.auditGroup(g)
	}
}

func (w *world) auditMessage(m *message, got api.TransactionMessage) {
	w.expect(got.Offset == m.offset, "%s is at offset %d, not %d", m.id, got.Offset, m.offset)
	w.expect(got.Cancelled == m.withdrawn, "%s is shown with cancelled %v", m.id, got.Cancelled)
	w.auditHold(m, got)
	if m.kept() {
		w.expect(!got.Removed && bytes.Contains(got.Body, []byte(m.id)), "the body of %s is lost", m.id)
	}
	if m.topic == nil {
		return
	}
	w.expect(got.Removed || !m.topic.deleted, "%s is not shown as removed with its topic", m.id)
	if m.offset != 0 && (!got.Removed || time.Since(m.tx.decidedAt) < w.retention) {
		w.expect(len(got.Groups) == len(m.topic.groups), "%s has standings in %d groups, not %d", m.id, len(got.Groups), len(m.topic.groups))
	}
	for _, standing := range got.Groups {
		g := m.topic.groups[standing.Group]
		states := g.standing(m)
		w.seen["standing "+string(standing.State)]++
		w.expect(slices.Contains(states, standing.State), "%s stands as %s in %v, not as one of %v", m.id, standing.State, g.address, states)
	}
}
