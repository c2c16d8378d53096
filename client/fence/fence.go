// Package fence ties messages to transactions in PostgreSQL, MySQL, MariaDB or SQLite.
//
// A check that answers "no order row, so roll back" loses a message whenever the
// order's transaction is only slow. Here the check takes part in the race instead.
// The business transaction first inserts (txId, 'commit') into a table, and the
// check inserts (txId, 'rollback'). The primary key lets one of them win for good.
package fence

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halfway/halfway/client"
)

const (
	defaultDeadline  = 5 * time.Minute
	defaultCheckWait = 3 * time.Second
	defaultPatience  = time.Second
)

var validPrefix = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,39}$`)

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
	db      *sql.DB
	dialect Dialect
	client  *client.Client
	options Options

	down      atomic.Bool   // Send found the gateway away, and the relay has not reached it since
	carried   chan struct{} // wakes the relay
	stopRelay context.CancelFunc
	stopped   chan struct{}
	warned    sync.Once
}

// Open creates the tables if they are missing, and starts the relay, which runs
// until Close. The database must be the primary. The gateway may be down.
func Open(ctx context.Context, db *sql.DB, dialect Dialect, c *client.Client, options Options) (*Fence, error) {
	options.Patience = cmp.Or(options.Patience, defaultPatience)
	options.Deadline = cmp.Or(options.Deadline, defaultDeadline)
	options.CheckWait = cmp.Or(options.CheckWait, defaultCheckWait)
	options.TablePrefix = cmp.Or(options.TablePrefix, defaultPrefix)
	switch {
	case dialect != Postgres && dialect != MySQL && dialect != SQLite:
		return nil, fmt.Errorf("the dialect is %q: give %q, %q or %q", dialect, Postgres, MySQL, SQLite)
	case !validPrefix.MatchString(options.TablePrefix):
		return nil, fmt.Errorf("TablePrefix is %q: give a letter, then up to 39 letters, digits and underscores", options.TablePrefix)
	case min(options.Patience, options.Deadline, options.CheckWait) < 0:
		return nil, errors.New("a duration in the options is negative: give a positive one, or zero for the default")
	}
	f := &Fence{db: db, dialect: dialect, client: c, options: options, carried: make(chan struct{}, 1), stopped: make(chan struct{})}
	if err := f.checkSQLite(ctx); err != nil {
		return nil, err
	}
	if err := f.ensureTables(ctx); err != nil {
		return nil, err
	}
	ctx, f.stopRelay = context.WithCancel(context.WithoutCancel(ctx))
	go f.relay(ctx)
	return f, nil
}

// Close stops the relay. Messages that rows still carry wait for the next one.
func (f *Fence) Close() {
	f.stopRelay()
	<-f.stopped
}

func (f *Fence) checkSQLite(ctx context.Context) error {
	if f.dialect != SQLite || f.db.Stats().MaxOpenConnections == 1 {
		return nil
	}
	var busyTimeout int
	var file string
	if err := f.db.QueryRowContext(ctx, "SELECT timeout, file FROM pragma_busy_timeout, pragma_database_list WHERE name = 'main'").Scan(&busyTimeout, &file); err != nil {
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

// ensureTables looks first, since a service's login often may not create tables.
func (f *Fence) ensureTables(ctx context.Context) error {
	look := func() error {
		return f.query(ctx, nil, "SELECT tx_id, outcome, settled_at, relay_at, messages, topic, consumer_group, message_id, handled_at "+
			"FROM {prefix}_fence, {prefix}_inbox WHERE 1 = 0")
	}
	if look() == nil {
		return nil
	}
	failure := f.transact(ctx, nil, func(tx *sql.Tx) error {
		for _, statement := range f.dialect.Schema(f.options.TablePrefix) {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
	// A failure is no matter if another process made them at the same moment.
	if err := look(); err != nil {
		return fmt.Errorf("create the tables %s_fence and %[1]s_inbox (Dialect.Schema has their SQL): %w", f.options.TablePrefix, cmp.Or(failure, err))
	}
	return nil
}

func (f *Fence) transact(ctx context.Context, options *sql.TxOptions, work func(*sql.Tx) error) error {
	tx, err := f.db.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// exec runs one statement in a transaction of its own, whatever the session's autocommit.
func (f *Fence) exec(ctx context.Context, statement string, args ...any) error {
	return f.transact(ctx, f.dialect.readCommitted(false), func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, f.sql(statement), args...)
		return err
	})
}

// query calls scan for each committed row. Scan must not use the database.
func (f *Fence) query(ctx context.Context, scan func(*sql.Rows) error, statement string, args ...any) error {
	return f.transact(ctx, f.dialect.readCommitted(true), func(tx *sql.Tx) error {
		rows, err := tx.QueryContext(ctx, f.sql(statement), args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// updateRows runs a statement that ends in "WHERE tx_id" on the given rows. Args come first.
func (f *Fence) updateRows(ctx context.Context, ids []any, statement string, args ...any) error {
	if len(ids) == 0 {
		return nil
	}
	return f.exec(ctx, statement+among(len(ids)), append(args, ids...)...)
}
