package capacity

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"
)

const (
	// anonymousBytes is the memory that all anonymous connections may hold together.
	anonymousBytes = 64 << 20
	// A connection costs its buffers and its stack, and each byte that it has sent
	// costs many more, if its headers are short and many.
	connectionCost = 16 << 10
	byteCost       = 16
	// mostCost is that of the longest header. More bytes are further requests, which reuse the memory.
	mostCost = connectionCost + byteCost*(40<<10)
	// grace is the time that a connection has to show its token, before a newcomer takes its place.
	grace = 100 * time.Millisecond
)

// anonymous holds the connections that have shown no valid token. They are closed
// when their room is needed, so strangers can neither lock others out nor fill the memory.
type anonymous struct {
	mutex sync.Mutex
	conns map[*countedConn]*holding
	cost  int
}

type holding struct {
	since time.Time
	cost  int
}

func (a *anonymous) add(conn *countedConn) {
	a.mutex.Lock()
	if a.conns[conn] == nil && !conn.closed.Load() {
		a.conns[conn] = &holding{since: time.Now()}
		conn.isAnonymous.Store(true)
	}
	a.mutex.Unlock()
	a.charge(conn, connectionCost)
}

func (a *anonymous) remove(conn *countedConn) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if held := a.conns[conn]; held != nil {
		a.cost -= held.cost
		delete(a.conns, conn)
		conn.isAnonymous.Store(false)
	}
}

// charge adds to a connection's cost, and closes connections until all fit again.
func (a *anonymous) charge(conn *countedConn, cost int) {
	a.mutex.Lock()
	if held := a.conns[conn]; held != nil {
		cost = min(cost, mostCost-held.cost)
		held.cost += cost
		a.cost += cost
	}
	a.mutex.Unlock()
	for {
		costliest, _ := a.costliestIfOver(anonymousBytes)
		if costliest == nil {
			return
		}
		_ = costliest.Close()
	}
}

// costliestIfOver finds the connection that has held the most memory for the longest,
// if together they cost more than budget.
func (a *anonymous) costliestIfOver(budget int) (costliest *countedConn, age time.Duration) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.cost <= budget {
		return nil, 0
	}
	now, highest := time.Now(), -1.0
	for conn, held := range a.conns {
		if score := now.Sub(held.since).Seconds() * float64(held.cost); score > highest {
			costliest, age, highest = conn, now.Sub(held.since), score
		}
	}
	return costliest, age
}

// makeRoom closes a connection, or waits for one to use up its grace. It reports false if there is none.
func (a *anonymous) makeRoom() bool {
	costliest, age := a.costliestIfOver(0)
	switch {
	case costliest == nil:
		return false
	case age < grace:
		time.Sleep(min(grace-age, grace/20)) // it may show a token, or another may leave
	default:
		_ = costliest.Close()
	}
	return true
}

type connKey struct{}

// ConnContext is for http.Server. It lets Trust and Distrust find a request's connection.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

// Trust keeps a request's connection from being closed to make room for others.
func Trust(request context.Context) {
	if conn, ok := request.Value(connKey{}).(*countedConn); ok && conn.isAnonymous.Load() {
		conn.owner.anonymous.remove(conn)
	}
}

// Distrust makes a request's connection anonymous again.
func Distrust(request context.Context) {
	if conn, ok := request.Value(connKey{}).(*countedConn); ok && !conn.isAnonymous.Load() {
		conn.owner.anonymous.add(conn)
	}
}
