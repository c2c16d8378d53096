package txn

import (
	"errors"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// StoredBytes is the size of the messages that are kept: undecided, waiting, in a
// log, dead, or rolled back and not yet expired.
func (l *Ledger) StoredBytes() int64 { return int64(l.storedBytes) }

func (l *Ledger) addStored(b *writer.Batch, bytes int64) {
	if bytes == 0 {
		return
	}
	if l.storedBytes = sequence(max(int64(l.storedBytes)+bytes, 0)); l.storedBytes == 0 {
		b.Delete(record.StoredBytesKey)
	} else {
		b.PutLatest(record.StoredBytesKey, &l.storedBytes)
	}
}

// keptBytes is a transaction's share of StoredBytes.
func (tx *Tx) keptBytes(parts []part) (bytes int64) {
	for i, p := range parts {
		if i >= len(tx.places) || !tx.places[i].removed {
			bytes += int64(p.size)
		}
	}
	return bytes
}

// markRemoved notes that a committed message is no longer kept.
func (l *Ledger) markRemoved(b *writer.Batch, tx *Tx, index int) {
	if !tx.places[index].removed {
		tx.places[index].removed = true
		l.addStored(b, -int64(tx.parts()[index].size))
	}
}

// loadStoredBytes adds up the transactions if the store has no total, as after a migration.
func (l *Ledger) loadStoredBytes(b *writer.Batch) error {
	total, err := record.GetNumber(b, record.StoredBytesKey)
	if l.storedBytes = sequence(total); total == 0 && err == nil {
		err = record.Each(b, record.Tx, func(pair store.Pair) error {
			if tx, err := decodeTx(pair.Key, pair.Value); err == nil {
				l.addStored(b, tx.keptBytes(tx.parts()))
			}
			return nil
		})
	}
	if errors.Is(err, store.ErrCorrupt) {
		return nil // a total that is too low is better than a namespace that cannot start
	}
	return err
}
