package suites

import (
	"cmp"
	"slices"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/options"
	"github.com/halfway/halfway/bench/internal/orders"
	"github.com/halfway/halfway/bench/internal/peers"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

// A row is a system and a way to drive it.
type row struct {
	name, title string
	start       func(*site.Site, load.Shape) (*load.System, error)
	// producers is its transactions in flight, if that is not 64 and no suite or flag sets it.
	producers int
}

var (
	singleRow = row{name: "single", title: "Halfway, single calls", start: gateway.OnBadger((*gateway.Gateway).ProduceSingly)}
	batchRow  = row{name: "batch", title: "Halfway, `/batch`", start: gateway.OnBadger((*gateway.Gateway).ProduceInBatches), producers: gateway.BatchProducers}
	clientRow = row{name: "client", title: "Halfway, Go client", start: gateway.OnBadger((*gateway.Gateway).ProduceByClient), producers: gateway.BatchProducers}

	postgresRow      = row{name: "postgres", title: "Halfway on PostgreSQL, single calls", start: gateway.OnPostgres(1, (*gateway.Gateway).ProduceSingly)}
	postgresBatchRow = row{name: "postgres-batch", title: "Halfway on PostgreSQL, `/batch`", start: gateway.OnPostgres(1, (*gateway.Gateway).ProduceInBatches), producers: gateway.BatchProducers}
	forwardedRow     = row{name: "postgres-forwarded", title: "Halfway on PostgreSQL, single calls, through a second gateway", start: gateway.OnPostgres(2, (*gateway.Gateway).ProduceSingly)}

	constantRow     = row{name: "constant", title: "Constant server", start: peers.StartConstant}
	outboxRow       = row{name: "outbox", title: "PostgreSQL outbox", start: peers.StartOutbox}
	natsRow         = row{name: "nats", title: "NATS JetStream, unsynced", start: peers.NATSWith(peers.NATSUnsynced)}
	natsSyncedRow   = row{name: "nats-synced", title: "NATS JetStream, synced", start: peers.NATSWith(peers.NATSSynced)}
	rocketRow       = row{name: "rocketmq", title: "RocketMQ, unsynced", start: peers.RocketMQWith("ASYNC_FLUSH")}
	rocketSyncedRow = row{name: "rocketmq-synced", title: "RocketMQ, `SYNC_FLUSH`", start: peers.RocketMQWith("SYNC_FLUSH")}

	fenceOrdersRow  = row{name: "orders-fence", title: "Halfway's fence, single calls", start: orders.ByFence(orders.Singly)}
	clientOrdersRow = row{name: "orders-client", title: "Halfway's fence, Go client", start: orders.ByFence(orders.ByClient)}
	outboxOrdersRow = row{name: "orders-outbox", title: "Outbox, relay and synced NATS", start: orders.ByOutbox}

	peerRows = []row{natsRow, natsSyncedRow, outboxRow, rocketRow, rocketSyncedRow}
	allRows  = slices.Concat([]row{singleRow, batchRow, clientRow, postgresRow, postgresBatchRow, forwardedRow, constantRow},
		peerRows, []row{fenceOrdersRow, clientOrdersRow, outboxOrdersRow})
)

// RowNames are what --rows takes.
func RowNames() (names []string) {
	for _, r := range allRows {
		names = append(names, r.name)
	}
	return names
}

// chosenRows are those that --rows names, or else the suite's usual ones.
func chosenRows(o *options.Options, usual ...row) []row {
	if len(o.Rows) == 0 {
		return usual
	}
	return slices.DeleteFunc(slices.Clone(allRows), func(r row) bool { return !allows(o, r) })
}

// allows is for a suite whose trials are fixed: --rows can only leave some out.
func allows(o *options.Options, r row) bool {
	return len(o.Rows) == 0 || slices.Contains(o.Rows, r.name)
}

func (r row) is(other row) bool { return r.name == other.name }

// trial starts the row's system afresh and measures it under a load.
func (r row) trial(sh load.Shape) trial {
	sh.Producers = cmp.Or(sh.Producers, r.producers)
	return trial{r.name, r.title, func(s *site.Site) (report.Figures, error) {
		sys, err := r.start(s, sh)
		if err != nil {
			return nil, err
		}
		return sys.Measure(s, sh)
	}}
}

// variant names a second trial of the same row.
func (t trial) variant(how string) trial {
	return trial{t.name + ", " + how, t.title + ", " + how, t.run}
}

func trialsOf(chosen []row, sh load.Shape) (trials []trial) {
	for _, r := range chosen {
		trials = append(trials, r.trial(sh))
	}
	return trials
}
