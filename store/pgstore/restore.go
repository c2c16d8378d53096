package pgstore

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/halfway/halfway/store"
)

var errNotEmpty = errors.New("the database already holds a gateway's data: restore into an empty one")

// Restore lets load fill an empty database, in one transaction, so that a
// failure leaves no record behind.
func (d *Database) Restore(ctx context.Context, load func(store.Store) error) error {
	if err := d.Prepare(ctx); err != nil {
		return err
	}
	tx, err := d.data().Begin(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer func() { _ = tx.Rollback(context.WithoutCancel(ctx)) }() // nothing, after a commit
	// The lock holds off a gateway that starts meanwhile.
	if _, err := tx.Exec(ctx, `LOCK halfway_namespaces, halfway_records IN EXCLUSIVE MODE`); err != nil {
		return unavailable(err)
	}
	var used bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM halfway_records)`).Scan(&used); err != nil || used {
		return cmp.Or(unavailable(err), errNotEmpty)
	}
	target := &restoring{reader{func(statements *pgx.Batch) error { return send(ctx, tx, statements) }}}
	if err := load(target); err != nil {
		return err
	}
	names, err := store.Namespaces(target)
	if err != nil {
		return err
	}
	var statements pgx.Batch
	statements.Queue(`INSERT INTO halfway_namespaces (name) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING`, names)
	statements.Queue(durably)
	if err := send(ctx, tx, &statements); err != nil {
		return err
	}
	return unavailable(tx.Commit(ctx))
}

// restoring is a store inside a restore's transaction, for one goroutine.
type restoring struct{ reader }

func (r *restoring) Apply(writes []store.Write) error {
	if err := store.CheckWrites(writes, maxWrites); err != nil {
		return err
	}
	keys, values, deleted := encode(writes)
	var statements pgx.Batch
	statements.Queue(`INSERT INTO halfway_records SELECT * FROM unnest($1::bytea[], $2::bytea[])
		ON CONFLICT (key) DO UPDATE SET value = excluded.value`, keys, values)
	statements.Queue(`DELETE FROM halfway_records WHERE key = ANY($1::bytea[])`, deleted)
	return r.run(&statements)
}

func (r *restoring) Snapshot() (store.Snapshot, error) { return ownView{r.reader}, nil }
func (r *restoring) MaxWrites() int                    { return maxWrites }
func (r *restoring) Close() error                      { return nil }

// ownView is still while it is read, since its reader is the only writer.
type ownView struct{ reader }

func (ownView) Close() {}
