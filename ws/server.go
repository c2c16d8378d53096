// Package ws streams messages to groups and tails over WebSocket.
package ws

import (
	"cmp"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/access"
	"github.com/halfway/halfway/internal/capacity"
	"github.com/halfway/halfway/internal/filter"
	"github.com/halfway/halfway/queue"
)

// DefaultHeartbeat is the silence after which a socket gets a heartbeat.
const DefaultHeartbeat = 15 * time.Second

// Server owns the open sockets, which an http.Server forgets once they are upgraded.
type Server struct {
	heartbeat time.Duration
	upgrader  websocket.Upgrader
	open      sync.WaitGroup
}

// NewServer makes a server. It pings each socket once a heartbeat, and drops a
// peer that has not answered for two.
func NewServer(heartbeat time.Duration) *Server {
	return &Server{heartbeat: heartbeat, upgrader: websocket.Upgrader{
		HandshakeTimeout: heartbeat,
		ReadBufferSize:   2048,
		WriteBufferPool:  &sync.Pool{},
		// The caller has judged the origin, by the same rule as for HTTP.
		CheckOrigin: func(*http.Request) bool { return true },
		Error:       func(http.ResponseWriter, *http.Request, int, error) {},
	}}
}

// Wait returns when every socket has closed, which they do once their brokers
// drain. No call to Serve may begin after it.
func (s *Server) Wait() { s.open.Wait() }

// Admit makes room for a socket, until release is called.
type Admit func() (release func(), err error)

// Serve upgrades a request whose parameters the rights allow, and serves it in the
// background until the broker drains or the token is revoked. An error means that
// the request was no handshake, and is still to be answered.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, from *broker.Broker, rights *access.Rights, caller capacity.Caller, params api.SubscribeParams, admit Admit) error {
	return s.upgrade(w, r, func(socket *socket) {
		socket.broker, socket.rights, socket.caller = from, rights, caller
		release, refusal := admit()
		if refusal == nil {
			defer release()
			refusal = socket.subscribe(params)
		}
		socket.run(refusal)
	})
}

// Refuse is Serve for a request that may not go on. A browser cannot read a
// refused handshake, so the problem is sent over the socket.
func (s *Server) Refuse(w http.ResponseWriter, r *http.Request, problem *api.Problem) error {
	return s.upgrade(w, r, func(socket *socket) { socket.run(problem) })
}

func (s *Server) upgrade(w http.ResponseWriter, r *http.Request, serve func(*socket)) error {
	s.open.Add(1)
	conn, err := s.upgrader.Upgrade(w, r, nil)
	if err != nil {
		s.open.Done()
		return api.Problemf(api.CodeInvalidRequest, "this route takes a WebSocket handshake (%s): over plain HTTP, use a group's /pull", err)
	}
	// A new goroutine lets the request's larger stack and buffers go.
	go func() {
		defer s.open.Done()
		serve(newSocket(s, conn))
	}()
	return nil
}

func (s *socket) subscribe(params api.SubscribeParams) error {
	var stream broker.Stream
	var err error
	if params.Group != nil {
		s.address = queue.Address{Topic: params.Topic, Group: *params.Group}
		stream, err = joinGroup(s.broker, s.address, params)
	} else {
		stream, err = openTail(s.broker, params, s.rights.Tails(params.Topic))
	}
	if err == nil {
		s.stream = stream
	}
	return err
}

func joinGroup(b *broker.Broker, address queue.Address, params api.SubscribeParams) (broker.Stream, error) {
	window, err := api.CheckCount("window", params.Window, api.DefaultWindow, api.MaxWindow)
	err = cmp.Or(err, tailsOnly("from", params.From), tailsOnly("epoch", params.Epoch), tailsOnly("key", params.Key), tailsOnly("tag", params.Tag),
		tailsOnly("filter", params.Filter))
	if err != nil {
		return nil, err
	}
	return b.Subscribe(address, window)
}

func tailsOnly(name string, value *string) error {
	if value != nil {
		return api.Invalidf(name, "is for tails: leave out group, or set the group's from, tags and filter with a PUT")
	}
	return nil
}

func openTail(b *broker.Broker, params api.SubscribeParams, mayCreate bool) (broker.Stream, error) {
	if params.Window != nil {
		return nil, api.Invalidf("window", "is for groups: name a group, or leave it out")
	}
	options := broker.TailOptions{MustExist: !mayCreate} // a viewer changes nothing
	var faults [5]error
	options.From, faults[0] = queue.ParsePosition(params.From, queue.Latest)
	options.Epoch, faults[1] = api.OptionalText("epoch", params.Epoch)
	options.Key, faults[2] = api.OptionalText("key", params.Key)
	options.Tag, faults[3] = api.OptionalText("tag", params.Tag)
	if params.Filter != nil {
		options.Filter, faults[4] = filter.Parse(*params.Filter)
	}
	if err := cmp.Or(faults[:]...); err != nil {
		return nil, err
	}
	return b.Tail(params.Topic, options)
}
