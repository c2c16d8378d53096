package pgstore

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// pools are a gateway's connections. Leases and snapshots have their own, so
// that neither a burst of reads nor a backup can cost a lease.
type pools struct{ data, control, snapshots *pgxpool.Pool }

// newPools connects later. It fails only for a pool size below one.
func newPools(config *pgxpool.Config) (p *pools, err error) {
	p = new(pools)
	for pool, size := range map[**pgxpool.Pool]int32{&p.data: config.MaxConns, &p.control: controlConnections, &p.snapshots: snapshotConnections} {
		sized := config.Copy()
		sized.MaxConns = size
		if *pool, err = pgxpool.NewWithConfig(context.Background(), sized); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// close returns at once, since a connection to a silent server takes long to close.
func (p *pools) close() (closed <-chan struct{}) {
	var closing sync.WaitGroup
	for _, pool := range []*pgxpool.Pool{p.data, p.control, p.snapshots} {
		closing.Go(pool.Close)
	}
	done := make(chan struct{})
	go func() {
		closing.Wait()
		close(done)
	}()
	return done
}

// lastPrimary is the host and port that last took writes. A URL's hosts are tried in
// order, so a former primary that is silent would otherwise delay every new connection.
type lastPrimary struct{ atomic.Pointer[string] }

// tryFirst changes one connection's configuration.
func (l *lastPrimary) tryFirst(_ context.Context, config *pgx.ConnConfig) error {
	if last := l.Load(); last != nil {
		rank := func(host *pgconn.FallbackConfig) int {
			if net.JoinHostPort(host.Host, strconv.Itoa(int(host.Port))) == *last {
				return 0
			}
			return 1
		}
		hosts := slices.Insert(config.Fallbacks, 0, &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig})
		slices.SortStableFunc(hosts, func(a, b *pgconn.FallbackConfig) int { return rank(a) - rank(b) })
		config.Host, config.Port, config.TLSConfig, config.Fallbacks = hosts[0].Host, hosts[0].Port, hosts[0].TLSConfig, hosts[1:]
	}

	// A connection knows only its server's address.
	names, lookUp := map[string]string{}, config.LookupFunc
	config.LookupFunc = func(ctx context.Context, name string) ([]string, error) {
		addresses, err := lookUp(ctx, name)
		for _, address := range addresses {
			names[address] = name
		}
		return addresses, err
	}
	config.AfterConnect = func(_ context.Context, conn *pgconn.PgConn) error {
		if address, port, err := net.SplitHostPort(conn.Conn().RemoteAddr().String()); err == nil {
			l.Store(new(net.JoinHostPort(names[address], port)))
		}
		return nil
	}
	return nil
}
