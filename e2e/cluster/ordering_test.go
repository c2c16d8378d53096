//go:build integration

package cluster

import (
	"context"
	"database/sql"
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"os/exec"
	"slices"
	"sync"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

func TestAThousandOrdersArriveInOrderThroughKills(t *testing.T) {
	t.Parallel()
	const orders, steps, rounds = 1000, 3, 12
	server := pgtest.Start(t)
	database := server.NewDatabase(t)
	db, err := sql.Open("pgx", database)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "CREATE TABLE orders (id int PRIMARY KEY, step int NOT NULL DEFAULT 0)")
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), "INSERT INTO orders (id) SELECT generate_series(1, $1::int)", orders)
	require.NoError(t, err)

	f := startFleet(t, 2, gatewaytest.NewDatabase(t))
	gateways, err := client.New(client.Config{URLs: f.urls(), Token: rootToken, Producer: "shop", Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	answerChecks(t, f[0], db, gateways)
	received := consumeOrders(t, gateways)

	program := gatewaytest.Build(t, "github.com/halfway/halfway/e2e/harness/shop")
	startShop := func() *exec.Cmd {
		shop := exec.CommandContext(t.Context(), program, append([]string{database, rootToken}, f.urls()...)...)
		require.NoError(t, shop.Start())
		return shop
	}
	awaitSteps := func(count int) {
		eventually(t, "the shop to go on", func() bool {
			var taken int
			return db.QueryRowContext(t.Context(), "SELECT sum(step) FROM orders").Scan(&taken) == nil && taken >= count
		})
	}
	random, shop := rand.New(rand.NewPCG(1, 4)), startShop()
	for round := range rounds {
		awaitSteps(round*orders*steps/rounds + 1 + random.IntN(100))
		switch round {
		case 3, 9:
			owner := f.owner(t)
			owner.Kill()
			owner.Start()
		case 6:
			server.Crash()
			server.Start()
		default:
			_, _ = shop.Process.Kill(), shop.Wait()
			shop = startShop()
		}
	}
	awaitSteps(orders * steps)
	require.NoError(t, shop.Wait())
	eventually(t, "every message", func() bool { return len(received()) >= orders*steps })

	for reader, messages := range map[string][]api.Delivery{"the group": received(), "the log": f[0].Browse("orders")} {
		byOrder, overtaken := map[string][]api.Delivery{}, 0
		for _, message := range messages {
			byOrder[message.OrderingKey] = append(byOrder[message.OrderingKey], message)
		}
		require.Len(t, byOrder, orders, reader)
		for key, got := range byOrder {
			var bodies string
			for _, message := range got {
				bodies += string(message.Body)
			}
			require.Equal(t, "123", bodies, "%s in %s", key, reader)
			if !slices.IsSortedFunc(got, func(a, b api.Delivery) int { return a.CommittedAt.Compare(b.CommittedAt) }) {
				overtaken++
			}
		}
		t.Logf("%s has all in order, though %d orders were committed out of order", reader, overtaken)
		assert.Positive(t, overtaken, "no kill fell between a local commit and the gateway's")
	}
}

// answerChecks stands for another instance of the shop, which is not killed.
func answerChecks(t *testing.T, g *gateway, db *sql.DB, gateways *client.Client) {
	checker, err := fence.Open(t.Context(), db, fence.Postgres, gateways, fence.Options{})
	require.NoError(t, err)
	t.Cleanup(checker.Close)
	endpoint := httptest.NewUnstartedServer(nil)
	settings := api.ProducerSettings{CheckURL: "http://" + endpoint.Listener.Addr().String(), CheckAfter: new("2s"), CheckInterval: new("2s")}
	endpoint.Config.Handler, err = checker.CheckHandler(gatewaytest.As[api.Producer](g.Put("/producers/shop", settings)).Secret)
	require.NoError(t, err)
	endpoint.Start()
	t.Cleanup(endpoint.Close)
}

// consumeOrders returns what lists the messages so far, each at its first arrival.
func consumeOrders(t *testing.T, gateways *client.Client) func() []api.Delivery {
	var mutex sync.Mutex
	var consuming sync.WaitGroup
	var received []api.Delivery
	seen := map[string]bool{}
	consuming.Go(func() {
		assert.NoError(t, gateways.Consume(t.Context(), client.Subscription{Topic: "orders", Group: "shipping"}, func(_ context.Context, m api.Delivery) error {
			mutex.Lock()
			defer mutex.Unlock()
			if !seen[m.ID] {
				seen[m.ID], received = true, append(received, m)
			}
			return nil
		}))
	})
	t.Cleanup(consuming.Wait)
	return func() []api.Delivery {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clone(received)
	}
}
