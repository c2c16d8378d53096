// Package gateway starts the parts of a serving gateway, and stops them in order.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/handlers"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/internal/metrics"
	"github.com/halfway/halfway/store/badgerstore"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/txn/checker"
	"github.com/halfway/halfway/ws"
)

const (
	headerTimeout  = 10 * time.Second
	requestTimeout = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 32 << 10
	// shutdownTimeout is within the 10 s that Docker gives before it kills.
	shutdownTimeout = 5 * time.Second
)

// Config is a gateway's settings.
type Config struct {
	Listen         string
	Data           string
	Checks         txn.CheckSettings
	Retention      time.Duration
	Heartbeat      time.Duration
	MinFreeDisk    int64
	MaxConnections int
	AllowOrigins   []string
	AllowTargets   []netip.Prefix
	Version        string
	Log            *slog.Logger
}

// Run serves until ctx is done or a write fails.
func Run(ctx context.Context, config Config) (err error) {
	listener, err := listen(ctx, config.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	own, err := checker.OwnAddresses(listener.Addr().(*net.TCPAddr).AddrPort())
	if err != nil {
		return err
	}

	data, err := badgerstore.Open(config.Data, config.Log)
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

	measures := metrics.New(config.Version)
	core, err := broker.Open(data, broker.Config{
		Checks: config.Checks, Retention: config.Retention, Log: config.Log,
		Guard:    checker.Guard{Own: own, Allowed: config.AllowTargets},
		MaxCalls: descriptors.Outbound / 2, // as many again may be idle
		Disk:     disk.Latest, OnBatch: measures.OnBatch, OnCheck: measures.OnCheck,
	})
	if err != nil {
		return fmt.Errorf("open %s: %w", config.Data, err)
	}
	defer func() { err = cmp.Or(err, core.Close()) }()
	measures.Watch(func() map[string]*broker.Broker { return map[string]*broker.Broker{"default": core} }, disk.Latest)
	measures.Gauge("halfway_connections", "Open inbound connections.", descriptors.Connections)
	measures.Gauge("halfway_connections_limit", "Most inbound connections.", descriptors.Inbound)
	return serve(ctx, config, descriptors.Limit(listener.(*net.TCPListener), true), handlers.Config{
		Broker: core, Sockets: ws.NewServer(core, config.Heartbeat, descriptors.Last), Metrics: measures, Descriptors: descriptors,
		Version: config.Version, AllowOrigins: config.AllowOrigins,
	})
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("--listen is %q: give a host and a port, as in 127.0.0.1:8080", address)
	}
	if !handlers.IsLoopback(host) {
		return nil, fmt.Errorf("--listen is %q: the gateway has no login, so give a loopback address such as 127.0.0.1:8080", address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use: stop what is listening there, or pick another port with --listen", address)
	}
	return listener, err
}

func serve(ctx context.Context, config Config, listener net.Listener, served handlers.Config) (err error) {
	core, sockets := served.Broker, served.Sockets
	handler, err := handlers.New(served)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
		WriteTimeout: requestTimeout + api.MaxWait, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	config.Log.Info("listening", "url", "http://"+listener.Addr().String(), "data", config.Data, "version", config.Version)

	select {
	case <-ctx.Done():
	case <-core.Stopped():
	case err = <-failed:
	}
	config.Log.Info("stopping")
	core.Drain()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		_ = server.Close() // whoever is left is too slow to wait for
	}
	sockets.Wait()
	return err
}
