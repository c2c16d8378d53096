package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/cluster"
	"github.com/halfway/halfway/handlers"
	"github.com/halfway/halfway/internal/capacity"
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

func listen(ctx context.Context, config Config) (net.Listener, error) {
	address := config.Listen
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use: stop what is listening there, or pick another port with --listen", address)
	}
	return listener, err
}

// closeUnusedAtShutdown spares a shutdown the wait for connections that clients
// opened in advance and never used.
func closeUnusedAtShutdown(server *http.Server) {
	var unused sync.Map
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else if state != http.StateIdle {
			unused.Delete(conn)
		}
	}
	server.RegisterOnShutdown(func() {
		for conn := range unused.Range {
			_ = conn.(net.Conn).Close()
		}
	})
}

// serve closes the host. The log's arguments say where the data is.
func (g *gateway) serve(ctx context.Context, host cluster.Host, where ...any) (err error) {
	defer func() { err = cmp.Or(err, host.Close()) }()
	g.metrics.Watch(host.Brokers, g.disk)
	g.metrics.Gauge("halfway_connections", "Open inbound connections.", g.descriptors.Connections)
	g.metrics.Gauge("halfway_connections_limit", "Most inbound connections.", g.descriptors.Inbound)
	listener, scheme, err := secure(g.Config, g.descriptors.Limit(g.listener.(*net.TCPListener), g.TLSCert == ""))
	if err != nil {
		return err
	}
	root, err := adminToken(g.Config, listener.Addr())
	if err != nil {
		return err
	}
	sockets := ws.NewServer(g.Heartbeat)
	handler, err := handlers.New(handlers.Config{
		Namespaces: host, Sockets: sockets, Metrics: g.metrics, Descriptors: g.descriptors,
		Version: g.Version, AllowOrigins: g.AllowOrigins, AdminToken: root, Log: g.Log, Starting: g.startup.get,
	})
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
		WriteTimeout: requestTimeout + api.MaxWait, MaxHeaderBytes: maxHeaderBytes, ConnContext: capacity.ConnContext,
		ErrorLog: slog.NewLogLogger(g.Log.Handler(), slog.LevelWarn),
	}
	closeUnusedAtShutdown(server)
	g.startup.finish()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	g.Log.Info("listening", append([]any{"url", scheme + "://" + listener.Addr().String(), "version", g.Version}, where...)...)

	select {
	case <-ctx.Done():
	case <-host.Failed():
	case err = <-failed:
	}
	g.Log.Info("stopping")
	host.Drain()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		_ = server.Close() // whoever is left is too slow to wait for
	}
	sockets.Wait()
	return err
}
