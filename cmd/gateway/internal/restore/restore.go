// Package restore takes backups, loads them into empty stores, and inspects stores.
package restore

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/backup"
	"github.com/halfway/halfway/store/migrate"
	"github.com/halfway/halfway/store/pgstore"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/txn"
)

// ToPostgres loads a backup into an empty database, in one SQL transaction.
func ToPostgres(ctx context.Context, url string, file io.Reader) (summary backup.Summary, err error) {
	database, err := pgstore.Open(url)
	if err != nil {
		return summary, err
	}
	defer database.Close()
	err = database.Restore(ctx, func(empty store.Store) (err error) {
		summary, err = load(ctx, file, empty)
		return err
	})
	return summary, err
}

// load fills an empty store, and starts a new epoch in each namespace.
//
// A gateway refuses a store that has records and no format number. So a record
// goes in first and that number last, and no interruption leaves a part that
// passes for the whole.
func load(ctx context.Context, file io.Reader, empty store.Store) (summary backup.Summary, err error) {
	if err := empty.Apply([]store.Write{broker.NewEpoch()}); err != nil {
		return summary, err
	}
	loading := &withoutFormat{Store: empty, ctx: ctx}
	err = migration().Records(ctx, loading, func(into store.Store) (err error) {
		summary, err = backup.Load(file, into)
		return err
	})
	if err != nil {
		return summary, err
	}
	if err := broker.RenewEpochs(empty); err != nil {
		return summary, err
	}
	last := store.Write{Key: record.FormatKey, Value: loading.format}
	if last.Value == nil { // the backup is another namespace's, so the default one starts empty
		last = store.Write{Key: record.EpochKey}
	}
	if err := empty.Apply([]store.Write{last}); err != nil {
		return summary, err
	}
	return summary, eachNamespace(empty, func(namespace store.Store) error {
		return cmp.Or(broker.NoteRestore(namespace, summary.TakenAt), checkLoads(namespace))
	})
}

func migration() *migrate.Migration { return &migrate.Migration{Upgrade: txn.Upgrade, Log: quiet} }

// withoutFormat is a store that holds back the format number.
type withoutFormat struct {
	store.Store
	ctx    context.Context
	format []byte
}

func (u *withoutFormat) Apply(writes []store.Write) error {
	if err := context.Cause(u.ctx); err != nil {
		return err
	}
	if at := slices.IndexFunc(writes, func(w store.Write) bool { return w.Key == record.FormatKey }); at >= 0 {
		u.format, writes = writes[at].Value, slices.Concat(writes[:at], writes[at+1:])
	}
	return u.Store.Apply(writes)
}
