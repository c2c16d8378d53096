package broker

import (
	"crypto/rand"
	"fmt"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

const epochLength = 12

// NewEpoch is the write that gives a store a new history, as after a restore.
func NewEpoch() store.Write {
	return store.Write{Key: record.EpochKey, Value: []byte(rand.Text()[:epochLength])}
}

// RenewEpochs gives every namespace in a stopped store a new history.
func RenewEpochs(whole store.Store) error {
	names, err := store.Namespaces(whole)
	var writes []store.Write
	for i := 0; i < len(names) && err == nil; i++ {
		var old []byte
		write := store.InNamespace(names[i], NewEpoch())
		if old, err = record.Get(whole, write.Key); old != nil {
			writes = append(writes, write)
		}
	}
	if err != nil {
		return err
	}
	return whole.Apply(writes)
}

// openFormat checks that this build can read the store, or marks an empty one as its own.
func openFormat(batch *writer.Batch) (epoch string, err error) {
	format, err := record.GetNumber(batch, record.FormatKey)
	if err != nil {
		return "", err
	}
	if format > record.Format {
		return "", fmt.Errorf("the data is in format %d, and this gateway reads up to format %d: run a newer gateway", format, record.Format)
	}
	if format != 0 && format != record.Format {
		return "", record.Damaged("a namespace is in format %d, in a store that has been migrated", format)
	}
	if format == 0 {
		others, err := batch.Scan(store.FirstKey, store.EndKey, 1)
		if err != nil {
			return "", err
		}
		if len(others) > 0 {
			return "", record.Damaged("the store has records, and no format number; if a restore was interrupted, empty the directory and restore again")
		}
		fresh := NewEpoch()
		batch.Put(fresh.Key, fresh.Value)
		batch.Put(record.FormatKey, record.Number(record.Format))
	}
	stored, err := record.Get(batch, record.EpochKey)
	if stored == nil && err == nil {
		err = record.Damaged("the store's epoch is missing")
	}
	return string(stored), err
}
