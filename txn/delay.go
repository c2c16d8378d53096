package txn

import (
	"errors"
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

// TopicDeletion is the deletion of a topic, in progress.
type TopicDeletion struct {
	Topic string

	next     string // where the search of the delayed messages goes on
	searched bool
}

// DeleteTopic removes a topic's delayed messages, so that their space is free at
// once, and then the topic. It does one step, and must be called again until it is done.
// A message that is committed behind the search is dropped when it falls due.
func (l *Ledger) DeleteTopic(b *writer.Batch, d *TopicDeletion) (done bool, err error) {
	if _, err := l.Queue.Log(d.Topic); err != nil {
		return true, err
	}
	if !d.searched {
		if d.searched, err = l.dropDelayed(b, d); !d.searched {
			return err != nil, err
		}
	}
	return l.Queue.DeleteTopic(b, d.Topic)
}

func (l *Ledger) dropDelayed(b *writer.Batch, d *TopicDeletion) (done bool, err error) {
	page, err := b.Scan(max(d.next, l.delays.head), store.PrefixEnd(record.Delayed), step)
	if err != nil {
		return false, err
	}
	for _, work := range page {
		wantDelayed(b, work)
	}
	b.Fetch()
	for _, work := range page {
		if b.Full() {
			return false, nil
		}
		// Damage is reported when the message falls due, and must not keep a topic from being deleted.
		if err := l.dropIfFor(b, work, d.Topic); err != nil && !errors.Is(err, store.ErrCorrupt) {
			return false, err
		}
		d.next = record.After(work.Key)
	}
	return len(page) < step, nil
}

// dropIfFor goes by the topic's name, since an older record of a delayed message has no place.
func (l *Ledger) dropIfFor(b *writer.Batch, work store.Pair, topic string) error {
	message, err := decodeDelayed(work)
	if err != nil {
		return err
	}
	tx, err := readHolder(b, message)
	if err != nil || tx.parts()[message.Index].topic != topic {
		return err
	}
	if err = l.Release(b, message); err == nil {
		b.Delete(work.Key)
	}
	return err
}
