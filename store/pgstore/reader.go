package pgstore

import (
	"bytes"
	"context"
	"math"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/halfway/halfway/store"
)

// statementTimeout ends a wait for a server that has gone silent.
const statementTimeout = 10 * time.Second

// reader implements store.Reader on whatever runs its statements.
type reader struct {
	run func(statements *pgx.Batch) error
}

func (r reader) pairs(sql string, args ...any) (pairs []store.Pair, err error) {
	var statements pgx.Batch
	statements.Queue(byIndex)
	statements.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		pairs, err = pgx.CollectRows(rows, scanPair)
		return err
	})
	if err := r.run(&statements); err != nil {
		return nil, err
	}
	return pairs, nil
}

func scanPair(row pgx.CollectableRow) (pair store.Pair, err error) {
	var key, sealed []byte
	if err = row.Scan(&key, &sealed); err == nil {
		pair.Key = string(key)
		pair.Value, err = store.Unseal(pair.Key, sealed)
	}
	return pair, err
}

func (r reader) Get(keys ...string) ([][]byte, error) {
	wanted := make([][]byte, len(keys))
	for i, key := range keys {
		wanted[i] = []byte(key)
	}
	pairs, err := r.pairs(`SELECT key, value FROM halfway_records WHERE key = ANY($1)`, wanted)
	if err != nil {
		return nil, err
	}
	found := make(map[string][]byte, len(pairs))
	for _, pair := range pairs {
		found[pair.Key] = pair.Value
	}
	values, seen := make([][]byte, len(keys)), make(map[string]bool, len(keys))
	for i, key := range keys {
		values[i] = found[key]
		if seen[key] {
			values[i] = bytes.Clone(values[i])
		}
		seen[key] = true
	}
	return values, nil
}

func (r reader) Scan(from, to string, limit int) ([]store.Pair, error) {
	return r.pairs(`SELECT key, value FROM halfway_records WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3`,
		[]byte(from), []byte(to), max(limit, 0))
}

// ScanBytes implements store.Snapshot. A value's length is known without reading it.
func (r reader) ScanBytes(from, to string, limit, maxBytes int) ([]store.Pair, error) {
	return r.pairs(`SELECT key, value FROM (
			SELECT key, value, sum(length(value) - $5) OVER (ORDER BY key) - (length(value) - $5) AS before
			FROM (SELECT key, value FROM halfway_records WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3) page
		) sized WHERE before <= $4 ORDER BY key`,
		[]byte(from), []byte(to), max(limit, 0), min(maxBytes, math.MaxInt32), store.SealBytes)
}

// snapshot is a read-only transaction, which holds a connection until it is closed.
type snapshot struct {
	reader
	mutex   sync.Mutex
	tx      pgx.Tx
	unwatch func() bool
}

// Snapshot fixes every namespace's records at this moment, until it is closed or ctx is done.
func (d *Database) Snapshot(ctx context.Context) (store.Snapshot, error) {
	starting, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	// The moment is that of the first statement.
	tx, err := d.pools.Load().snapshots.BeginTx(starting, pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1`})
	if err != nil {
		return nil, unavailable(err)
	}
	s := &snapshot{tx: tx}
	s.run = func(statements *pgx.Batch) error {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.tx == nil || ctx.Err() != nil {
			return store.ErrClosed
		}
		bounded, cancel := context.WithTimeout(ctx, statementTimeout)
		defer cancel()
		return send(bounded, s.tx, statements)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.unwatch = context.AfterFunc(ctx, s.Close)
	return s, nil
}

func (s *snapshot) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.tx != nil {
		ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
		defer cancel()
		_ = s.tx.Rollback(ctx) // failing, it closes the connection, which does as well
		s.tx = nil
		s.unwatch()
	}
}
