package serve

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/halfway/halfway/handlers"
)

const (
	// A start that takes less than quickStart just keeps its first callers waiting.
	quickStart          = 300 * time.Millisecond
	startingConnections = 16
	startingTimeout     = time.Second
)

// startup says why a gateway cannot serve yet, if there is more to say than that it is loading.
type startup struct {
	doing  atomic.Value // string
	finish func()
}

func (s *startup) set(doing string) { s.doing.Store(doing) }

func (s *startup) get() string {
	doing, _ := s.doing.Load().(string)
	return doing
}

// answerWhileStarting serves the probes until finish is called, so that an
// orchestrator does not kill a gateway that is recovering or migrating.
func (g *gateway) answerWhileStarting() {
	tcp := g.listener.(*net.TCPListener)
	listener, _ := g.secure(netutil.LimitListener(borrowedListener{tcp}, startingConnections))
	server := &http.Server{
		Handler: handlers.Starting(g.startup.get), ReadTimeout: startingTimeout, WriteTimeout: startingTimeout,
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(g.Log.Handler(), slog.LevelDebug),
	}
	server.SetKeepAlivesEnabled(false)
	returned := make(chan struct{})
	slow := time.AfterFunc(quickStart, func() {
		defer close(returned)
		_ = server.Serve(listener) // it ends with the error that finish causes
	})
	g.startup.finish = sync.OnceFunc(func() {
		if !slow.Stop() {
			_ = listener.Close()
			<-returned
			_ = tcp.SetDeadline(time.Time{})
		}
	})
}

// borrowedListener is a listener that stays open for its owner. Closing it only ends the wait for a connection.
type borrowedListener struct{ *net.TCPListener }

func (l borrowedListener) Close() error { return l.SetDeadline(time.Unix(1, 0)) }

func (l borrowedListener) Accept() (net.Conn, error) {
	conn, err := l.TCPListener.Accept()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, net.ErrClosed // net/http would take a time-out for a passing fault, and try again
	}
	return conn, err
}
