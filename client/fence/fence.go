// Package fence ties messages to transactions in PostgreSQL, MySQL, MariaDB or SQLite.
//
// The business transaction and the gateway's check race to insert the same key into a table,
// so that a slow transaction can never lose its message. docs/fence.md tells how.
package fence

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence/fencerun"
	"github.com/halfway/halfway/client/fence/fencesql"
)

const (
	defaultDeadline  = 5 * time.Minute
	defaultCheckWait = 3 * time.Second
	defaultPatience  = time.Second
)

// Dialect is a kind of database. Bring your own driver for it.
type Dialect = fencesql.Dialect

// The supported databases.
const (
	Postgres = fencesql.Postgres
	MySQL    = fencesql.MySQL // and MariaDB, with InnoDB
	SQLite   = fencesql.SQLite
)

// Options tune a fence. The zero value is safe.
type Options struct {
	// Outage lets Send succeed while the gateway is down: the fence row carries the
	// messages, and the relay publishes them later under the same txId.
	Outage bool
	// Patience is how long Send waits for the gateway in outage mode. Zero means 1 second.
	Patience time.Duration
	// Deadline is the longest time from a half to its local commit. Zero means 5 minutes.
	Deadline time.Duration
	// CheckWait is how long a check waits for an open transaction before it answers
	// unknown. Keep it under the producer's checkTimeout. Zero means 3 seconds.
	CheckWait time.Duration
	// TxOptions are for the transactions that Send and Once begin.
	TxOptions *sql.TxOptions
	// TablePrefix names the tables PREFIX_fence and PREFIX_inbox. Empty means "halfway".
	// Producers that share a database need one each.
	TablePrefix string
}

// Fence is safe for concurrent use, and any number of processes may share its tables.
type Fence struct {
	tables  *fencesql.Tables
	client  *client.Client
	options Options

	down      atomic.Bool   // Send found the gateway away, and the relay has not reached it since
	carried   chan struct{} // wakes the relay
	stopRelay context.CancelFunc
	stopped   chan struct{}
	warned    sync.Once
}

// Open creates or migrates the tables, and starts the relay, which runs
// until Close. The database must be the primary. The gateway may be down.
func Open(ctx context.Context, db *sql.DB, dialect Dialect, c *client.Client, options Options) (*Fence, error) {
	options.Patience = cmp.Or(options.Patience, defaultPatience)
	options.Deadline = cmp.Or(options.Deadline, defaultDeadline)
	options.CheckWait = cmp.Or(options.CheckWait, defaultCheckWait)
	if min(options.Patience, options.Deadline, options.CheckWait) < 0 {
		return nil, errors.New("a duration in the options is negative: give a positive one, or zero for the default")
	}
	tables, err := fencesql.New(db, dialect, options.TablePrefix)
	if err != nil {
		return nil, err
	}
	if dialect == SQLite {
		if err := checkSQLite(ctx, db); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(tables.PrepareFence(ctx, time.Now().Add(-time.Second)), tables.PrepareInbox(ctx)); err != nil {
		return nil, err
	}
	f := &Fence{tables: tables, client: c, options: options, carried: make(chan struct{}, 1), stopped: make(chan struct{})}
	ctx, f.stopRelay = context.WithCancel(context.WithoutCancel(ctx))
	go f.relay(ctx)
	return f, nil
}

// shared is the part that the gateway runs too.
func (f *Fence) shared() fencerun.Fence {
	return fencerun.Fence{Tables: f.tables, Gateway: fencerun.Remote{Client: f.client}}
}

// Close stops the relay. Messages that rows still carry wait for the next one.
func (f *Fence) Close() {
	f.stopRelay()
	<-f.stopped
}

func checkSQLite(ctx context.Context, db *sql.DB) error {
	if db.Stats().MaxOpenConnections == 1 {
		return nil
	}
	var busyTimeout int
	var file string
	if err := db.QueryRowContext(ctx, "SELECT timeout, file FROM pragma_busy_timeout, pragma_database_list WHERE name = 'main'").Scan(&busyTimeout, &file); err != nil {
		return fmt.Errorf("read SQLite's settings: %w", err)
	}
	if file == "" {
		return errors.New("the SQLite database has no file, so its connections cannot share it safely: call db.SetMaxOpenConns(1)")
	}
	if busyTimeout == 0 {
		return errors.New("SQLite has no busy timeout, so a check and a transaction would fail each other: " +
			"set one in the data source name, such as ?_pragma=busy_timeout(10000), or call db.SetMaxOpenConns(1)")
	}
	return nil
}
