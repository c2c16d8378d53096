// Package restore takes backups, loads them into empty stores, and inspects stores.
package restore

import (
	"context"
	"io"
	"slices"

	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/backup"
	"github.com/halfway/halfway/store/pgstore"
	"github.com/halfway/halfway/store/record"
)

// ToPostgres loads a backup into an empty database, in one SQL transaction.
func ToPostgres(ctx context.Context, url string, file io.Reader) (records uint64, err error) {
	database, err := pgstore.Open(url)
	if err != nil {
		return 0, err
	}
	defer database.Close()
	err = database.Restore(ctx, func(empty store.Store) (err error) {
		records, err = load(ctx, file, empty)
		return err
	})
	return records, err
}

// load fills an empty store, and starts a new epoch in each namespace.
//
// A gateway refuses a store that has records and no format number. So a record
// goes in first and that number last, and no interruption leaves a part that
// passes for the whole.
func load(ctx context.Context, file io.Reader, empty store.Store) (records uint64, err error) {
	if err := empty.Apply([]store.Write{broker.NewEpoch()}); err != nil {
		return 0, err
	}
	loading := &unfinished{Store: empty, ctx: ctx}
	if records, err = backup.Load(file, loading); err != nil {
		return 0, err
	}
	if err := broker.RenewEpochs(empty); err != nil {
		return 0, err
	}
	last := store.Write{Key: record.FormatKey, Value: loading.format}
	if last.Value == nil { // the backup is another namespace's, so the default one starts empty
		last = store.Write{Key: record.EpochKey}
	}
	if err := empty.Apply([]store.Write{last}); err != nil {
		return 0, err
	}
	return records, eachNamespace(empty, starts)
}

// unfinished is a store that holds back the format number.
type unfinished struct {
	store.Store
	ctx    context.Context
	format []byte
}

func (u *unfinished) Apply(writes []store.Write) error {
	if err := context.Cause(u.ctx); err != nil {
		return err
	}
	if at := slices.IndexFunc(writes, func(w store.Write) bool { return w.Key == record.FormatKey }); at >= 0 {
		u.format, writes = writes[at].Value, slices.Concat(writes[:at], writes[at+1:])
	}
	return u.Store.Apply(writes)
}
