package txn

import (
	"cmp"
	"time"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// clockSlack is how far the wall clock may be behind the steady one before a delayed message waits for it.
const clockSlack = 50 * time.Millisecond

func (l *Ledger) startDueIndexes(b *writer.Batch) {
	l.delays = dueIndex{
		prefix: record.Scheduled, log: l.config.Log, reached: (*writer.Batch).Now,
		want: wantDelayed, do: l.releaseDelayed,
	}
	l.expiries = dueIndex{
		prefix: record.Expiry, log: l.config.Log, reached: l.expiredUpTo,
		want: wantExpired, do: l.expire,
	}
	l.delays.start(b)
	l.expiries.timer.Chore = true
	l.expiries.start(b)
}

// delays reports whether a message waits for a time. One whose deliverAt had
// passed when it was accepted is an ordinary message.
func (tx *Tx) delays(p part) bool { return p.delay != 0 || p.deliverAt > tx.createdAt }

// dueAt is the wall time at which a delayed message falls due, or zero if it has none yet.
func (tx *Tx) dueAt(p part) int64 {
	switch {
	case p.deliverAt > tx.createdAt:
		return p.deliverAt
	case p.delay != 0 && tx.state == committed:
		return tx.decidedAt + int64(p.delay)
	}
	return 0
}

// scheduleEntry is a message's place in the schedule. The stamp keeps messages
// that fall due together in the order of their commits.
type scheduleEntry struct{ due, stamp int64 }

func (a scheduleEntry) key() string {
	return record.Key(record.Scheduled, uint64(a.due), uint64(a.stamp))
}

// delay puts a committed message on the schedule. The caller saves the transaction.
func (l *Ledger) delay(b *writer.Batch, tx *Tx, index int, at scheduleEntry) {
	if tx.places[index].scheduleEntry == (scheduleEntry{}) {
		l.waiting.delayed.add(b, tx)
	}
	tx.places[index].scheduleEntry = at
	l.delays.add(b, at.key(), appendRef(nil, tx.ref(index)))
}

// after is the entry for a wait from now, which may be negative.
func after(b *writer.Batch, wait int64) scheduleEntry {
	return scheduleEntry{b.Now() + max(1, wait), b.Stamp()}
}

// wait is how long a delayed message waits if it is committed now.
func (p *part) wait(b *writer.Batch) int64 {
	return cmp.Or(int64(p.delay), p.deliverAt-b.Now()-b.Skew())
}

func decodeDelayed(work store.Pair) (queue.Ref, error) {
	fields := record.Read(work.Value)
	message := readRef(&fields)
	return message, fields.Close("a delayed message", work.Key)
}

func wantDelayed(b *writer.Batch, work store.Pair) {
	if message, err := decodeDelayed(work); err == nil {
		b.Want(txKey(message.Tx))
	}
}

// releaseDelayed has a message that is due take the last place in its line.
func (l *Ledger) releaseDelayed(b *writer.Batch, work store.Pair) error {
	message, err := decodeDelayed(work)
	if err != nil {
		return err
	}
	tx, err := readHolder(b, message)
	if err != nil {
		return err
	}
	p, now, last := tx.parts()[message.Index], b.Stamp(), uint64(l.nextSeq)
	if l.Queue.Deleted(tx.places[message.Index].Place) { // the message went with its topic
		l.withdraw(b, tx, message.Index, p)
		l.saveAfterDiscard(b, tx)
		return nil
	}
	if err := l.order.fetchAhead(b, slot{p.line, last}); err != nil {
		return err
	}
	// The entry is due by the steady clock, which a restart may have moved forward.
	// So that nothing goes out early, the message waits until the wall clock agrees.
	if early := tx.dueAt(p) - now; early > int64(clockSlack) {
		l.delay(b, tx, message.Index, after(b, early))
	} else {
		tx.places[message.Index].scheduleEntry = scheduleEntry{}
		l.enter(b, tx, message.Index, p, last, now)
		l.waiting.delayed.remove(b, tx)
	}
	tx.save(b)
	return nil
}
