//go:build integration

package cluster

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestKillingTheOwnerLosesNothing(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 3, gatewaytest.NewDatabase(t))
	l, epoch := f.load(t, rootToken), epochOf(f[0])

	owner := f.owner(t)
	killed := time.Now()
	owner.Kill()
	awaitWrite(t, f.without(owner)[0], "kill -9 of the owner", killed)
	l.advance()
	owner.Start()

	owner = f.owner(t)
	killed = time.Now()
	owner.Kill()
	owner.Start()
	awaitWrite(t, owner, "kill -9 and a restart at once", killed)
	l.advance()

	owner = f.owner(t)
	stopped := time.Now()
	owner.Stop()
	awaitWrite(t, f.without(owner)[0], "SIGTERM to the owner", stopped)
	owner.Start()

	l.finish()
	f.requireNoRewind(t)
	assert.Equal(t, epoch, epochOf(f[0]))
}

// queue leaves a request with a gateway that may be paused, and returns what reads its status.
func queue(t *testing.T, g *gateway, method, path string, body any) (status func() int) {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(g.URL, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, g.Request(method, path, body).Write(conn))
	return func() int {
		require.NoError(t, conn.SetDeadline(time.Now().Add(gatewaytest.Patience)))
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
}

func TestDeposedOwnerWritesAndAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	type fault func(owner *gateway, toDatabase *link) (end func())
	for name, begin := range map[string]fault{
		"paused": func(owner *gateway, _ *link) func() {
			owner.Signal(syscall.SIGSTOP)
			return func() { owner.Signal(syscall.SIGCONT) }
		},
		"cut off": func(_ *gateway, toDatabase *link) func() {
			toDatabase.cut()
			return toDatabase.mend
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, links := startLinked(t, 3)
			l, owner := f.load(t, rootToken), f.owner(t)
			others := f.without(owner)
			const contested = 10
			for i := range contested {
				owner.Do("POST", "/half", fmt.Sprintf(`{"txId":"t%d","topic":"contested","body":1}`, i)).Expect(201)
			}
			member, _ := owner.Subscribe("topic=late&group=g")
			owner.Do("POST", "/publish", `{"topic":"late","body":1}`).Expect(201)
			held := member.Receive(1)[0]

			began, end := time.Now(), begin(owner, links[owner])
			awaitWrite(t, others[0], "the owner was "+name, began)
			others.settle(t)
			// In the former owner's memory these are still pending, and the message is still leased.
			var commits []func() int
			for i := range contested {
				path := fmt.Sprint("/tx/t", i)
				others[i%2].Do("PUT", path, "rollback").Expect(200)
				commits = append(commits, queue(t, owner, "PUT", path, "commit"))
			}
			_ = member.Conn.WriteJSON(api.ConsumerFrame{Type: api.FrameAck, Receipts: []string{held.Receipt}, Ref: new("late")}) // it may be closed already
			end()

			for _, status := range commits {
				assert.Contains(t, []int{409, 503}, status())
			}
			require.NoError(t, member.Conn.SetReadDeadline(time.Now().Add(gatewaytest.Patience)))
			for frame := (api.GatewayFrame{}); member.Conn.ReadJSON(&frame) == nil; {
				assert.NotEqual(t, api.FrameDone, frame.Type)
			}
			f.requireNoRewind(t)
			awaitWrite(t, owner, "all that, at the former owner", began)
			for i := range contested {
				assert.Equal(t, api.StateRolledBack, gatewaytest.Get[api.Transaction](owner, fmt.Sprint("/tx/t", i)).State)
			}
			assert.EqualValues(t, 1, gatewaytest.Get[api.Group](owner, "/topics/late/groups/g").Lag)
			l.finish()
		})
	}
}

// startLinked gives each gateway a link of its own to the database.
func startLinked(t *testing.T, size int) (f fleet, links map[*gateway]*link) {
	database := gatewaytest.NewDatabase(t)
	links = map[*gateway]*link{}
	for range size {
		toDatabase := newLink(t, database)
		g := start(t, toDatabase.URL)
		f, links[g] = append(f, g), toDatabase
	}
	return f, links
}

// PostgreSQL is left holding the namespace's row for a gateway that it will not hear from.
func TestOwnerCutOffWithinAWriteHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	f, links := startLinked(t, 2)
	owner := f.owner(t)
	other := f.without(owner)[0]
	links[owner].cutWithin("never-whole")
	cut := time.Now()
	requireUnavailable(t, owner.Do("POST", "/publish", `{"txId":"torn","topic":"probe","body":"never-whole"}`))
	awaitStatus(t, owner, "/readyz", 503)
	awaitWrite(t, other, "a cut within a write", cut)

	links[owner].mend()
	awaitStatus(t, owner, "/readyz", 200)
	f.requireNoRewind(t)
	owner.Do("GET", "/tx/torn", nil).Problem(404, api.CodeTxNotFound)
}

func TestOwnerThatIsCutOffStillStops(t *testing.T) {
	t.Parallel()
	f, links := startLinked(t, 1)
	links[f[0]].cut()
	status, stopping := queue(t, f[0], "POST", "/publish", message), time.Now()
	assert.Equal(t, 503, status())
	f[0].Stop()
	t.Logf("it had stopped %s after the cut", time.Since(stopping).Round(10*time.Millisecond))
}
