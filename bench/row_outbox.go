package main

import (
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

var outboxRow = addRow(row{name: "outbox", title: "PostgreSQL outbox", kind: peer, needsTools: true, start: startOutbox})

const (
	// More backends than this only slow PostgreSQL down; more producers queue for them.
	outboxConnections = 64
	relayBatch        = 1000
	relayPause        = 5 * time.Millisecond

	outboxSchema = `
		CREATE TABLE outbox (id bigserial PRIMARY KEY, tx_id text, topic text NOT NULL, key text, body bytea NOT NULL);
		ALTER TABLE outbox ALTER body SET STORAGE EXTERNAL`
	outboxInsert = `INSERT INTO outbox (tx_id, topic, key, body) VALUES ($1, $2, $3, $4)`
	outboxRelay  = `DELETE FROM outbox WHERE id = ANY (ARRAY (SELECT id FROM outbox ORDER BY id LIMIT $1)) RETURNING body`
)

// An outbox takes one synced insert a message. Its relay reads and deletes in batches, and passes
// them to no broker.
type outbox struct{ url string }

func startOutbox(s *site) (*system, error) {
	url, pid, err := startPostgres(s, outboxSchema, "--autovacuum_naptime=1s")
	o := &outbox{url: url}
	return &system{consume: o.relay, produce: o.produce, serverPIDs: []int{pid}}, err
}

func (o *outbox) produce(l *load) error {
	pool, err := pgxpool.New(l.ctx, fmt.Sprintf("%s&pool_max_conns=%d", o.url, outboxConnections))
	if err != nil {
		return err
	}
	defer pool.Close()
	return l.produce(l.producers, 1, func() (transact, error) {
		var id, key, body []byte
		return func(t turn) error {
			if l.ids {
				id = appendRandomID(id[:0])
			}
			if l.keys {
				key = appendKey(key[:0], t.first)
			}
			body = l.appendBody(body[:0], t.first)
			l.committing(t)
			_, err := pool.Exec(l.ctx, outboxInsert, id, l.topic(t.first), key, body)
			return err
		}, nil
	})
}

func (o *outbox) relay(l *load) error {
	// The table is empty whenever it is analysed, which would lead the planner to scan its dead rows.
	conn, err := pgx.Connect(l.ctx, o.url+"&enable_seqscan=off&jit=off")
	if err != nil {
		return err
	}
	l.spawn(func() error {
		defer conn.Close(l.ctx)
		limit := min(relayBatch, l.window)
		for {
			deleted, _ := conn.Query(l.ctx, outboxRelay, limit) // deleted.Err repeats the error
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
