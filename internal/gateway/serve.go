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
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/handlers"
	"github.com/halfway/halfway/internal/access"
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
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("--listen is %q: give a host and a port, as in 127.0.0.1:8080", address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use: stop what is listening there, or pick another port with --listen", address)
	}
	return listener, err
}

// onlyDefault routes for a gateway that has one namespace.
func onlyDefault(core *broker.Broker) func(string) (*broker.Broker, http.Handler, error) {
	return func(namespace string) (*broker.Broker, http.Handler, error) {
		if namespace != access.DefaultNamespace {
			return nil, nil, nil
		}
		return core, nil, nil
	}
}

func running(core *broker.Broker) bool {
	select {
	case <-core.Draining():
	case <-core.Stopped():
	default:
		return true
	}
	return false
}

func serve(ctx context.Context, config Config, listener net.Listener, parts parts) (err error) {
	listener, scheme, err := secure(config, parts.descriptors.Limit(listener.(*net.TCPListener), config.TLSCert == ""))
	if err != nil {
		return err
	}
	root, err := adminToken(config, listener.Addr())
	if err != nil {
		return err
	}
	core, sockets := parts.core, ws.NewServer(config.Heartbeat, parts.descriptors.Last)
	handler, err := handlers.New(handlers.Config{
		Route: onlyDefault(core), Ready: func() bool { return running(core) },
		Sockets: sockets, Metrics: parts.metrics, Descriptors: parts.descriptors,
		Version: config.Version, AllowOrigins: config.AllowOrigins, AdminToken: root, Log: config.Log,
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
	go func() { failed <- server.Serve(listener) }()
	config.Log.Info("listening", "url", scheme+"://"+listener.Addr().String(), "data", config.Data, "version", config.Version)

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
