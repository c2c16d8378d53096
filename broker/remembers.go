package broker

import (
	"time"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// Reconciling must tell a transaction that was lost from one that retention removed, which was delivered.

// noteRetention records how far the former retention had reached, since raising it brings nothing back.
func (b *Broker) noteRetention(batch *writer.Batch) error {
	former, reached, err := storedRetention(batch)
	if err != nil || former == b.config.Retention {
		return err
	}
	if edge := time.Now().Add(-former); former > 0 && edge.After(reached) {
		reached = edge
	}
	batch.Put(record.RetentionKey, record.NewValue(20).Int(int64(b.config.Retention)).Int(reached.UnixNano()))
	return nil
}

// storedRetention gives a retention of zero if none has been noted.
func storedRetention(batch *writer.Batch) (retention time.Duration, reached time.Time, err error) {
	value, err := record.Get(batch, record.RetentionKey)
	if value == nil {
		return 0, time.Unix(0, 0), err
	}
	fields := record.Read(value)
	retention, reached = time.Duration(fields.Int()), time.Unix(0, fields.Int())
	return retention, reached, fields.Close("the former retention", record.RetentionKey)
}

// NoteRestore records in one namespace that it has just been restored from a backup of the given time.
func NoteRestore(namespace store.Store, takenAt time.Time) error {
	if epoch, err := record.Get(namespace, record.EpochKey); epoch == nil || takenAt.IsZero() {
		return err
	}
	return namespace.Apply([]store.Write{{Key: record.RestoredKey, Value: record.NewValue(20).Int(takenAt.UnixNano()).Int(time.Now().UnixNano())}})
}

// remembers is how far back retention has removed nothing. For a while after a restore, that is
// as far as the backup: all that the gateway has been sent since then is younger than the retention.
func (b *Broker) remembers(batch *writer.Batch) (time.Duration, error) {
	_, reached, err := storedRetention(batch)
	if err != nil {
		return 0, err
	}
	remembers := min(b.config.Retention, time.Since(reached))
	value, err := record.Get(batch, record.RestoredKey)
	if value == nil {
		return remembers, err
	}
	fields := record.Read(value)
	takenAt, restoredAt := time.Unix(0, fields.Int()), time.Unix(0, fields.Int())
	if err := fields.Close("the time of the restore", record.RestoredKey); err != nil || time.Since(restoredAt) >= b.config.Retention {
		return remembers, err
	}
	return max(remembers, time.Since(takenAt)), nil
}
