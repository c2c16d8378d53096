package pgstore

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/engine"
)

// bulkTimeout is long, because a restore keeps the server's disk far busier than serving does.
const bulkTimeout = time.Minute

// whole is the records of every namespace, inside one SQL transaction, for one
// goroutine. A backup reads it, and a restore fills it.
type whole struct {
	ctx       context.Context
	options   engine.Options
	positions map[string]Position
	engines   map[string]*engine.Engine

	mutex sync.Mutex // the engines' own goroutines use the transaction too
	tx    pgx.Tx
	// failure is the first error. After it PostgreSQL says only that the transaction is aborted.
	failure error
}

func openWhole(ctx context.Context, tx pgx.Tx, options engine.Options) (*whole, error) {
	w := &whole{ctx: ctx, tx: tx, options: options, positions: map[string]Position{}, engines: map[string]*engine.Engine{}}
	var statements pgx.Batch
	statements.Queue(`SELECT name, term, seq FROM halfway_namespaces WHERE NOT deleting`).Query(func(rows pgx.Rows) error {
		var at Position
		_, err := pgx.ForEachRow(rows, []any{&at.Namespace, &at.Term, &at.Seq}, func() error {
			w.positions[at.Namespace] = at
			return nil
		})
		return err
	})
	return w, w.send(&statements)
}

func (w *whole) send(statements *pgx.Batch) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.tx == nil {
		return store.ErrClosed
	}
	if w.failure == nil {
		ctx, cancel := context.WithTimeout(w.ctx, bulkTimeout)
		defer cancel()
		w.failure = send(ctx, w.tx, statements)
	}
	return w.failure
}

func (w *whole) commit(statements *pgx.Batch) error { return w.send(statements) }

func (w *whole) engine(namespace string) (*engine.Engine, error) {
	if e := w.engines[namespace]; e != nil {
		return e, nil
	}
	at, exists := w.positions[namespace]
	if !exists {
		var statements pgx.Batch
		statements.Queue(`INSERT INTO halfway_namespaces (name) VALUES ($1)`, namespace)
		if err := w.send(&statements); err != nil {
			return nil, err
		}
		at = Position{Namespace: namespace}
		w.positions[namespace] = at
	}
	e, err := engine.Open(newVolume(w, at), w.options)
	if err == nil {
		w.engines[namespace] = e
	}
	return e, err
}

func (w *whole) Get(keys ...string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	for i, key := range keys {
		found, err := w.Scan(key, key+"\x00", 1)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			values[i] = found[0].Value
		}
	}
	return values, nil
}

func (w *whole) Scan(from, to string, limit int) ([]store.Pair, error) {
	return w.ScanBytes(from, to, limit, math.MaxInt)
}

func (w *whole) ScanBytes(from, to string, limit, maxBytes int) (pairs []store.Pair, err error) {
	startOf := func(namespace string) string { start, _ := store.NamespaceRange(namespace); return start }
	overlapping := slices.DeleteFunc(slices.Collect(maps.Keys(w.positions)), func(namespace string) bool {
		start, end := store.NamespaceRange(namespace)
		return end <= from || to <= start
	})
	slices.SortFunc(overlapping, func(a, b string) int { return strings.Compare(startOf(a), startOf(b)) })
	for i := 0; i < len(overlapping) && len(pairs) < limit && maxBytes >= 0; i++ {
		found, err := w.scanNamespace(overlapping[i], from, to, limit-len(pairs), maxBytes)
		if err != nil {
			return nil, err
		}
		for _, pair := range found {
			maxBytes -= len(pair.Value)
		}
		pairs = append(pairs, found...)
	}
	return pairs, nil
}

func (w *whole) scanNamespace(namespace, from, to string, limit, maxBytes int) ([]store.Pair, error) {
	e, err := w.engine(namespace)
	if err != nil {
		return nil, err
	}
	now, err := e.Snapshot()
	if err != nil {
		return nil, err
	}
	defer now.Close()
	return now.ScanBytes(from, to, limit, maxBytes)
}

// finish closes the engines, after which the transaction is its opener's again.
func (w *whole) finish() (err error) {
	for _, e := range w.engines {
		err = cmp.Or(err, e.Close())
	}
	return err
}

// Query runs a statement that only reads, outside any transaction. It does not take
// one of the connections for data, of which a migration may hold the only one.
func (d *Database) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return d.pools.Load().snapshots.Query(ctx, sql, args...)
}

// snapshot is a read-only transaction, which holds a connection until it is closed.
type snapshot struct{ *whole }

// Snapshot fixes every namespace's records at this moment, until it is closed.
func (d *Database) Snapshot(ctx context.Context) (store.Snapshot, error) {
	starting, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	tx, err := d.pools.Load().snapshots.BeginTx(starting, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	if err != nil {
		return nil, unavailable(err)
	}
	w, err := openWhole(ctx, tx, engine.Options{Cache: d.cache, ReadOnly: true})
	if err != nil {
		snapshot{w}.Close()
		return nil, err
	}
	return snapshot{w}, nil
}

func (s snapshot) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.tx != nil {
		ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
		defer cancel()
		_ = s.tx.Rollback(ctx) // failing, it closes the connection, which does as well
		s.tx = nil
	}
}
