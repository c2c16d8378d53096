package capacity

import (
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
)

const (
	// maxRefusals is how many connections may be being told at once that there is no room.
	maxRefusals   = 8
	refusalLinger = 250 * time.Millisecond
)

// Limit holds a listener to the budget. A connection that is over it takes the place
// of an anonymous one, or else is turned away and, on plain HTTP, told why.
func (d *Descriptors) Limit(listener *net.TCPListener, plainHTTP bool) net.Listener {
	return &limitedListener{TCPListener: listener, Descriptors: d, plainHTTP: plainHTTP}
}

type limitedListener struct {
	*net.TCPListener
	*Descriptors
	plainHTTP bool
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if l.hasRoom() {
			l.inbound.Add(1)
			counted := &countedConn{TCPConn: conn, owner: l.Descriptors}
			l.anonymous.add(counted)
			return counted, nil
		}
		l.refuse(conn)
	}
}

func (l *limitedListener) hasRoom() bool {
	for l.Connections() >= l.Inbound() {
		if !l.anonymous.makeRoom() {
			return l.Connections() < l.Inbound()
		}
	}
	return true
}

var busyAnswer = func() []byte {
	body, _ := json.Marshal(api.Problemf(api.CodeUnavailable, "the gateway has its limit of connections: try again, or raise --max-connections and ulimit -n"))
	return fmt.Appendf(nil, "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/problem+json\r\n"+
		"Retry-After: 1\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}()

// refuse waits briefly for the request, if few others are waiting: a client
// drops an answer that comes before it has asked.
func (l *limitedListener) refuse(conn *net.TCPConn) {
	if !l.plainHTTP || l.refusing.Load() >= maxRefusals {
		_ = conn.Close()
		return
	}
	l.refusing.Add(1)
	go func() {
		defer l.refusing.Add(-1)
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(refusalLinger))
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.SetDeadline(time.Now().Add(refusalLinger))
		_, _ = conn.Write(busyAnswer)
		_, _ = io.Copy(io.Discard, conn)
	}()
}

// countedConn is an inbound connection. It starts out anonymous.
type countedConn struct {
	*net.TCPConn
	owner               *Descriptors
	isAnonymous, closed atomic.Bool
}

func (c *countedConn) Read(into []byte) (int, error) {
	read, err := c.TCPConn.Read(into)
	if c.isAnonymous.Load() {
		c.owner.anonymous.charge(c, byteCost*read)
	}
	return read, err
}

func (c *countedConn) Close() error {
	first := !c.closed.Swap(true)
	c.owner.anonymous.remove(c)
	err := c.TCPConn.Close()
	if first {
		c.owner.inbound.Add(-1)
	}
	return err
}
