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
	"sync/atomic"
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
	// These two together are within the 10 s that Docker gives before it kills.
	defaultShutdownDelay = 4 * time.Second
	shutdownTimeout      = 5 * time.Second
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

// shutdownDelay is zero by default where no other machine can take the traffic.
func (g *gateway) shutdownDelay() time.Duration {
	switch {
	case g.ShutdownDelay != nil:
		return *g.ShutdownDelay
	case g.Postgres == "" || g.listener.Addr().(*net.TCPAddr).IP.IsLoopback():
		return 0
	}
	return defaultShutdownDelay
}

// closingWhen ends each connection with its next answer, so that its client connects anew, to a
// gateway that is ready. Closing an idle connection instead could lose a request that is on its way.
func closingWhen(leaving *atomic.Bool, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if leaving.Load() && r.Header.Get("Upgrade") == "" {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
}

// serve closes the host. The log's arguments say where the data is.
func (g *gateway) serve(ctx context.Context, host cluster.Host, where ...any) (err error) {
	defer func() { err = cmp.Or(err, host.Close()) }()
	g.metrics.Watch(host.Brokers, g.disk)
	g.metrics.Gauge("halfway_connections", "Open inbound connections.", g.descriptors.Connections)
	g.metrics.Gauge("halfway_connections_limit", "Most inbound connections.", g.descriptors.Inbound)
	listener, scheme := g.secure(g.descriptors.Limit(g.listener.(*net.TCPListener), g.TLSCert == ""))
	root, err := adminToken(g.Config, listener.Addr())
	if err != nil {
		return err
	}
	sockets := ws.NewServer(g.Heartbeat)
	handler, err := handlers.New(handlers.Config{
		Namespaces: fencedHost{host, g.Fences}, Sockets: sockets, Metrics: g.metrics, Descriptors: g.descriptors,
		Version: g.Version, AllowOrigins: g.AllowOrigins, Log: g.Log, Starting: g.startup.get,
		AdminToken: root, PreviousAdminToken: g.PreviousAdminToken,
	})
	if err != nil {
		return err
	}
	var leaving atomic.Bool
	server := &http.Server{
		Handler: closingWhen(&leaving, handler), ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
		WriteTimeout: requestTimeout + api.MaxWait, MaxHeaderBytes: maxHeaderBytes, ConnContext: capacity.ConnContext,
		ErrorLog: slog.NewLogLogger(g.Log.Handler(), slog.LevelWarn),
	}
	closeUnusedAtShutdown(server)
	g.startup.finish()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	g.Log.Info("listening", append([]any{"url", scheme + "://" + listener.Addr().String(), "version", g.Version}, where...)...)
	g.warnOfIdleFences(host)

	select {
	case <-ctx.Done():
		if delay := g.shutdownDelay(); delay > 0 {
			g.Log.Info("no longer ready, and serving on until traffic has moved", "for", api.FormatDuration(delay))
			host.Leave()
			leaving.Store(true)
			select {
			case <-time.After(delay):
			case <-host.Failed():
			}
		}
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
