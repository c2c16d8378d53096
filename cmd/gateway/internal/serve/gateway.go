// Package serve starts the parts of a serving gateway, and stops them in order.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/cluster"
	"github.com/halfway/halfway/handlers/metrics"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/badgerstore"
	"github.com/halfway/halfway/store/migrate"
	"github.com/halfway/halfway/store/pgstore"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

// gateway is what is being put together.
type gateway struct {
	Config
	listener    net.Listener
	guard       webhook.Guard
	metrics     *metrics.Metrics
	descriptors *capacity.Descriptors
	disk        func() *api.Disk
	startup     startup
	tls         *tls.Config // nil for plain HTTP
}

// Run serves until ctx is done or, on Badger, a write fails.
func Run(ctx context.Context, config Config) (err error) {
	capacity.LimitGarbage()
	capacity.SpareProcessors()
	g := &gateway{Config: config, metrics: metrics.New(config.Version), disk: func() *api.Disk { return nil }}
	if g.listener, err = listen(ctx, config); err != nil {
		return err
	}
	defer g.listener.Close()
	g.guard.Allowed = config.AllowTargets
	if g.guard.Own, err = webhook.OwnAddresses(g.listener.Addr().(*net.TCPAddr).AddrPort()); err != nil {
		return err
	}
	if g.tls, err = loadTLS(config); err != nil {
		return err
	}
	g.answerWhileStarting()
	defer g.startup.finish()
	if config.Postgres != "" {
		return g.runOnPostgres(ctx)
	}
	return g.runOnBadger(ctx)
}

func (g *gateway) runOnBadger(ctx context.Context) (err error) {
	if err := g.migration().Directory(ctx, g.Data); err != nil {
		return err
	}
	g.startup.set("")
	data, err := badgerstore.Open(g.Data, g.Log)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, data.Close()) }()
	if data.Unwitnessed {
		g.Log.Warn("nothing vouches for the data's latest commits, so it starts a new epoch")
		if err := broker.RenewEpochs(data); err != nil {
			return err
		}
	}
	disk := capacity.NewDisk(data.Space, g.MinFreeDisk, g.Log)
	g.disk = disk.Latest
	var watching sync.WaitGroup
	watch, stopWatching := context.WithCancel(ctx)
	watching.Go(func() { disk.Watch(watch) })
	defer watching.Wait()
	defer stopWatching()

	open, err := g.opener(func() int { return badgerstore.Descriptors })
	if err != nil {
		return err
	}
	host, err := cluster.OpenSingle(data, open)
	if err != nil {
		return fmt.Errorf("open %s: %w", g.Data, err)
	}
	return g.serve(ctx, host, "data", g.Data)
}

func (g *gateway) runOnPostgres(ctx context.Context) error {
	address := g.listener.Addr().(*net.TCPAddr)
	if g.AdminToken == "" && !address.IP.IsLoopback() {
		return errors.New("--postgres needs --admin-token beyond loopback: give every gateway the same one")
	}
	if g.Advertise == "" {
		if address.IP.IsUnspecified() {
			return errors.New("--postgres needs --advertise: give the URL at which the other gateways reach this one")
		}
		if g.Advertise = "http://" + address.String(); g.TLSCert != "" {
			g.Advertise = "https://" + address.String()
		}
	}
	database, err := pgstore.Open(g.Postgres)
	if err != nil {
		return err
	}
	defer database.Close()
	database.AllowFsyncOff = g.AllowFsyncOff
	// Each connection may need a second one, to the owner.
	open, err := g.opener(func() int {
		if g.descriptors == nil {
			return pgstore.Connections
		}
		return pgstore.Connections + g.descriptors.Connections()
	})
	if err != nil {
		return err
	}
	node, err := cluster.Join(database, cluster.Config{
		Advertise: g.Advertise, Lease: g.Lease, Open: open, Log: g.Log,
		Migrate: func() error { return g.migratePostgres(ctx, database) },
	})
	if err != nil {
		return err
	}
	g.metrics.WatchCluster(node.Describe)
	return g.serve(ctx, node, "advertise", g.Advertise)
}

func (g *gateway) migration() *migrate.Migration {
	return &migrate.Migration{Upgrade: txn.Upgrade, Log: g.Log, Progress: g.startup.set}
}

// migratePostgres may run after the gateway has begun to serve, if the database was away at first.
func (g *gateway) migratePostgres(ctx context.Context, database *pgstore.Database) error {
	err := g.migration().Postgres(ctx, database)
	if errors.Is(err, migrate.ErrOldGateways) {
		g.startup.set(err.Error())
	} else {
		g.startup.set("")
	}
	return err
}

// opener shares out the descriptors that the store leaves, and returns what starts a namespace.
func (g *gateway) opener(storeNeeds func() int) (cluster.Opener, error) {
	openFiles, err := capacity.OpenFileLimit()
	if err != nil {
		return nil, err
	}
	if g.descriptors, err = capacity.NewDescriptors(openFiles, g.MaxConnections, storeNeeds); err != nil {
		return nil, err
	}
	resources := broker.NewResources(g.guard, g.descriptors.Outbound)
	return func(namespace string, records store.Store) (*broker.Broker, error) {
		log := g.Log
		if namespace != store.DefaultNamespace {
			log = log.With("namespace", namespace)
		}
		return broker.Open(records, broker.Config{
			Checks: g.Checks, Retention: g.Retention, Guard: g.guard, Resources: resources,
			Fences: broker.Fences{Databases: g.Fences[namespace], Keep: g.FenceKeep},
			Disk:   g.disk, OnBatch: g.metrics.OnBatch, OnCheck: g.metrics.OnCheck, OnPush: g.metrics.OnPush, Log: log,
		})
	}, nil
}
