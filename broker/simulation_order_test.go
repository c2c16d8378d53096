package broker_test

import (
	"slices"
	"time"

	"github.com/halfway/halfway/api"
)

// The model of order by key: a line is a list of the messages that have taken
// their place and not yet joined their log, and only its first may join.

type lineName struct{ topic, orderingKey string }

func (m *message) line() lineName { return lineName{m.Topic, m.OrderingKey} }

func (m *message) delayed() bool { return m.delay != 0 || !m.deliverAt.IsZero() }

func (w *world) accept(t *tx) {
	t.state = undecided
	for _, m := range t.messages {
		if _, at, _ := m.Timing(); at.After(time.Now()) {
			m.deliverAt = at
		}
		if !m.delayed() {
			w.takePlace(m)
		}
	}
}

func (w *world) takePlace(m *message) {
	if m.OrderingKey != "" {
		w.turns++
		w.lines[m.line()], m.turn = append(w.lines[m.line()], m), w.turns
	}
}

// enter is for a message that is committed, and not delayed or no longer.
func (w *world) enter(m *message) {
	late := !slices.Contains(w.lines[m.line()], m)
	if late {
		w.takePlace(m)
	}
	switch line := w.lines[m.line()]; {
	case m.OrderingKey == "":
		w.append(m)
	case line[0] == m && !slices.Contains(w.freed, m.line()):
		w.lines[m.line()] = line[1:]
		w.append(m)
	case !late:
		w.seen["held message"]++
	case m.delayed():
		w.seen["due behind a half"]++
	default:
		w.seen["repaired behind a half"]++
	}
}

func (w *world) leaveLines(t *tx) {
	for _, m := range t.messages {
		name := m.line()
		if t.state == rolledBack {
			w.lines[name] = slices.DeleteFunc(w.lines[name], func(other *message) bool { return other.tx == t })
		}
		if line := w.lines[name]; len(line) > 0 && line[0].tx.state == committed && !m.delayed() && !slices.Contains(w.freed, name) {
			w.freed = append(w.freed, name)
			if t.state == rolledBack {
				w.seen["released by a rollback"]++
			}
		}
	}
}

func (w *world) releaseHeld() {
	for _, name := range w.freed {
		for ; len(w.lines[name]) > 0 && w.lines[name][0].tx.state == committed; w.lines[name] = w.lines[name][1:] {
			if m := w.lines[name][0]; !m.dropped {
				w.append(m)
			}
		}
	}
	w.freed = nil
}

// withdraw drops the chosen ones of the committed messages that wait, and reports
// whether there were any. A held one keeps its place until its turn.
func (w *world) withdraw(why string, chosen func(*message) bool) (found bool) {
	w.delayed = slices.DeleteFunc(w.delayed, func(m *message) bool {
		if chosen(m) {
			w.seen["delayed message "+why]++
			found = true
		}
		return chosen(m)
	})
	for _, line := range w.lines {
		for _, m := range line {
			if m.held() && chosen(m) {
				w.seen["held message "+why]++
				m.dropped, found = true, true
			}
		}
	}
	return found
}

// held is for a message that is in a line.
func (m *message) held() bool { return m.tx.state == committed && !m.dropped }

func (w *world) countHeld() (held int) {
	for _, line := range w.lines {
		for _, m := range line {
			if m.held() {
				held++
			}
		}
	}
	return held
}

func (w *world) auditHold(m *message, got api.TransactionMessage) {
	line, holder := w.lines[m.line()], ""
	if slices.Contains(line, m) && m.held() {
		holder = line[0].tx.id
		if shown, _ := describe(w.broker, holder); shown.State == api.StateParked {
			w.seen["held by a parked half"]++
		}
		if slices.ContainsFunc(m.tx.messages, func(other *message) bool { return other.offset != 0 && other.OrderingKey != "" }) {
			w.seen["held in one line and not another"]++
		}
	}
	w.expect(got.HeldBy == holder && got.Held == (holder != ""), "%s is held by %q, not %q", m.id, got.HeldBy, holder)
}

// expectLogsInOrder states the promise once more, without the lines: the broker's
// offsets, which the audit has compared with these, follow the order of acceptance.
func (w *world) expectLogsInOrder() {
	for _, t := range w.topics {
		last := map[string]int{}
		for _, m := range t.log {
			w.expect(m.OrderingKey == "" || m.turn > last[m.OrderingKey], "%s joined its log after a later message of its key", m.id)
			last[m.OrderingKey] = m.turn
		}
	}
	w.expect(w.countHeld() == 0, "messages are still held, with no half undecided")
}
