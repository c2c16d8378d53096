//go:build integration

package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

const (
	rewound = "THE DATABASE WENT BACK IN TIME"
	// steadyLease is for tests in which no lease should lapse, however busy the machine.
	steadyLease = "--lease=6s"
)

// fleet is gateways on one database.
type fleet []*gateway

func startFleet(t *testing.T, size int, database string, args ...string) (f fleet) {
	t.Helper()
	for range size {
		f = append(f, start(t, database, args...))
	}
	f.settle(t)
	return f
}

func (f fleet) urls() (urls []string) {
	for _, g := range f {
		urls = append(urls, g.URL)
	}
	return urls
}

func (f fleet) without(g *gateway) fleet {
	return slices.DeleteFunc(slices.Clone(f), func(other *gateway) bool { return other == g })
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	poll, deadline := time.NewTicker(20*time.Millisecond), time.Now().Add(gatewaytest.Patience)
	defer poll.Stop()
	for ; !done(); <-poll.C {
		require.True(t, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

// settle waits until each gateway sees just this fleet, with the same even spread of owners.
func (f fleet) settle(t *testing.T) (agreed api.Cluster) {
	t.Helper()
	eventually(t, "an even spread over the fleet", func() bool {
		for i, g := range f {
			answer := g.Do("GET", "/cluster", nil)
			if answer.Status != 200 {
				return false
			}
			view := gatewaytest.As[api.Cluster](answer)
			if len(view.Nodes) != len(f) || !isEven(view) || i > 0 && !slices.Equal(view.Namespaces, agreed.Namespaces) {
				return false
			}
			agreed = view
		}
		return true
	})
	return agreed
}

func isEven(view api.Cluster) bool {
	owned := map[string]int{}
	for _, namespace := range view.Namespaces {
		owned[namespace.Owner]++
	}
	fair := len(view.Namespaces) / len(view.Nodes)
	return owned[""] == 0 && !slices.ContainsFunc(view.Nodes, func(node api.Node) bool { return owned[node.ID] < fair || owned[node.ID] > fair+1 })
}

// owner is that of the first namespace by name.
func (f fleet) owner(t *testing.T) *gateway {
	t.Helper()
	view := f.settle(t)
	node := view.Nodes[slices.IndexFunc(view.Nodes, func(node api.Node) bool { return node.ID == view.Namespaces[0].Owner })]
	return f[slices.Index(f.urls(), node.URL)]
}

// awaitWrite publishes until the gateway takes it, and logs how long that was after an event.
func awaitWrite(t *testing.T, g *gateway, event string, at time.Time) {
	t.Helper()
	eventually(t, "a write", func() bool {
		answer := g.Do("POST", "/publish", message)
		if answer.Status != 201 {
			requireUnavailable(t, answer)
		}
		return answer.Status == 201
	})
	t.Logf("writes resumed %s after %s", time.Since(at).Round(10*time.Millisecond), event)
}

func requireUnavailable(t *testing.T, answer gatewaytest.Response) {
	t.Helper()
	answer.Problem(503, api.CodeUnavailable)
	require.NotEmpty(t, answer.Header.Get("Retry-After"))
}

func awaitStatus(t *testing.T, g *gateway, path string, status int) {
	t.Helper()
	eventually(t, path, func() bool { return g.Do("GET", path, nil).Status == status })
}

func epochOf(g *gateway) string {
	socket, ready := g.Subscribe("topic=probe")
	_ = socket.Conn.Close()
	return ready.Epoch
}

// requireNoRewind holds the fleet to raising no false alarm.
func (f fleet) requireNoRewind(t *testing.T) {
	t.Helper()
	for _, namespace := range f.settle(t).Namespaces {
		require.Zero(t, namespace.RewoundAt)
	}
	for _, g := range f {
		require.NotContains(t, g.Log(), rewound)
	}
}

// load is a running audit.
type load struct {
	*audit.Audit
	t    *testing.T
	stop func()
}

func (f fleet) load(t *testing.T, token string) *load {
	t.Helper()
	a, err := audit.New(gatewaytest.Patiently(t), audit.Config{URLs: f.urls(), Token: token, Producers: 4, Timeout: 2 * time.Second})
	require.NoError(t, err)
	l := &load{Audit: a, t: t, stop: a.Start()}
	t.Cleanup(l.stop)
	l.advance()
	return l
}

func (l *load) advance() {
	l.t.Helper()
	require.NoError(l.t, l.Await(gatewaytest.Patiently(l.t), 40))
}

// finish holds the gateways to all that they acknowledged.
func (l *load) finish() {
	l.t.Helper()
	l.advance()
	l.stop()
	require.NoError(l.t, l.Check(gatewaytest.Patiently(l.t)))
	l.t.Logf("checked %+v", l.Counts())
}
