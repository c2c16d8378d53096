package pgstore

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/engine"
)

var errNotEmpty = errors.New("the database already holds a gateway's data: restore into an empty one")

// Restore lets load fill an empty database, in one transaction, so that a
// failure leaves no record behind.
func (d *Database) Restore(ctx context.Context, load func(store.Store) error) error {
	if err := d.Prepare(ctx); errors.Is(err, ErrOlderTables) {
		return errNotEmpty
	} else if err != nil {
		return err
	}
	return d.InTransaction(ctx, func(tx pgx.Tx) error {
		// The lock holds off a gateway that starts meanwhile.
		if _, err := tx.Exec(ctx, `LOCK halfway_namespaces, halfway_log IN EXCLUSIVE MODE`); err != nil {
			return unavailable(err)
		}
		var used bool
		if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM halfway_log)`).Scan(&used); err != nil || used {
			return cmp.Or(unavailable(err), errNotEmpty)
		}
		return d.Fill(ctx, tx, load)
	})
}

// InTransaction commits what work does, durably, unless it fails.
func (d *Database) InTransaction(ctx context.Context, work func(pgx.Tx) error) error {
	tx, err := d.data().Begin(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer func() { _ = tx.Rollback(context.WithoutCancel(ctx)) }() // nothing, after a commit
	if err := work(tx); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, durably); err != nil {
		return unavailable(err)
	}
	return unavailable(tx.Commit(ctx))
}

// Fill lets load write records of any namespace, within a transaction that has locked halfway_namespaces.
func (d *Database) Fill(ctx context.Context, tx pgx.Tx, load func(store.Store) error) error {
	w, err := openWhole(ctx, tx, engine.Options{Cache: d.cache})
	if err == nil {
		err = load(filling{w})
	}
	return cmp.Or(err, w.finish())
}

// filling is a whole that takes writes.
type filling struct{ *whole }

func (f filling) Apply(writes []store.Write) error {
	byNamespace := map[string][]store.Write{}
	for _, write := range writes {
		name, _ := store.SplitKey(write.Key)
		byNamespace[name] = append(byNamespace[name], write)
	}
	for name, writes := range byNamespace {
		e, err := f.engine(name)
		if err == nil {
			err = e.Apply(writes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f filling) Snapshot() (store.Snapshot, error) { return ownView(f), nil }
func (f filling) MaxWrites() int                    { return engine.MaxWrites }
func (f filling) Close() error                      { return nil }

// ownView is a snapshot that copies nothing. Its reader is the only writer, so the records cannot change while it reads.
type ownView struct{ *whole }

func (ownView) Close() {}
