//go:build integration

package cluster

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/testtools"
	"github.com/halfway/halfway/webhook"
)

var pushOutage = flag.Duration("push-outage", 2*time.Second, "how long the push endpoint stays down")

// pythonEndpoint runs testdata/push_endpoint.py, on the same port each time.
type pythonEndpoint struct {
	secret string
	port   int

	mutex sync.Mutex
	lines []string
}

func (e *pythonEndpoint) start(t *testing.T) (kill func()) {
	process := exec.CommandContext(t.Context(), testtools.Path(t, testtools.WebhooksPython), "testdata/push_endpoint.py", fmt.Sprint(e.port), e.secret)
	process.Stderr = os.Stderr
	output, err := process.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	lines := bufio.NewScanner(output)
	lines.Scan()
	_, err = fmt.Sscanf(lines.Text(), "ready %d", &e.port)
	require.NoError(t, err)
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines.Scan() {
			e.mutex.Lock()
			e.lines = append(e.lines, lines.Text())
			e.mutex.Unlock()
		}
	})
	return func() {
		_ = process.Process.Kill()
		reading.Wait()
		_ = process.Wait()
	}
}

func (e *pythonEndpoint) calls() int {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return len(e.lines)
}

// The endpoint is killed with calls out, the owner is killed during the outage, and its successor
// is stopped during the recovery. With maxAttempts 1, any attempt spent would make a dead letter.
//
//	go test -tags integration ./e2e/cluster -run Push -push-outage 1m
func TestAPushEndpointGetsEveryMessageThroughAnOutageAndATakeover(t *testing.T) {
	t.Parallel()
	const path, keys, perKey = "/topics/orders/groups/shipping", 20, 30
	f := startFleet(t, 2, gatewaytest.NewDatabase(t))
	endpoint := &pythonEndpoint{secret: webhook.NewSecret()}
	kill := endpoint.start(t)
	publish := func(g *gateway, round string) {
		for key := range keys {
			g.PublishAll(gatewaytest.Names(fmt.Sprint(round, key, "-"), perKey), fmt.Sprintf(`"orderingKey":"k%d"`, key))
		}
	}
	awaitGroup := func(g *gateway, what string, done func(api.Group) bool) {
		eventually(t, what, func() bool {
			answer := g.Do("GET", path, nil)
			return answer.Status == 200 && done(gatewaytest.As[api.Group](answer))
		})
	}
	first := f.owner(t)
	second := f.without(first)[0]
	publish(second, "before")
	second.Put(path, api.GroupSettings{MaxAttempts: new(1), Push: &api.PushSettings{URL: fmt.Sprint("http://127.0.0.1:", endpoint.port), Secret: endpoint.secret}})
	eventually(t, "the first pushes", func() bool { return endpoint.calls() > 0 })
	kill()
	outageEnds := time.After(*pushOutage)
	publish(second, "during")
	awaitGroup(second, "the outage to show", func(group api.Group) bool { return group.PushStatus.Down })
	first.Kill()
	awaitGroup(second, "the new owner to meet the outage", func(group api.Group) bool { return group.PushStatus.Down })
	first.Start()
	<-outageEnds

	before, restarted := endpoint.calls(), time.Now()
	kill = endpoint.start(t)
	require.Eventually(t, func() bool { return endpoint.calls() > before }, time.Minute+gatewaytest.Patience, time.Millisecond)
	t.Logf("pushes resumed %s after an outage of %s", time.Since(restarted).Round(10*time.Millisecond), *pushOutage)
	owner := f.owner(t)
	owner.Stop()
	awaitGroup(f.without(owner)[0], "every ack", func(group api.Group) bool { return group.Lag == 0 })
	kill()

	ids, latest := map[int]string{}, map[string]int{}
	for _, line := range endpoint.lines {
		var offset, attempt int
		var key, id string
		_, err := fmt.Sscan(line, &offset, &key, &attempt, &id)
		require.NoError(t, err, line)
		require.Equal(t, 1, attempt, line)
		require.GreaterOrEqual(t, offset, latest[key], "out of order: %s", line)
		require.Contains(t, []string{"", id}, ids[offset], "a repeat has another webhook-id: %s", line)
		ids[offset], latest[key] = id, offset
	}
	assert.Len(t, ids, 2*keys*perKey)
	assert.Zero(t, gatewaytest.Get[api.Group](f.without(owner)[0], path).Dead)
	t.Logf("%d messages came in %d calls", len(ids), len(endpoint.lines))
}
