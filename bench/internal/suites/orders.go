package suites

import (
	"cmp"
	"time"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/orders"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

const (
	ordersTime = 20 * time.Second
	ordersRate = 2000
)

// ordersSuite runs each row twice: as fast as it goes, and then all at one rate, since a queue
// that has built up says nothing of latency.
func ordersSuite(s *site.Site) error {
	paced := load.NewShape(s.Options, ordersTime)
	flatOut := paced
	flatOut.Rate, paced.Rate = 0, cmp.Or(paced.Rate, ordersRate)
	chosen := chosenRows(s.Options, fenceOrdersRow, clientOrdersRow, outboxOrdersRow)
	columns := []report.Metric{load.InFlight, load.Throughput, load.DeliveryP50, load.DeliveryP99, orders.WALPerOrder, orders.DeletedPerOrder, load.ServerCPU, load.GeneratorCPU}
	peak, err := compare(s, loadTitle("Whole orders, as fast as they go", flatOut), trialsOf(chosen, flatOut), columns)
	if err != nil {
		return err
	}
	steady, err := compare(s, loadTitle("Whole orders, at one rate", paced), trialsOf(chosen, paced), columns)
	if err != nil {
		return err
	}
	var targets []report.Target
	for _, r := range []row{fenceOrdersRow, clientOrdersRow} {
		targets = append(targets,
			report.AtLeast(r.title+" / outbox: orders a second", peak.Ratio(r.name, outboxOrdersRow.name, load.Throughput), 1),
			report.AtMost(r.title+" / outbox: p99 from COMMIT to the consumer, at one rate", delayRatio(steady, r, outboxOrdersRow, paced), 0.5),
			report.AtMost(r.title+" / outbox: WAL, at one rate", steady.Ratio(r.name, outboxOrdersRow.name, orders.WALPerOrder), 0.5),
		)
	}
	report.PrintTargets(targets...)
	return nil
}
