package main

import (
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/halfway/halfway/bench/internal/report"
)

const (
	ordersSchema = `CREATE TABLE orders (id bigint PRIMARY KEY, customer bigint NOT NULL, cents bigint NOT NULL, placed_at timestamptz NOT NULL DEFAULT now())`
	ordersInsert = `INSERT INTO orders (id, customer, cents) VALUES ($1, $2, $3)`

	// The count of deleted rows lags by a few seconds.
	shopCounters = `SELECT (pg_current_wal_lsn() - '0/0')::float8, (SELECT sum(n_tup_del) FROM pg_stat_user_tables)::float8`
)

var (
	walPerOrder     = report.Metric{Heading: "WAL bytes an order"}
	deletedPerOrder = report.Metric{Heading: "Rows deleted an order", Decimals: 2}
)

// A shop is the business database. Both sides of the comparison place their orders through it, so
// that they differ in one statement.
type shop struct {
	database
	pool *pgxpool.Pool
}

func openShop(s *site) (*shop, error) {
	db, err := startPostgres(s, ordersSchema, eagerVacuum)
	if err != nil {
		return nil, err
	}
	pool, err := db.openPool(s.ctx, serviceConnections)
	return &shop{db, pool}, err
}

// place commits an order with the row that stands for its message, in two round trips.
func (p *shop) place(l *load, t turn, insert string, args ...any) error {
	conn, err := p.pool.Acquire(l.ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	var statements pgx.Batch
	statements.Queue("BEGIN")
	statements.Queue(insert, args...)
	statements.Queue(ordersInsert, t.first, t.first%1000, 100+t.first%9900)
	if err := conn.SendBatch(l.ctx, &statements).Close(); err != nil {
		return err
	}
	l.committing(t)
	_, err = conn.Exec(l.ctx, "COMMIT")
	return err
}

func (p *shop) counters(l *load) (report.Figures, error) {
	var wal, deleted float64
	err := p.pool.QueryRow(l.ctx, shopCounters).Scan(&wal, &deleted)
	return report.Figures{walPerOrder: wal, deletedPerOrder: deleted}, err
}
