package restore

import (
	"cmp"
	"context"
	"errors"

	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/backup"
	"github.com/halfway/halfway/store/badgerstore"
	"github.com/halfway/halfway/store/record"
)

// VerifyDirectory reads every record of a stopped gateway, and then inspects
// them. Progress is called as it goes.
func VerifyDirectory(ctx context.Context, dir string, progress func()) (held Contents, err error) {
	err = migration().Inspect(ctx, dir, func(dir string) (err error) {
		held, err = verifyDirectory(ctx, dir, progress)
		return err
	})
	return held, err
}

func verifyDirectory(ctx context.Context, dir string, progress func()) (_ Contents, err error) {
	data, err := badgerstore.OpenExisting(dir, quiet)
	if err != nil {
		return Contents{}, err
	}
	defer func() { err = cmp.Or(err, data.Close()) }()
	var unwitnessed error
	if data.Unwitnessed {
		// The store reports this only at its first opening, so start the new epoch that a gateway would have.
		unwitnessed = cmp.Or(broker.RenewEpochs(data), record.Damaged("the record of the last commit was gone, so the latest commits may be missing: a new epoch has begun"))
	}
	held, err := inspect(ctx, data, progress)
	if err == nil { // after a fault, readAll would only report the same one less clearly
		err = readAll(ctx, data, progress)
	}
	return held, errors.Join(unwitnessed, err)
}

// readAll has the store check each record's checksum.
func readAll(ctx context.Context, data store.Store, progress func()) error {
	snapshot, err := data.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	_, err = backup.Write(onWrite(func() error {
		progress()
		return ctx.Err()
	}), snapshot, store.FirstKey, store.EndKey)
	return err
}
