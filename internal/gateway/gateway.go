// Package gateway starts the parts of a serving gateway, and stops them in order.
package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/internal/metrics"
	"github.com/halfway/halfway/txn/checker"
)

// parts are what the HTTP server serves.
type parts struct {
	core        *broker.Broker
	metrics     *metrics.Metrics
	descriptors *capacity.Descriptors
}

// Run serves until ctx is done or a write fails.
func Run(ctx context.Context, config Config) (err error) {
	listener, err := listen(ctx, config)
	if err != nil {
		return err
	}
	defer listener.Close()
	own, err := checker.OwnAddresses(listener.Addr().(*net.TCPAddr).AddrPort())
	if err != nil {
		return err
	}

	data, err := openPlain(config.Data)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, data.Close()) }()
	disk := capacity.NewDisk(data.Space, config.MinFreeDisk, config.Log)
	var watching sync.WaitGroup
	watch, stopWatching := context.WithCancel(ctx)
	watching.Go(func() { disk.Watch(watch) })
	defer watching.Wait()
	defer stopWatching()
	openFiles, err := capacity.OpenFileLimit()
	if err != nil {
		return err
	}
	descriptors, err := capacity.NewDescriptors(openFiles, config.MaxConnections, data.Descriptors)
	if err != nil {
		return err
	}

	guard := checker.Guard{Own: own, Allowed: config.AllowTargets}
	measures := metrics.New(config.Version)
	core, err := broker.Open(data, broker.Config{
		Checks: config.Checks, Retention: config.Retention, Log: config.Log,
		Guard: guard, Resources: broker.NewResources(guard, descriptors.Outbound),
		Disk: disk.Latest, OnBatch: measures.OnBatch, OnCheck: measures.OnCheck,
	})
	if err != nil {
		return fmt.Errorf("open %s: %w", config.Data, err)
	}
	defer func() { err = cmp.Or(err, core.Close()) }()
	measures.Watch(func() map[string]*broker.Broker { return map[string]*broker.Broker{"default": core} }, disk.Latest)
	measures.Gauge("halfway_connections", "Open inbound connections.", descriptors.Connections)
	measures.Gauge("halfway_connections_limit", "Most inbound connections.", descriptors.Inbound)
	return serve(ctx, config, listener, parts{core, measures, descriptors})
}
