package cluster

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/handlers"
	"github.com/halfway/halfway/store/pgstore"
)

const (
	forwardGrace = 500 * time.Millisecond
	dialTimeout  = 2 * time.Second
	idlePerPeer  = 256
	// A gateway that has just handed a namespace over passes its requests on again. The
	// limit stops two gateways whose views differ from passing one back and forth.
	mostHops = 3
)

func newTransport() *http.Transport {
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout,
		MaxIdleConns: 4 * idlePerPeer, MaxIdleConnsPerHost: idlePerPeer, IdleConnTimeout: time.Minute, DisableCompression: true,
	}
}

// peer forwards requests, with the caller's own credential, to another gateway.
type peer struct {
	proxy httputil.ReverseProxy
	log   *slog.Logger
	merger
	// alive ends when its lease does, which frees whatever waits on a frozen gateway.
	alive context.Context
	drop  context.CancelFunc
}

// updatePeers needs the mutex held.
func (n *Node) updatePeers(nodes []pgstore.Node) {
	maps.DeleteFunc(n.peers, func(id string, p *peer) bool {
		gone := !slices.ContainsFunc(nodes, func(node pgstore.Node) bool { return node.ID == id })
		if gone {
			time.AfterFunc(forwardGrace, p.drop) // if it left in good order, its last answers are on their way
		}
		return gone
	})
	for _, node := range nodes {
		if target, err := url.Parse(node.URL); err == nil && node.ID != n.self.ID && n.peers[node.ID] == nil {
			n.peers[node.ID] = n.newPeer(target)
		}
	}
}

func (n *Node) newPeer(target *url.URL) *peer {
	p := &peer{log: n.Log.With("to", target.Host), proxy: httputil.ReverseProxy{
		Transport: n.transport, BufferPool: copyBuffers{}, ErrorLog: slog.NewLogLogger(n.Log.Handler(), slog.LevelDebug),
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(target)
			request.Out.URL.RawQuery = request.In.URL.RawQuery // the owner names what is malformed
			request.Out.Header.Set(handlers.ForwardedHeader, strconv.Itoa(hops(request.In)+1))
			request.Out.Host = request.In.Host // the owner judges Origin by it
			request.Out.Header.Del("Expect")
		},
		ModifyResponse: readOwnersAnswer,
	}}
	p.merger.pass, p.lanes = p.pass, map[laneKey]*lane{}
	p.alive, p.drop = context.WithCancel(context.Background())
	return p
}

func hops(r *http.Request) int {
	count, _ := strconv.ParseUint(r.Header.Get(handlers.ForwardedHeader), 10, 8) // zero if there is none
	return int(count)
}

func readOwnersAnswer(response *http.Response) error {
	if response.StatusCode == http.StatusUnauthorized {
		refusal := new(api.Problem)
		if err := json.UnmarshalRead(response.Body, refusal); err != nil {
			return err
		}
		return refusal
	}
	// This gateway has set the CORS headers, so that a page can read its own 503 too.
	// Browsers refuse an answer that has them twice.
	response.Header.Del("Access-Control-Allow-Origin")
	response.Header.Del("Access-Control-Expose-Headers")
	return nil
}

// pass is a handlers.Forwarder that sends a request on as it is.
func (p *peer) pass(w http.ResponseWriter, r *http.Request) (problem error) {
	if hops(r) >= mostHops {
		return errMoving()
	}
	if r.URL.Path == "/backup" {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // the owner bounds its progress
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(p.alive, cancel)()
	proxy := p.proxy
	proxy.ErrorHandler = func(_ http.ResponseWriter, _ *http.Request, err error) {
		if errors.As(err, new(*api.Problem)) {
			problem = err
			return
		}
		p.log.Debug("forwarding failed", "error", err)
		problem = errMoving()
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
	return problem
}

type copyBuffer = [8 << 10]byte

var copyPool = sync.Pool{New: func() any { return new(copyBuffer) }}

type copyBuffers struct{}

func (copyBuffers) Get() []byte       { return copyPool.Get().(*copyBuffer)[:] }
func (copyBuffers) Put(buffer []byte) { copyPool.Put((*copyBuffer)(buffer)) }
