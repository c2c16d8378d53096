// Package pgstore keeps the records of any number of gateways in one PostgreSQL
// cluster, with the leases that give each namespace one owner. It uses plain SQL
// and no session state, so a pooler may stand in between.
package pgstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/engine"
)

const (
	// Connections is the most that one gateway opens, unless its URL sets pool_max_conns.
	Connections = dataConnections + controlConnections + snapshotConnections

	dataConnections     = 12
	controlConnections  = 2
	snapshotConnections = 6
	connectTimeout      = 2 * time.Second
)

// durably and byIndex open a transaction. Each holds for that transaction alone.
const (
	durably = `SELECT set_config('synchronous_commit',
		CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true),
		set_config('client_min_messages', 'warning', true), ` + syncsSQL
	syncsSQL = `current_setting('fsync') = 'on'`
	// A plan made while the table was small would go on scanning it when it is large.
	byIndex = `SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`
)

// Database is one gateway's way to PostgreSQL.
type Database struct {
	// AllowFsyncOff is for services that make writes durable below the server. Set it before any use.
	AllowFsyncOff bool

	config *pgxpool.Config
	pools  atomic.Pointer[pools]
	cache  *engine.Cache
	// cancelledWaits counts commits that PostgreSQL reported as done although it
	// had stopped waiting for the standby. It says so only in a warning.
	cancelledWaits atomic.Int64
}

// Open reads a connection URL, which may list several hosts. It connects later.
func Open(url string) (*Database, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The error may quote the password.
		return nil, errors.New("the PostgreSQL URL is malformed: give one such as postgres://user:password@host1,host2/database")
	}
	d := &Database{config: config, cache: engine.NewCache()}
	config.BeforeConnect = new(lastPrimary).tryFirst
	connection := config.ConnConfig
	connection.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	if connection.ConnectTimeout == 0 {
		connection.ConnectTimeout = connectTimeout
	}
	if connection.RuntimeParams["application_name"] == "" {
		connection.RuntimeParams["application_name"] = "halfway"
	}
	connection.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Routine == "SyncRepWaitForLSN" {
			d.cancelledWaits.Add(1)
		}
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = dataConnections
	}
	first, err := newPools(config)
	d.pools.Store(first)
	return d, err
}

func (d *Database) data() *pgxpool.Pool    { return d.pools.Load().data }
func (d *Database) control() *pgxpool.Pool { return d.pools.Load().control }

// Reconnect drops every connection, since after a failover they all lead to the wrong
// server. It takes new pools: a connection keeps its place in one until it has closed.
func (d *Database) Reconnect() {
	fresh, _ := newPools(d.config) // it worked for Open
	d.pools.Swap(fresh).close()
}

// Close closes the connections, once the stores and snapshots are closed.
func (d *Database) Close() {
	select {
	case <-d.pools.Load().close():
	case <-time.After(time.Second):
	}
}

type sender interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// send runs the statements as one transaction, in one round trip.
func send(ctx context.Context, to sender, statements *pgx.Batch) error {
	return unavailable(to.SendBatch(ctx, statements).Close())
}

// commit is send for statements that must survive a failover.
func (d *Database) commit(ctx context.Context, to sender, statements *pgx.Batch) error {
	// It goes first, so that as little as possible is still to arrive once a row is locked.
	opening, syncs := &pgx.QueuedQuery{SQL: durably}, false
	opening.QueryRow(func(row pgx.Row) error { return row.Scan(nil, nil, &syncs) })
	statements.QueuedQueries = slices.Insert(statements.QueuedQueries, 0, opening)
	cancelled := d.cancelledWaits.Load()
	if err := send(ctx, to, statements); err != nil {
		return err
	}
	if d.cancelledWaits.Load() != cancelled {
		return unavailable(errors.New("the wait for the synchronous standby was cancelled"))
	}
	return d.checkSyncs(syncs)
}

// ErrFsyncOff marks a server whose commits cannot be relied on.
var ErrFsyncOff = errors.New("PostgreSQL has fsync off, so a power loss could destroy acknowledged writes: " +
	"turn it on or, for a service that syncs below the server, give --allow-fsync-off")

func (d *Database) checkSyncs(syncs bool) error {
	if syncs || d.AllowFsyncOff {
		return nil
	}
	return unavailable(ErrFsyncOff)
}

func unavailable(err error) error {
	if err == nil || errors.Is(err, store.ErrCorrupt) || errors.Is(err, store.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
}
