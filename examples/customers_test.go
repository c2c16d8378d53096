//go:build integration && unix

package examples

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// steps has each order's steps, in order.
type steps map[string][]string

func randomOrders(random *rand.Rand, count int) (orders steps, total int) {
	orders = steps{}
	for _, order := range gatewaytest.Names("order", count) {
		orders[order] = []string{"placed", "paid", "packed", "shipped"}[:2+random.IntN(3)]
		total += len(orders[order])
	}
	return orders, total
}

// customers take their orders' steps one after another, as far as the test allows.
type customers struct {
	t              *testing.T
	url            string
	permits, taken chan struct{}
	// mayFail is set while the producer or its database may be down. The gateway is no excuse.
	mayFail atomic.Bool
}

func startCustomers(t *testing.T, url string, orders steps, total int) *customers {
	c := &customers{t: t, url: url, permits: make(chan struct{}, total), taken: make(chan struct{}, total)}
	waiting := make(chan string, len(orders))
	for order := range orders {
		waiting <- order
	}
	close(waiting)
	var all sync.WaitGroup
	t.Cleanup(all.Wait)
	for range 8 {
		all.Go(func() {
			for order := range waiting {
				c.follow(order, orders[order])
			}
		})
	}
	return c
}

func (c *customers) follow(order string, steps []string) {
	for _, step := range steps {
		select {
		case <-c.permits:
		case <-c.t.Context().Done():
			return
		}
		c.take(order, step, http.StatusCreated)
		if step == "paid" { // paying twice rolls back, and must neither send a message nor hold up the next step
			c.take(order, step, http.StatusConflict)
		}
		c.taken <- struct{}{}
	}
}

// take repeats a request until it gets the wanted status.
func (c *customers) take(order, step string, want int) {
	for accepted := []int{want}; ; time.Sleep(50 * time.Millisecond) {
		status, err := post(c.t.Context(), fmt.Sprintf("%s/orders/%s/%s", c.url, order, step))
		if slices.Contains(accepted, status) || c.t.Context().Err() != nil {
			return
		}
		if !c.mayFail.Load() || err == nil && status < http.StatusInternalServerError {
			c.t.Errorf("%s/%s got %d (%v), not %d", order, step, status, err, want)
			return
		}
		accepted = []int{want, http.StatusConflict} // the attempt that failed may have committed
	}
}

func post(ctx context.Context, url string) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return 0, err
	}
	request.Close = true
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	return answer.StatusCode, answer.Body.Close()
}

func (c *customers) allow(count int) {
	for range count {
		c.permits <- struct{}{}
	}
}

func (c *customers) await(count int) {
	for range count {
		select {
		case <-c.taken:
		case <-time.After(2 * gatewaytest.Patience):
			require.Fail(c.t, "the producer takes no steps")
		}
	}
}
