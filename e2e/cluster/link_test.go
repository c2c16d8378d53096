//go:build integration

package cluster

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// link is a network path to a server. While it is cut, what is sent waits in it,
// and no connection is seen to close.
type link struct {
	// URL is the server's, by way of the link.
	URL string

	mutex sync.Mutex
	open  chan struct{} // closed while the link works
	trap  []byte
}

func newLink(t *testing.T, server string) *link {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address, err := url.Parse(server)
	require.NoError(t, err)
	target := address.Host
	address.Host = listener.Addr().String()
	l := &link{URL: address.String(), open: make(chan struct{})}
	l.mend()
	t.Cleanup(func() {
		_ = listener.Close()
		l.mend()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.connect(near, target)
		}
	}()
	return l
}

func (l *link) connect(near net.Conn, target string) {
	l.mutex.Lock()
	open := l.open
	l.mutex.Unlock()
	<-open
	far, err := new(net.Dialer).DialContext(context.Background(), "tcp", target)
	if err != nil {
		_ = near.Close()
		return
	}
	go l.carry(far, near)
	l.carry(near, far)
}

func (l *link) carry(to, from net.Conn) {
	const syncBytes = 5 // the message that ends a round trip, and commits it
	defer to.Close()
	for buffer := make([]byte, 1<<20); ; {
		size, err := from.Read(buffer)
		data := buffer[:size]
		l.mutex.Lock()
		if l.trap != nil && bytes.Contains(data, l.trap) {
			l.trap, l.open = nil, make(chan struct{})
			_, _ = to.Write(data[:size-syncBytes]) // the next write fails too
			data = data[size-syncBytes:]
		}
		open := l.open
		l.mutex.Unlock()
		<-open
		if _, failed := to.Write(data); failed != nil || err != nil {
			return
		}
	}
}

func (l *link) cut() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.open = make(chan struct{})
}

// cutWithin cuts the link when PostgreSQL has all but the end of the write that holds the text.
func (l *link) cutWithin(text string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.trap = []byte(text)
}

func (l *link) mend() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	select {
	case <-l.open:
	default:
		close(l.open)
	}
}
