package pgstore

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/halfway/halfway/store"
)

const maxWrites = 12_000

var errDeposed = unavailable(errors.New("the namespace has another owner, or the database has gone back in time"))

// A batch takes effect only if the namespace's row is exactly as its owner left
// it. So a former owner, a late write, and a write to a database that has lost
// earlier ones, all change nothing.
const applySQL = `
WITH fence AS (
	UPDATE halfway_namespaces SET seq = seq + 1 WHERE name = $1 AND term = $2 AND seq = $3 RETURNING seq
), put AS (
	INSERT INTO halfway_records SELECT * FROM unnest($4::bytea[], $5::bytea[]) WHERE EXISTS (SELECT FROM fence)
	ON CONFLICT (key) DO UPDATE SET value = excluded.value
), removed AS (
	DELETE FROM halfway_records WHERE key = ANY($6::bytea[]) AND EXISTS (SELECT FROM fence)
)
SELECT EXISTS (SELECT FROM fence)`

const confirmSQL = `SELECT EXISTS (SELECT FROM halfway_namespaces WHERE name = $1 AND term = $2 AND seq = $3)`

// Store is the records, for one term of one namespace's owner. Its keys are the
// stored ones: store.Namespace narrows it. Any fault but a damaged record ends it.
type Store struct {
	reader
	database  *Database
	namespace string
	term      int64
	seq       atomic.Int64

	alive context.Context
	end   context.CancelCauseFunc
	// refusal outlasts a batch that was outside the limits, and leaves reading alone.
	refusal error
}

func (d *Database) newStore(at Position) *Store {
	s := &Store{database: d, namespace: at.Namespace, term: at.Term}
	s.seq.Store(at.Seq)
	s.alive, s.end = context.WithCancelCause(context.Background())
	s.run = func(statements *pgx.Batch) error {
		return s.use(func(ctx context.Context) error { return send(ctx, d.data(), statements) })
	}
	return s
}

func (s *Store) use(work func(context.Context) error) error {
	if s.alive.Err() != nil {
		return context.Cause(s.alive)
	}
	ctx, cancel := context.WithTimeout(s.alive, statementTimeout)
	defer cancel()
	err := work(ctx)
	if errors.Is(err, store.ErrUnavailable) {
		s.end(err)
		return context.Cause(s.alive)
	}
	return err
}

// Apply implements store.Store, in one round trip.
func (s *Store) Apply(writes []store.Write) error {
	if s.refusal == nil {
		s.refusal = store.CheckWrites(writes, maxWrites)
	}
	if s.refusal != nil {
		return s.refusal
	}
	keys, values, deleted := encode(writes)
	err := s.fenced(s.database.commit, applySQL, keys, values, deleted)
	if err == nil {
		s.seq.Add(1)
	}
	return err
}

// Confirm implements store.Shared.
func (s *Store) Confirm() error { return s.fenced(send, confirmSQL) }

func (s *Store) fenced(run func(context.Context, sender, *pgx.Batch) error, sql string, args ...any) error {
	return s.use(func(ctx context.Context) error {
		var statements pgx.Batch
		var held bool
		statements.Queue(byIndex)
		statements.Queue(sql, append([]any{s.namespace, s.term, s.seq.Load()}, args...)...).
			QueryRow(func(row pgx.Row) error { return row.Scan(&held) })
		if err := run(ctx, s.database.data(), &statements); err != nil || held {
			return err
		}
		return errDeposed
	})
}

// encode cuts every key and value from one allocation.
func encode(writes []store.Write) (keys, values, deleted [][]byte) {
	size := 0
	for _, write := range writes {
		size += len(write.Key) + len(write.Value) + store.SealBytes
	}
	arena := make([]byte, 0, size)
	keys, values, deleted = make([][]byte, 0, len(writes)), make([][]byte, 0, len(writes)), [][]byte{}
	for _, write := range writes {
		arena = append(arena[len(arena):], write.Key...)
		key := arena
		if write.Value == nil {
			deleted = append(deleted, key)
			continue
		}
		arena = store.Seal(append(arena[len(arena):], write.Value...), 0, write.Key)
		keys, values = append(keys, key), append(values, arena)
	}
	return keys, values, deleted
}

// Position is the last write that this store has seen made durable.
func (s *Store) Position() Position {
	return Position{Namespace: s.namespace, Term: s.term, Seq: s.seq.Load()}
}

// Ended is closed once the store takes nothing more.
func (s *Store) Ended() <-chan struct{} { return s.alive.Done() }

// Abandon ends the store at once, with whatever it is waiting for.
func (s *Store) Abandon(reason error) { s.end(unavailable(reason)) }

// Snapshot implements store.Store.
func (s *Store) Snapshot() (store.Snapshot, error) {
	if s.alive.Err() != nil {
		return nil, context.Cause(s.alive)
	}
	return s.database.Snapshot(s.alive)
}

// MaxWrites implements store.Store.
func (s *Store) MaxWrites() int { return maxWrites }

// Close implements store.Store. It does not give up the lease.
func (s *Store) Close() error {
	s.end(store.ErrClosed)
	return nil
}
