package txn

import (
	"errors"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// A decided transaction goes when it is older than the retention, has no message
// in a log, and has no conflict. Most are old enough when their last message is
// removed, and go with it. Only the others are put in the index of expiries.

func expiryKey(tx *Tx) string { return record.Key(record.Expiry, uint64(tx.endedAt()), tx.seq) }

// endedAt is when its retention starts. A cancel may come long after the commit, and must be safe to repeat.
func (tx *Tx) endedAt() int64 {
	if tx.state == committed {
		return max(tx.decidedAt, tx.cancelledAt)
	}
	return tx.decidedAt
}

func (l *Ledger) expiredUpTo(b *writer.Batch) int64 { return b.Ago(l.config.Retention) }

func (l *Ledger) awaitExpiry(b *writer.Batch, tx *Tx) {
	l.expiries.add(b, expiryKey(tx), record.Number(1))
}

// WantRelease implements queue.Owner.
func (l *Ledger) WantRelease(b *writer.Batch, message queue.Ref) { b.Want(txKey(message.Tx)) }

// Release implements queue.Owner. The body goes with the log entry, so that a
// topic's limits free the disk, unless a conflict needs it as evidence.
func (l *Ledger) Release(b *writer.Batch, message queue.Ref) error {
	tx, err := readHolder(b, message)
	if err != nil {
		return err
	}
	if l.markRemoved(b, tx, message.Index); !tx.conflict && !tx.stored() && tx.endedAt() <= l.expiredUpTo(b) {
		if err = l.purge(b, tx); errors.Is(err, store.ErrCorrupt) {
			tx.deleteBody(b, message.Index) // retention passes over damage, and does not come back
		}
		return err
	}
	tx.deleteBody(b, message.Index)
	l.saveAfterDiscard(b, tx)
	return nil
}

func (l *Ledger) discard(b *writer.Batch, tx *Tx, index int) {
	l.markRemoved(b, tx, index)
	tx.deleteBody(b, index)
}

func (tx *Tx) deleteBody(b *writer.Batch, index int) {
	if !tx.conflict {
		b.Delete(BodyKey(tx.ref(index)))
	}
}

// saveAfterDiscard saves a transaction, and has it expire if it has just lost its last message.
func (l *Ledger) saveAfterDiscard(b *writer.Batch, tx *Tx) {
	if tx.state == committed && !tx.conflict && !tx.stored() {
		l.awaitExpiry(b, tx)
	}
	tx.save(b)
}

func wantExpired(b *writer.Batch, work store.Pair) { b.Want(txKey(record.LastNumber(work.Key))) }

func (l *Ledger) expire(b *writer.Batch, work store.Pair) error {
	tx, err := readTx(b, record.LastNumber(work.Key))
	if err != nil || tx.conflict { // dismissing the conflict puts it back in the index
		return err
	}
	return l.purge(b, tx)
}

func (l *Ledger) purge(b *writer.Batch, tx *Tx) error {
	parts := tx.parts()
	if err := l.indexes.remove(b, tx, parts); err != nil {
		return err
	}
	l.addStored(b, -tx.keptBytes(parts))
	for i := range parts {
		b.Delete(BodyKey(tx.ref(i)))
	}
	for _, key := range tx.eventKeys() {
		b.Delete(key)
	}
	l.names.Remove(b, l.namesOf(tx, parts))
	b.Delete(txKey(tx.seq))
	return nil
}
