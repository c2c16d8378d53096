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
	// spareDescriptors covers the listener, the log, name look-ups and refusals.
	spareDescriptors = 32
	maxRefusals      = 8
	mostOutbound     = 8192
	fewestInbound    = 16
	// A namespace, and a caller in it, leave one long-lived connection in so many to
	// the others. That is little, since one service often has nearly all of them.
	longLivedLeft = 32
	refusalLinger = 250 * time.Millisecond
)

// Descriptors shares out the process's file descriptors. The store comes first,
// because it stops when it cannot open a file.
type Descriptors struct {
	// Outbound is how many sockets checks and pushes may hold, idle ones included.
	Outbound int

	shared     int // by the store and inbound connections
	maxInbound int
	storeNeeds func() int

	inbound, refusing atomic.Int64
	anonymous         anonymous
	longLived         *Budget
}

// NewDescriptors divides limit. It refuses one that leaves too few connections.
func NewDescriptors(limit, maxInbound int, storeNeeds func() int) (*Descriptors, error) {
	free := limit - spareDescriptors - storeNeeds()
	d := &Descriptors{Outbound: min(free/4, mostOutbound), maxInbound: maxInbound, storeNeeds: storeNeeds}
	d.longLived = newBudget(0, longLivedLeft, longLivedLeft)
	d.anonymous.conns = map[*countedConn]*holding{}
	if d.shared = limit - spareDescriptors - d.Outbound; free-d.Outbound < fewestInbound {
		return nil, fmt.Errorf("the limit of %d open files is too low, since the store alone needs %d: raise it with ulimit -n", limit, storeNeeds())
	}
	return d, nil
}

// Inbound is how many connections may be open. It falls as the store grows.
func (d *Descriptors) Inbound() int { return min(d.maxInbound, d.shared-d.storeNeeds()) }

// Connections is how many are open.
func (d *Descriptors) Connections() int { return int(d.inbound.Load()) }

// AdmitLongLived makes room for a socket or a long poll. Together they leave a
// quarter of the connections to requests, so that decisions always get in. A
// namespace's tails count apart from its groups, because a web page's visitors can open them.
func (d *Descriptors) AdmitLongLived(caller Caller, tail bool) (release func(), err error) {
	if tail {
		caller.Namespace += "/tails"
	}
	most := d.Inbound() * 3 / 4
	d.longLived.resize(int64(most))
	if !d.longLived.TryTake(caller, 1) {
		return nil, api.Problemf(api.CodeUnavailable, "the gateway is at or near its limit of %d sockets and waiting pulls: try again, or raise --max-connections and ulimit -n", most)
	}
	return func() { d.longLived.Release(caller, 1) }, nil
}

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
