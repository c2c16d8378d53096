package txn

import (
	"cmp"
	"math"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// historySlots bounds a history: past it, each event replaces the oldest.
const historySlots = 128

// eventKind is stored by number, so its order is part of the format.
type eventKind uint8

const (
	eventHalf eventKind = iota
	eventCheck
	eventProbe
	eventDecision
	eventUnknown
	eventParked
	eventRecheck
	eventConflict
	eventDismissed
	eventRepair
	eventCancel
)

var eventNames = []api.EventType{
	api.EventTypeHalf, api.EventTypeCheck, api.EventTypeProbe, api.EventTypeDecision, api.EventTypeDecision,
	api.EventTypeParked, api.EventTypeRecheck, api.EventTypeConflict, api.EventTypeDismissed, api.EventTypeRepair,
	api.EventTypeCancel,
}

// event is one line of history. The half and the standing decision are not
// stored as events: the transaction has them, so most have no event at all.
type event struct {
	kind     eventKind
	at       int64
	attempt  int
	status   int
	failure  string
	decision api.Decision
	by       actor
	reason   string
	operator string // the name of the token behind an operator's action
}

// Action is what the history keeps of an operator's action: who took it, and why.
type Action struct{ operator, reason string }

// NewAction takes a token's name, and the reason as it was sent.
func NewAction(operator, reason string) Action {
	return Action{operator: operator, reason: api.Shorten(reason, api.MaxReasonBytes)}
}

func (a Action) event(kind eventKind) event {
	return event{kind: kind, by: byOperator, reason: a.reason, operator: a.operator}
}

func (tx *Tx) eventKey(number uint32) string {
	return record.Key(record.Event, tx.seq, uint64(number%historySlots))
}

func (tx *Tx) eventKeys() []string {
	keys := make([]string, min(tx.events, historySlots))
	for i := range keys {
		keys[i] = tx.eventKey(uint32(i))
	}
	return keys
}

// note adds to the history. Of a run of probes or unknowns only the latest is
// kept, since they can go on for ever. The caller saves the transaction.
func (tx *Tx) note(b *writer.Batch, e event) {
	if e.kind != tx.lastEvent || e.kind != eventProbe && e.kind != eventUnknown {
		tx.events++
	}
	if tx.lastEvent = e.kind; e.at == 0 {
		e.at = b.Stamp()
	}
	b.Put(tx.eventKey(tx.events-1), record.NewValue(32+len(e.failure)+len(e.reason)).
		Uint(uint64(e.kind)).Int(e.at).Count(e.attempt).Count(e.status).Text(e.failure).
		Text(string(e.decision)).Uint(uint64(e.by)).Text(e.reason).Text(e.operator))
}

func decodeEvent(key string, value []byte) (event, error) {
	fields := record.Read(value)
	e := event{
		kind: eventKind(fields.Count(len(eventNames) - 1)), at: fields.Int(),
		attempt: fields.Count(math.MaxInt32), status: fields.Count(math.MaxInt32), failure: fields.Text(),
		decision: api.Decision(fields.Text()), by: actor(fields.Count(int(byOperator))), reason: fields.Text(),
	}
	if fields.More() {
		e.operator = fields.Text()
	}
	return e, fields.Close("a line of history", key)
}

func (tx *Tx) decisionEvent() event {
	e := event{kind: eventDecision, at: tx.decidedAt, decision: tx.state.decision(), by: tx.decidedBy, reason: tx.reason}
	if tx.repaired {
		e.kind = eventRepair
	}
	return e
}

// noteOperator stores the standing decision as an event after all, because the
// transaction's record has no room for the operator's name.
func (tx *Tx) noteOperator(b *writer.Batch, operator string) {
	if operator != "" {
		e := tx.decisionEvent()
		e.operator = operator
		tx.note(b, e)
	}
}

func (tx *Tx) history(from store.Reader) ([]api.Event, error) {
	keys := tx.eventKeys()
	values, err := from.Get(keys...)
	if err != nil {
		return nil, err
	}
	events := make([]event, len(keys), len(keys)+1)
	for i, key := range keys {
		if events[i], err = decodeEvent(key, values[i]); err != nil {
			return nil, err
		}
	}
	if !tx.state.open() {
		events = append(events, tx.decisionEvent())
	}
	slices.SortFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(b.operator, a.operator)) })
	// An operator's decision is there twice. The copy with the name sorts first, and stays.
	events = slices.CompactFunc(events, func(a, b event) bool {
		a.operator, b.operator = "", ""
		return a == b
	})
	history := []api.Event{{Type: api.EventTypeHalf, At: writer.Time(tx.createdAt)}}
	for _, e := range events {
		history = append(history, api.Event{
			Type: eventNames[e.kind], At: writer.Time(e.at), Attempt: e.attempt, Status: e.status,
			Error: e.failure, Decision: e.decision, By: actorNames[e.by], Actor: e.operator, Reason: e.reason,
		})
	}
	return history, nil
}
