//go:build integration && unix

package examples

import (
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/pgtest"
)

var (
	orderCount = flag.Int("orders", 40, "how many orders each example takes")
	seed       = flag.Uint64("seed", 1, "chooses the orders' steps and the kills")
)

const group = "/topics/orders/groups/timeline"

// victims is a set of the processes that a round kills.
type victims int

const (
	theProducer victims = 1 << iota
	theConsumer
	theGateway
	theDatabase
	everyone = theProducer | theConsumer | theGateway | theDatabase
)

// shop is one example, with its own gateway and database.
type shop struct {
	t                  *testing.T
	url                string
	producer, consumer *service
	gateway            *gatewaytest.Gateway
	postgres           *pgtest.Server
	db                 *sql.DB
}

func openShop(t *testing.T, l language) *shop {
	require.FileExists(t, filepath.Join(l.dir, l.built), "run .ci/build-examples")
	s := &shop{t: t, postgres: pgtest.Start(t)}
	database := s.postgres.URL("postgres")
	var err error
	s.db, err = sql.Open("pgx", database)
	require.NoError(t, err)
	s.db.SetMaxIdleConns(0) // none would outlive a crash
	_, err = s.db.ExecContext(t.Context(), read(t, "schema.sql"))
	require.NoError(t, err)

	s.gateway = gatewaytest.NewWithLogin(t, "--fence", "orders="+database)
	s.gateway.Start()
	token := gatewaytest.As[struct {
		Token string `json:"token"`
	}](s.gateway.Post("/tokens", `{"name":"shop","producer":"orders","publish":["orders"],"consume":["orders/timeline"]}`).Expect(http.StatusCreated))

	producerPort, consumerPort := pgtest.FreePort(), pgtest.FreePort()
	s.url = "http://127.0.0.1:" + producerPort
	const secret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"
	settings := map[string]any{"ackTimeout": "2s", "retryDelays": []string{"500ms"}, "maxAttempts": 1000} // so that kills cost little time
	if l.pushed {
		settings["push"] = map[string]string{"url": "http://127.0.0.1:" + consumerPort, "secret": secret}
	}
	s.gateway.Put(group, settings)

	start := func(command, port string) *service {
		return startService(t, l.dir, command, "HOST=127.0.0.1", "PORT="+port, "no_proxy=*",
			"HALFWAY_URL="+s.gateway.URL, "HALFWAY_TOKEN="+token.Token, "HALFWAY_PUSH_SECRET="+secret,
			"DATABASE_URL="+database, "JDBC_URL=jdbc:postgresql://"+s.postgres.Address+"/postgres?user=postgres",
			// Java starts sooner, and its pool lends no connection from before a crash.
			"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dcom.zaxxer.hikari.aliveBypassWindowMs=0")
	}
	s.producer, s.consumer = start(l.producer, producerPort), start(l.consumer, consumerPort)
	return s
}

// round takes count steps, and kills its victims among them. A killed gateway or consumer
// stays down until all are taken, so the next round's steps meet a relay that has not caught up.
func (s *shop) round(c *customers, random *rand.Rand, count int, killed victims) {
	do := func(victim victims, action func()) {
		if killed&victim != 0 {
			action()
		}
	}
	c.mayFail.Store(killed&(theProducer|theDatabase) != 0)
	before := 1 + random.IntN(count/3)
	c.allow(count * 2 / 3)
	c.await(before)
	do(theGateway, s.gateway.Kill)
	do(theProducer, s.producer.Kill)
	do(theConsumer, s.consumer.Kill)
	do(theDatabase, s.postgres.Crash)
	c.allow(count - count*2/3)
	do(theProducer, s.producer.Start)
	do(theDatabase, s.postgres.Start)
	c.await(count - before)
	do(theGateway, s.gateway.Start)
	do(theConsumer, s.consumer.Start)
}

func (s *shop) count(rows string) (count int) {
	require.NoError(s.t, s.db.QueryRowContext(s.t.Context(), "SELECT count(*) FROM "+rows).Scan(&count))
	return count
}

// awaitTimeline waits for the consumer to have count rows, for as long as it gains some.
func (s *shop) awaitTimeline(count int) {
	for have, since := 0, time.Now(); have < count; time.Sleep(100 * time.Millisecond) {
		if now := s.count("timeline"); now > have {
			have, since = now, time.Now()
		}
		require.Less(s.t, time.Since(since), 2*gatewaytest.Patience, "the timeline stays at %d of %d rows", have, count)
	}
}

func (s *shop) table(name string) (found steps) {
	var text []byte
	require.NoError(s.t, s.db.QueryRowContext(s.t.Context(), fmt.Sprintf(
		"SELECT json_object_agg(order_id, steps) FROM (SELECT order_id, json_agg(step ORDER BY seq) steps FROM %s GROUP BY 1) o", name)).Scan(&text))
	require.NoError(s.t, json.Unmarshal(text, &found))
	return found
}

func (s *shop) topic() steps {
	found := steps{}
	for _, message := range s.gateway.Browse("orders") {
		var event struct{ Order, Step string }
		require.NoError(s.t, json.Unmarshal(message.Body, &event))
		found[event.Order] = append(found[event.Order], event.Step)
	}
	return found
}

func TestOrdersAndMessagesAgreeThroughKills(t *testing.T) {
	for _, l := range languages {
		t.Run(l.dir, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(*seed, 0))
			orders, total := randomOrders(random, *orderCount)
			s := openShop(t, l)
			c := startCustomers(t, s.url, orders, total)
			c.mayFail.Store(true) // the producer is starting
			c.allow(1)
			c.await(1)
			s.awaitTimeline(1)

			// A round with no kill follows the gateway's, for new halves to meet the rows that were carried.
			rounds := []victims{theConsumer, theGateway, 0, theProducer, theDatabase}
			for range *orderCount / 25 {
				rounds = append(rounds, 1+victims(random.IntN(int(everyone))))
			}
			left := total - 1
			for i, killed := range rounds {
				count := left / (len(rounds) - i)
				s.round(c, random, count, killed)
				left -= count
			}

			s.awaitTimeline(total)
			gatewaytest.Await(s.gateway, "/stats", func(stats api.Stats) bool { return stats.Pending+stats.Parked == 0 })
			// The consumer gets the last messages again, however few the kills have repeated.
			s.gateway.Post(group+"/seek", fmt.Sprintf(`{"from":"%d"}`, total-20)).Expect(http.StatusOK)
			gatewaytest.Await(s.gateway, group, func(g api.Group) bool { return g.Lag == 0 && g.InFlight == 0 && g.Retrying == 0 })

			assert.Equal(t, orders, s.table("order_steps"), "the producer's table")
			assert.Equal(t, orders, s.topic(), "the topic")
			assert.Equal(t, orders, s.table("timeline"), "the consumer's table")
			carried := s.count("halfway_fence WHERE half IS NOT NULL")
			assert.Positive(t, carried)
			assert.Less(t, carried, total)
			t.Logf("%d orders, %d steps, %d of them carried in their rows, %d rounds", len(orders), total, carried, len(rounds))
		})
	}
}
