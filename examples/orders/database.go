package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
)

// database is one service's own database, with its fence.
type database struct {
	db    *sql.DB
	fence *fence.Fence
}

// openDatabase uses PostgreSQL if it has a URL for it, and otherwise the SQLite file.
func openDatabase(ctx context.Context, postgres, file string, c *client.Client, options fence.Options, schema ...string) (d database, err error) {
	driver, dialect, source, connections := "pgx", fence.Postgres, postgres, 24
	if postgres == "" {
		// SQLite has one writer, and a queue for one connection is fairer than its busy wait.
		driver, dialect, connections = "sqlite", fence.SQLite, 1
		source = "file:" + url.PathEscape(file) + "?_pragma=busy_timeout(10000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)"
	} else if !strings.HasPrefix(postgres, "postgres://") && !strings.HasPrefix(postgres, "postgresql://") {
		return d, errors.New("a database URL must begin with postgres://; leave it out for SQLite")
	}
	if d.db, err = sql.Open(driver, source); err != nil {
		return d, err
	}
	d.db.SetMaxOpenConns(connections)
	d.db.SetMaxIdleConns(connections)
	for _, statement := range schema {
		if _, err := d.db.ExecContext(ctx, statement); err != nil {
			return d, errors.Join(fmt.Errorf("prepare the %s database: %w", dialect, err), d.db.Close())
		}
	}
	if d.fence, err = fence.Open(ctx, d.db, dialect, c, options); err != nil {
		return d, errors.Join(err, d.db.Close())
	}
	return d, nil
}

func (d database) close() {
	d.fence.Close()
	_ = d.db.Close() // every transaction has ended
}

// bySKU reads rows of a SKU and a number.
func (d database) bySKU(ctx context.Context, query string) (map[string]int, error) {
	rows, err := d.db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	counts := map[string]int{}
	for rows.Next() {
		var sku string
		var count int
		if err := rows.Scan(&sku, &count); err != nil {
			return nil, err
		}
		counts[sku] = count
	}
	return counts, rows.Err()
}
