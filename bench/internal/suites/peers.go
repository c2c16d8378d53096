package suites

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/options"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

const (
	realLoadTime = time.Minute
	// briefTime is enough for a trial that only picks a peer, or whose server keeps nothing.
	briefTime    = 10 * time.Second
	deliveryRate = 5000
)

// sustainedSuite gives the peers as many transactions in flight as batching has. Only the fastest
// of them counts, so one brief round picks it.
func sustainedSuite(s *site.Site) error {
	sh := load.NewShape(s.Options, realLoadTime)
	sh.Producers = cmp.Or(sh.Producers, gateway.BatchProducers)
	var chosen, rivals []row
	for _, r := range chosenRows(s.Options, append([]row{batchRow, clientRow}, peerRows...)...) {
		if slices.ContainsFunc(peerRows, r.is) {
			rivals = append(rivals, r)
		} else {
			chosen = append(chosen, r)
		}
	}
	fastest := row{title: "none ran"}
	if len(rivals) > 0 {
		var err error
		if fastest, err = fastestOf(s, rivals, sh); err != nil {
			return err
		}
		chosen = append(chosen, fastest)
	}
	results, err := compare(s, loadTitle("Sustained, with equal transactions in flight", sh), trialsOf(chosen, sh), load.LoadColumns)
	if err != nil {
		return err
	}
	report.PrintTargets(
		report.AtLeast("`/batch` / the fastest peer ("+fastest.title+")", results.Ratio(batchRow.name, fastest.name, load.Throughput), 2),
		report.AtLeast("Go client / the same", results.Ratio(clientRow.name, fastest.name, load.Throughput), 1.5),
	)
	return nil
}

func fastestOf(s *site.Site, rivals []row, sh load.Shape) (row, error) {
	if len(rivals) == 1 {
		return rivals[0], nil
	}
	sh.Duration = min(sh.Duration, briefTime)
	oneRound := s.With(func(o *options.Options) { o.Rounds = 1 })
	results, err := compare(oneRound, loadTitle("Finding the fastest peer", sh), trialsOf(rivals, sh), load.LoadColumns)
	return slices.MaxFunc(rivals, func(a, b row) int {
		return cmp.Compare(results.Median(a.name, load.Throughput), results.Median(b.name, load.Throughput))
	}), err
}

func standardSuite(s *site.Site) error {
	sh := load.NewShape(s.Options, realLoadTime)
	var trials []trial
	for _, r := range chosenRows(s.Options, singleRow, constantRow, outboxRow, rocketSyncedRow) {
		sh := sh
		if r.is(constantRow) {
			sh.Duration = min(sh.Duration, briefTime)
		}
		trials = append(trials, r.trial(sh))
	}
	results, err := compare(s, loadTitle("Single calls", sh), trials, load.LoadColumns)
	if err != nil {
		return err
	}
	singleTo := func(other row) float64 { return results.Ratio(singleRow.name, other.name, load.Throughput) }
	report.PrintTargets(
		report.AtLeast("Single calls / constant server", singleTo(constantRow), 0.5),
		report.AtLeast("Single calls / PostgreSQL outbox", singleTo(outboxRow), 1),
		report.AtLeast("Single calls / RocketMQ with `SYNC_FLUSH`", singleTo(rocketSyncedRow), 3),
	)
	return nil
}

// deliverySuite offers every row the same rate, and holds the gateway to the better of RocketMQ's rows.
func deliverySuite(s *site.Site) error {
	sh := load.NewShape(s.Options, realLoadTime)
	sh.Rate = cmp.Or(sh.Rate, deliveryRate)
	trials := trialsOf(chosenRows(s.Options, singleRow, rocketSyncedRow, rocketRow), sh)
	results, err := compare(s, loadTitle("Commit to delivery", sh), trials,
		[]report.Metric{load.InFlight, load.Throughput, load.LatencyP99, load.DeliveryP50, load.DeliveryP99, load.ServerCPU, load.GeneratorCPU})
	if err != nil {
		return err
	}
	better := rocketSyncedRow
	if !heldRate(results, better, sh) || heldRate(results, rocketRow, sh) && results.Ratio(rocketRow.name, better.name, load.DeliveryP99) < 1 {
		better = rocketRow
	}
	report.PrintTargets(report.AtMost("Delivery p99, single calls / "+better.title, delayRatio(results, singleRow, better, sh), 0.5))
	return nil
}

func heldRate(results report.Results, r row, sh load.Shape) bool {
	return math.Abs(results.Median(r.name, load.Throughput)/sh.Rate-1) <= 0.05
}

// delayRatio compares the p99 of delivery. It is NaN if the peer did not hold the rate, since its
// delay would then be the length of a queue.
func delayRatio(results report.Results, ours, peer row, sh load.Shape) float64 {
	if !heldRate(results, peer, sh) {
		report.Progress("%s did not hold the rate: lower --rate", peer.title)
		return math.NaN()
	}
	return results.Ratio(ours.name, peer.name, load.DeliveryP99)
}
