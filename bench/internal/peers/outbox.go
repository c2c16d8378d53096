package peers

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/postgres"
	"github.com/halfway/halfway/bench/internal/site"
)

const (
	// More backends than this only slow PostgreSQL down; more producers queue for them.
	outboxConnections = 64
	RelayBatch        = 1000
	relayPause        = 5 * time.Millisecond

	OutboxSchema = `
		CREATE TABLE outbox (id bigserial PRIMARY KEY, tx_id text, topic text NOT NULL, key text, body bytea NOT NULL);
		ALTER TABLE outbox ALTER body SET STORAGE EXTERNAL, SET (vacuum_truncate = off)`
	OutboxInsert = `INSERT INTO outbox (tx_id, topic, key, body) VALUES ($1, $2, $3, $4)`
	OutboxTake   = `DELETE FROM outbox WHERE id = ANY (ARRAY (SELECT id FROM outbox ORDER BY id LIMIT $1)) RETURNING `

	// The table is empty whenever it is analysed, which would lead the planner to scan its dead rows.
	RelaySettings = "&enable_seqscan=off&jit=off"
	// vacuumWarmup lets vacuum begin, so that inserts reuse space.
	vacuumWarmup = 3 * time.Second
)

// An outbox takes one synced insert a message. Its relay reads and deletes in batches, and passes
// them to no broker.
type outbox struct{ postgres.Database }

// StartOutbox starts PostgreSQL with an outbox table, and nothing else.
func StartOutbox(s *site.Site, _ load.Shape) (*load.System, error) {
	db, err := postgres.Start(s, OutboxSchema, postgres.EagerVacuum)
	o := &outbox{db}
	return &load.System{Consume: o.relay, Produce: o.produce, ServerPIDs: []int{db.PID}, MinWarmup: vacuumWarmup}, err
}

func (o *outbox) produce(l *load.Load) error {
	pool, err := o.OpenPool(l.Ctx, outboxConnections)
	if err != nil {
		return err
	}
	return l.Produce(l.Producers, 1, func() (load.Transact, error) {
		var row OutboxEntry
		return func(t load.Turn) error {
			values := row.Values(l, t.First)
			l.Committing(t)
			_, err := pool.Exec(l.Ctx, OutboxInsert, values...)
			return err
		}, nil
	})
}

// An OutboxEntry holds one producer's buffers.
type OutboxEntry struct{ id, key, body []byte }

// Values are those of OutboxInsert, until the next call.
func (e *OutboxEntry) Values(l *load.Load, seq uint64) []any {
	if l.IDs {
		e.id = load.AppendRandomID(e.id[:0])
	}
	if l.Keys {
		e.key = load.AppendKey(e.key[:0], seq)
	}
	e.body = l.AppendBody(e.body[:0], seq)
	return []any{e.id, l.Topic(seq), e.key, e.body}
}

func (o *outbox) relay(l *load.Load) error {
	conn, err := pgx.Connect(l.Ctx, o.URL+RelaySettings)
	if err != nil {
		return err
	}
	l.Spawn(func() error {
		defer conn.Close(l.Ctx)
		limit := min(RelayBatch, l.Window)
		for {
			deleted, _ := conn.Query(l.Ctx, OutboxTake+"body", limit) // deleted.Err repeats the error
			for deleted.Next() {
				if err := l.Receive(deleted.RawValues()[0]); err != nil {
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
