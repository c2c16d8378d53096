//go:build integration

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

const (
	totalOrders = 10_000
	shoppers    = 16
	groupPath   = "/topics/orders/groups/inventory"
)

func TestStoryRunsOnPostgreSQLAgainstAGivenGateway(t *testing.T) {
	database := pgtest.Start(t).NewDatabase(t)
	tellStory(t, "HALFWAY_URL="+gatewaytest.Start(t).URL, "ORDERS_DATABASE="+database, "INVENTORY_DATABASE="+database)
}

func TestStockMatchesOrdersThroughRandomKills(t *testing.T) {
	t.Run("SQLite in outage mode", func(t *testing.T) { killAtRandom(t, true) })
	t.Run("PostgreSQL without it", func(t *testing.T) {
		server := pgtest.Start(t)
		killAtRandom(t, false, "ORDERS_DATABASE="+server.NewDatabase(t), "INVENTORY_DATABASE="+server.NewDatabase(t))
	})
}

func killAtRandom(t *testing.T, outage bool, env ...string) {
	g := gatewaytest.Start(t, "--check-after", "500ms", "--check-interval", "500ms")
	g.Do(http.MethodPut, groupPath, `{"retryDelays":["10ms"],"maxAttempts":1000}`).Expect(http.StatusOK)
	env = append(env, "HALFWAY_URL="+g.URL, "ORDERS_DATA="+t.TempDir(), fmt.Sprint("ORDERS_OUTAGE=", outage))
	producer, consumer := startService(t, "orders", env), startService(t, "inventory", env)

	// Orders are let through in stretches, so that the kills fall among them however fast the machine is.
	due, answered := make(chan order, totalOrders), make(chan struct{}, totalOrders)
	var all sync.WaitGroup
	t.Cleanup(all.Wait)
	defer close(due)
	var unconfirmed atomic.Int64
	for range shoppers {
		all.Go(func() {
			for order := range due {
				if !producer.insist(order) {
					unconfirmed.Add(1)
				}
				answered <- struct{}{}
			}
		})
	}
	random, want, issued, done := rand.New(rand.NewPCG(4, 2)), map[string]int{}, 0, 0
	advance := func(count int) {
		target := min(done+count, totalOrders)
		for ; issued < min(target+2*shoppers, totalOrders); issued++ {
			order := order{fmt.Sprint("order-", issued), catalogue[random.IntN(len(catalogue))], 1 + random.IntN(creditLimit+1)}
			if due <- order; order.Qty <= creditLimit {
				want[order.SKU] += order.Qty
			}
		}
		for ; done < target; done++ {
			select {
			case <-answered:
			case <-time.After(gatewaytest.Patience):
				require.FailNow(t, "orders have stalled", "after %d", done)
			}
		}
	}
	victims := []func(){
		func() { producer.restart() },
		func() { consumer.kill(); advance(50); consumer.restart() },
		func() {
			if g.Kill(); outage {
				advance(50)
				if random.IntN(2) == 0 {
					producer.restart()
					advance(50)
				}
			}
			g.Start()
		},
	}
	kills := 0
	for done < totalOrders {
		for _, victim := range random.Perm(len(victims)) {
			advance(50 + random.IntN(400))
			victims[victim]()
			kills++
		}
	}

	require.Equal(t, want, producer.totals("/orders"))
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Equal(t, want, consumer.totals("/stock")) }, gatewaytest.Patience, 50*time.Millisecond)
	stats := gatewaytest.Await(g, "/stats", func(stats api.Stats) bool { return stats.Pending+stats.Parked == 0 })
	group := gatewaytest.Await(g, groupPath, func(group api.Group) bool { return group.Lag == 0 })
	require.Equal(t, want, consumer.totals("/stock"), "with nothing more to come")
	require.Zero(t, stats.Conflicts)
	require.Zero(t, group.Dead)
	require.True(t, !outage || unconfirmed.Load() > 0, "no order was taken in an outage")
	t.Logf("%d kills; %d orders went through the relay", kills, unconfirmed.Load())
}

// service is a process of this example that keeps its address.
type service struct {
	t       *testing.T
	url     string
	env     []string
	log     *os.File
	process *exec.Cmd
	http    http.Client
}

func startService(t *testing.T, role string, env []string) *service {
	address := "127.0.0.1:" + pgtest.FreePort()
	log, err := os.Create(filepath.Join(t.TempDir(), role+".log"))
	require.NoError(t, err)
	s := &service{
		t: t, url: "http://" + address, log: log, env: append(append(os.Environ(), env...), "ORDERS_ROLE="+role, "ORDERS_LISTEN="+address),
		http: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: shoppers}, Timeout: gatewaytest.Patience},
	}
	t.Cleanup(func() {
		s.kill()
		text, _ := os.ReadFile(log.Name())
		if assert.NotContains(t, string(text), "DATA RACE"); t.Failed() {
			t.Logf("the end of the %s log:\n%s", role, text[max(0, len(text)-3000):])
		}
		log.Close()
	})
	s.restart()
	return s
}

func (s *service) kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
	}
}

func (s *service) restart() {
	s.kill()
	s.process = exec.Command(gatewaytest.Build(s.t, command), "serve")
	s.process.Env, s.process.Stderr = s.env, s.log
	require.NoError(s.t, s.process.Start())
	require.Eventually(s.t, func() bool { _, _, err := s.call(http.MethodGet, "/healthz", nil); return err == nil }, gatewaytest.Patience, 10*time.Millisecond)
}

func (s *service) call(method, path string, body []byte) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := s.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

// insist repeats an order only while the order service itself is dead. It must never be refused.
func (s *service) insist(order order) (confirmed bool) {
	body, _ := json.Marshal(order)
	for retries := time.Tick(10 * time.Millisecond); s.t.Context().Err() == nil; <-retries {
		if status, answer, err := s.call(http.MethodPost, "/orders", body); err == nil {
			assert.Contains(s.t, []int{http.StatusCreated, http.StatusConflict, http.StatusPaymentRequired}, status, "%s", answer)
			return !bytes.Contains(answer, []byte(`"confirmed":false`))
		}
	}
	return true
}

func (s *service) totals(path string) (counts map[string]int) {
	_, answer, err := s.call(http.MethodGet, path, nil)
	assert.NoError(s.t, err)
	assert.NoError(s.t, json.Unmarshal(answer, &counts), "%s", answer)
	return counts
}
