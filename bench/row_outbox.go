package main

import (
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// More backends than this only slow PostgreSQL down; more producers queue for them.
	outboxConnections = 64
	relayBatch        = 1000
	relayPause        = 5 * time.Millisecond

	outboxSchema = `
		CREATE TABLE outbox (id bigserial PRIMARY KEY, tx_id text, topic text NOT NULL, key text, body bytea NOT NULL);
		ALTER TABLE outbox ALTER body SET STORAGE EXTERNAL, SET (vacuum_truncate = off)`
	outboxInsert = `INSERT INTO outbox (tx_id, topic, key, body) VALUES ($1, $2, $3, $4)`
	outboxTake   = `DELETE FROM outbox WHERE id = ANY (ARRAY (SELECT id FROM outbox ORDER BY id LIMIT $1)) RETURNING `

	// The table is empty whenever it is analysed, which would lead the planner to scan its dead rows.
	relaySettings = "&enable_seqscan=off&jit=off"
	// vacuumWarmup lets vacuum begin, so that inserts reuse space.
	vacuumWarmup = 3 * time.Second
)

// An outbox takes one synced insert a message. Its relay reads and deletes in batches, and passes
// them to no broker.
type outbox struct{ database }

func startOutbox(s *site, _ shape) (*system, error) {
	db, err := startPostgres(s, outboxSchema, eagerVacuum)
	o := &outbox{db}
	return &system{consume: o.relay, produce: o.produce, serverPIDs: []int{db.pid}, minWarmup: vacuumWarmup}, err
}

func (o *outbox) produce(l *load) error {
	pool, err := o.openPool(l.ctx, outboxConnections)
	if err != nil {
		return err
	}
	return l.produce(l.producers, 1, func() (transact, error) {
		var row outboxEntry
		return func(t turn) error {
			values := row.values(l, t.first)
			l.committing(t)
			_, err := pool.Exec(l.ctx, outboxInsert, values...)
			return err
		}, nil
	})
}

// An outboxEntry holds one producer's buffers.
type outboxEntry struct{ id, key, body []byte }

// values are those of outboxInsert, until the next call.
func (e *outboxEntry) values(l *load, seq uint64) []any {
	if l.ids {
		e.id = appendRandomID(e.id[:0])
	}
	if l.keys {
		e.key = appendKey(e.key[:0], seq)
	}
	e.body = l.appendBody(e.body[:0], seq)
	return []any{e.id, l.topic(seq), e.key, e.body}
}

func (o *outbox) relay(l *load) error {
	conn, err := pgx.Connect(l.ctx, o.url+relaySettings)
	if err != nil {
		return err
	}
	l.spawn(func() error {
		defer conn.Close(l.ctx)
		limit := min(relayBatch, l.window)
		for {
			deleted, _ := conn.Query(l.ctx, outboxTake+"body", limit) // deleted.Err repeats the error
			for deleted.Next() {
				if err := l.receive(deleted.RawValues()[0]); err != nil {
					return err
				}
			}
			if err := deleted.Err(); err != nil {
				return err
			}
			if deleted.CommandTag().RowsAffected() < int64(limit) {
				time.Sleep(relayPause)
			}
		}
	})
	return nil
}
