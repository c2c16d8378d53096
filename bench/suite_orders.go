package main

import (
	"cmp"
	"time"

	"github.com/halfway/halfway/bench/internal/report"
)

const (
	ordersTime = 20 * time.Second
	ordersRate = 2000
)

// ordersSuite runs each row twice: as fast as it goes, and then all at one rate, since a queue
// that has built up says nothing of latency.
func ordersSuite(s *site) error {
	paced := s.opts.shape(ordersTime)
	flatOut := paced
	flatOut.rate, paced.rate = 0, cmp.Or(paced.rate, ordersRate)
	chosen := s.opts.chosenRows(fenceOrdersRow, clientOrdersRow, outboxOrdersRow)
	columns := []report.Metric{inFlight, throughput, deliveryP50, deliveryP99, walPerOrder, deletedPerOrder, serverCPU, generatorCPU}
	peak, err := s.compare(loadTitle("Whole orders, as fast as they go", flatOut), trialsOf(chosen, flatOut), columns)
	if err != nil {
		return err
	}
	steady, err := s.compare(loadTitle("Whole orders, at one rate", paced), trialsOf(chosen, paced), columns)
	if err != nil {
		return err
	}
	var targets []report.Target
	for _, r := range []row{fenceOrdersRow, clientOrdersRow} {
		targets = append(targets,
			report.AtLeast(r.title+" / outbox: orders a second", peak.Ratio(r.name, outboxOrdersRow.name, throughput), 1),
			report.AtMost(r.title+" / outbox: p99 from COMMIT to the consumer, at one rate", delayRatio(steady, r, outboxOrdersRow, paced), 0.5),
			report.AtMost(r.title+" / outbox: WAL, at one rate", steady.Ratio(r.name, outboxOrdersRow.name, walPerOrder), 0.5),
		)
	}
	printTargets(targets...)
	return nil
}
