package txn

import (
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// clockSlack is how far the wall clock may trail the steady one unremarked.
const clockSlack = 50 * time.Millisecond

func (l *Ledger) startDueIndexes(b *writer.Batch) {
	l.delays = dueIndex{
		prefix: record.Delayed, log: l.config.Log, reached: (*writer.Batch).Now,
		want: wantDelayed, do: l.releaseDelayed,
	}
	l.expiries = dueIndex{
		prefix: record.Expiry, log: l.config.Log, reached: l.expiredUpTo,
		want: wantExpired, do: l.expire,
	}
	l.delays.start(b)
	l.expiries.start(b)
}

// delay has a committed message join its log at a steady time. The stamp keeps
// messages that fall due together in the order of their commits.
func (l *Ledger) delay(b *writer.Batch, message queue.Ref, due int64) {
	l.delays.add(b, record.Key(record.Delayed, uint64(due), uint64(b.Stamp())), record.NewValue(12).Uint(message.Tx).Count(message.Index))
}

func decodeDelayed(work store.Pair) (queue.Ref, error) {
	fields := record.Read(work.Value)
	message := queue.Ref{Tx: fields.Uint(), Index: fields.Count(api.MaxMessages)}
	return message, fields.Close("a delayed message", work.Key)
}

func wantDelayed(b *writer.Batch, work store.Pair) {
	if message, err := decodeDelayed(work); err == nil {
		b.Want(txKey(message.Tx))
	}
}

func (l *Ledger) releaseDelayed(b *writer.Batch, work store.Pair) error {
	message, err := decodeDelayed(work)
	if err != nil {
		return err
	}
	tx, err := readHolder(b, message)
	if err != nil {
		return err
	}
	if l.Queue.Deleted(tx.places[message.Index].Place) { // the message went with its topic
		return l.Release(b, message)
	}
	p, now := tx.parts()[message.Index], b.Stamp()
	// A restart sets the steady clock anew, perhaps forward. Both clocks must agree.
	if early := tx.decidedAt + int64(p.delay) - now; early > int64(clockSlack) {
		l.delay(b, message, b.Now()+early)
		return nil
	}
	l.append(b, tx, message.Index, p, now)
	tx.save(b)
	return nil
}
