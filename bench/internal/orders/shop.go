// Package orders drives whole orders: a business row in PostgreSQL, and a message that reaches a consumer.
package orders

import (
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/postgres"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

const (
	ordersSchema = `CREATE TABLE orders (id bigint PRIMARY KEY, customer bigint NOT NULL, cents bigint NOT NULL, placed_at timestamptz NOT NULL DEFAULT now())`
	ordersInsert = `INSERT INTO orders (id, customer, cents) VALUES ($1, $2, $3)`

	// The count of deleted rows lags by a few seconds.
	shopCounters = `SELECT (pg_current_wal_lsn() - '0/0')::float8, (SELECT sum(n_tup_del) FROM pg_stat_user_tables)::float8`
)

var (
	WALPerOrder     = report.Metric{Heading: "WAL bytes an order"}
	DeletedPerOrder = report.Metric{Heading: "Rows deleted an order", Decimals: 2}
)

// A shop is the business database. Both sides of the comparison place their orders through it, so
// that they differ in one statement.
type shop struct {
	postgres.Database
	pool *pgxpool.Pool
}

func openShop(s *site.Site) (*shop, error) {
	db, err := postgres.Start(s, ordersSchema, postgres.EagerVacuum)
	if err != nil {
		return nil, err
	}
	pool, err := db.OpenPool(s.Ctx, postgres.ServiceConnections)
	return &shop{db, pool}, err
}

// place commits an order with the row that stands for its message, in two round trips.
func (p *shop) place(l *load.Load, t load.Turn, insert string, args ...any) error {
	conn, err := p.pool.Acquire(l.Ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	var statements pgx.Batch
	statements.Queue("BEGIN")
	statements.Queue(insert, args...)
	statements.Queue(ordersInsert, t.First, t.First%1000, 100+t.First%9900)
	if err := conn.SendBatch(l.Ctx, &statements).Close(); err != nil {
		return err
	}
	l.Committing(t)
	_, err = conn.Exec(l.Ctx, "COMMIT")
	return err
}

func (p *shop) counters(l *load.Load) (report.Figures, error) {
	var wal, deleted float64
	err := p.pool.QueryRow(l.Ctx, shopCounters).Scan(&wal, &deleted)
	return report.Figures{WALPerOrder: wal, DeletedPerOrder: deleted}, err
}
