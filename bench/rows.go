package main

import (
	"cmp"
	"slices"

	"github.com/halfway/halfway/bench/internal/report"
)

// A row is a system and a way to drive it.
type row struct {
	name, title string
	start       func(*site, shape) (*system, error)
	// producers is its transactions in flight, if that is not 64 and no suite or flag sets it.
	producers int
}

var (
	singleRow = row{name: "single", title: "Halfway, single calls", start: onBadger((*gateway).produceSingly)}
	batchRow  = row{name: "batch", title: "Halfway, `/batch`", start: onBadger((*gateway).produceInBatches), producers: batchProducers}
	clientRow = row{name: "client", title: "Halfway, Go client", start: onBadger((*gateway).produceByClient), producers: batchProducers}

	postgresRow      = row{name: "postgres", title: "Halfway on PostgreSQL, single calls", start: onPostgres(1, (*gateway).produceSingly)}
	postgresBatchRow = row{name: "postgres-batch", title: "Halfway on PostgreSQL, `/batch`", start: onPostgres(1, (*gateway).produceInBatches), producers: batchProducers}
	forwardedRow     = row{name: "postgres-forwarded", title: "Halfway on PostgreSQL, single calls, through a second gateway", start: onPostgres(2, (*gateway).produceSingly)}

	constantRow     = row{name: "constant", title: "Constant server", start: startConstant}
	outboxRow       = row{name: "outbox", title: "PostgreSQL outbox", start: startOutbox}
	natsRow         = row{name: "nats", title: "NATS JetStream, unsynced", start: natsWith(natsUnsynced)}
	natsSyncedRow   = row{name: "nats-synced", title: "NATS JetStream, synced", start: natsWith(natsSynced)}
	rocketRow       = row{name: "rocketmq", title: "RocketMQ, unsynced", start: rocketMQWith("ASYNC_FLUSH")}
	rocketSyncedRow = row{name: "rocketmq-synced", title: "RocketMQ, `SYNC_FLUSH`", start: rocketMQWith("SYNC_FLUSH")}

	fenceOrdersRow  = row{name: "orders-fence", title: "Halfway's fence, single calls", start: ordersByFence(fencedGateway.orderSingly)}
	clientOrdersRow = row{name: "orders-client", title: "Halfway's fence, Go client", start: ordersByFence(fencedGateway.orderByClient)}
	outboxOrdersRow = row{name: "orders-outbox", title: "Outbox, relay and synced NATS", start: ordersByOutbox}

	peerRows = []row{natsRow, natsSyncedRow, outboxRow, rocketRow, rocketSyncedRow}
	allRows  = slices.Concat([]row{singleRow, batchRow, clientRow, postgresRow, postgresBatchRow, forwardedRow, constantRow},
		peerRows, []row{fenceOrdersRow, clientOrdersRow, outboxOrdersRow})
)

func rowNames() (names []string) {
	for _, r := range allRows {
		names = append(names, r.name)
	}
	return names
}

// chosenRows are those that --rows names, or else the suite's usual ones.
func (o *options) chosenRows(usual ...row) []row {
	if len(o.Rows) == 0 {
		return usual
	}
	return slices.DeleteFunc(slices.Clone(allRows), func(r row) bool { return !o.allows(r) })
}

// allows is for a suite whose trials are fixed: --rows can only leave some out.
func (o *options) allows(r row) bool { return len(o.Rows) == 0 || slices.Contains(o.Rows, r.name) }

func (r row) is(other row) bool { return r.name == other.name }

// trial starts the row's system afresh and measures it under a load.
func (r row) trial(sh shape) trial {
	sh.producers = cmp.Or(sh.producers, r.producers)
	return trial{r.name, r.title, func(s *site) (report.Figures, error) {
		sys, err := r.start(s, sh)
		if err != nil {
			return nil, err
		}
		return sys.measure(s, sh)
	}}
}

// variant names a second trial of the same row.
func (t trial) variant(how string) trial {
	return trial{t.name + ", " + how, t.title + ", " + how, t.run}
}

func trialsOf(chosen []row, sh shape) (trials []trial) {
	for _, r := range chosen {
		trials = append(trials, r.trial(sh))
	}
	return trials
}
