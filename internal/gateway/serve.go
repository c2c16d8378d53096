package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/handlers"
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

func serve(ctx context.Context, config Config, listener net.Listener, parts parts) (err error) {
	core, sockets := parts.core, ws.NewServer(parts.core, config.Heartbeat, parts.descriptors.Last)
	handler, err := handlers.New(handlers.Config{
		Broker: core, Sockets: sockets, Metrics: parts.metrics, Descriptors: parts.descriptors,
		Version: config.Version, AllowOrigins: config.AllowOrigins,
	})
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
		WriteTimeout: requestTimeout + api.MaxWait, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(parts.descriptors.Limit(listener.(*net.TCPListener), true)) }()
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
