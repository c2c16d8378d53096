package pgstore

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/engine"
)

// statementTimeout ends a wait for a server that has gone silent.
const statementTimeout = 10 * time.Second

// Store is the records, for one term of one namespace's owner. Its keys are the
// stored ones: store.Namespace narrows it. Any fault but a damaged record ends it.
type Store struct {
	*engine.Engine
	// Rewound means that the database has lost writes, so the owner must start
	// a new epoch, and then call Renewed.
	Rewound bool

	database *Database
	volume   *volume
	alive    context.Context
	end      context.CancelCauseFunc
}

func (d *Database) openStore(at Position, rewound bool, log *slog.Logger) (_ *Store, err error) {
	s := &Store{database: d, Rewound: rewound}
	s.alive, s.end = context.WithCancelCause(context.Background())
	s.volume = newVolume(s, at)
	if s.Engine, err = engine.Open(s.volume, engine.Options{Cache: d.cache, Log: log}); err != nil {
		s.end(err)
		return nil, err
	}
	return s, nil
}

func (s *Store) send(statements *pgx.Batch) error   { return s.use(send, statements) }
func (s *Store) commit(statements *pgx.Batch) error { return s.use(s.database.commit, statements) }

func (s *Store) use(run func(context.Context, sender, *pgx.Batch) error, statements *pgx.Batch) error {
	if s.alive.Err() != nil {
		return context.Cause(s.alive)
	}
	ctx, cancel := context.WithTimeout(s.alive, statementTimeout)
	defer cancel()
	err := run(ctx, s.database.data(), statements)
	if errors.Is(err, store.ErrUnavailable) {
		s.end(err)
		return context.Cause(s.alive)
	}
	return err
}

// Confirm implements store.Shared.
func (s *Store) Confirm() error { return s.volume.sendAsOwner(newStatements()) }

// Renewed notes that the new epoch is durable.
func (s *Store) Renewed() error {
	var statements pgx.Batch
	statements.Queue(`UPDATE halfway_namespaces SET owes_epoch = false WHERE name = $1 AND term = $2`, s.volume.namespace, s.volume.term)
	return s.commit(&statements)
}

// Position is the last write that this store has seen made durable.
func (s *Store) Position() Position {
	return Position{Namespace: s.volume.namespace, Term: s.volume.term, Seq: s.volume.seq.Load()}
}

// Ended is closed once the store takes nothing more.
func (s *Store) Ended() <-chan struct{} { return s.alive.Done() }

// Abandon ends the store at once, with whatever it is waiting for.
func (s *Store) Abandon(reason error) { s.end(unavailable(reason)) }

// Close implements store.Store. It does not give up the lease, and makes no last
// checkpoint, since a handover is quicker if the next owner replays the log.
func (s *Store) Close() error {
	s.end(store.ErrClosed)
	s.Engine.Abandon()
	return nil
}
