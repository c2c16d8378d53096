package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/halfway/halfway/bench/internal/report"
)

const (
	realLoadTime = time.Minute
	// briefTime is enough for a trial that only picks a peer, or whose server keeps nothing.
	briefTime    = 10 * time.Second
	deliveryRate = 5000
)

func loadTitle(title string, sh shape) string {
	return fmt.Sprintf("%s: %s, %s a round", title, sh, sh.duration)
}

// sustainedSuite gives the peers as many transactions in flight as batching has. Only the fastest
// of them counts, so one brief round picks it.
func sustainedSuite(s *site) error {
	sh := s.opts.shape(realLoadTime)
	sh.producers = cmp.Or(sh.producers, batchProducers)
	var chosen, rivals []row
	for _, r := range s.opts.chosenRows(append([]row{batchRow, clientRow}, peerRows...)...) {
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
	results, err := s.compare(loadTitle("Sustained, with equal transactions in flight", sh), trialsOf(chosen, sh), loadColumns)
	if err != nil {
		return err
	}
	printTargets(
		report.AtLeast("`/batch` / the fastest peer ("+fastest.title+")", results.Ratio(batchRow.name, fastest.name, throughput), 2),
		report.AtLeast("Go client / the same", results.Ratio(clientRow.name, fastest.name, throughput), 1.5),
	)
	return nil
}

func fastestOf(s *site, rivals []row, sh shape) (row, error) {
	if len(rivals) == 1 {
		return rivals[0], nil
	}
	sh.duration = min(sh.duration, briefTime)
	once := s.with(func(o *options) { o.Rounds = 1 })
	results, err := once.compare(loadTitle("Finding the fastest peer", sh), trialsOf(rivals, sh), loadColumns)
	return slices.MaxFunc(rivals, func(a, b row) int {
		return cmp.Compare(results.Median(a.name, throughput), results.Median(b.name, throughput))
	}), err
}

func standardSuite(s *site) error {
	sh := s.opts.shape(realLoadTime)
	var trials []trial
	for _, r := range s.opts.chosenRows(singleRow, constantRow, outboxRow, rocketSyncedRow) {
		sh := sh
		if r.is(constantRow) {
			sh.duration = min(sh.duration, briefTime)
		}
		trials = append(trials, r.trial(sh))
	}
	results, err := s.compare(loadTitle("Single calls", sh), trials, loadColumns)
	if err != nil {
		return err
	}
	singleTo := func(other row) float64 { return results.Ratio(singleRow.name, other.name, throughput) }
	printTargets(
		report.AtLeast("Single calls / constant server", singleTo(constantRow), 0.5),
		report.AtLeast("Single calls / PostgreSQL outbox", singleTo(outboxRow), 1),
		report.AtLeast("Single calls / RocketMQ with `SYNC_FLUSH`", singleTo(rocketSyncedRow), 3),
	)
	return nil
}

// deliverySuite offers every row the same rate, and holds the gateway to the better of RocketMQ's rows.
func deliverySuite(s *site) error {
	sh := s.opts.shape(realLoadTime)
	sh.rate = cmp.Or(sh.rate, deliveryRate)
	trials := trialsOf(s.opts.chosenRows(singleRow, rocketSyncedRow, rocketRow), sh)
	results, err := s.compare(loadTitle("Commit to delivery", sh), trials,
		[]report.Metric{inFlight, throughput, latencyP99, deliveryP50, deliveryP99, serverCPU, generatorCPU})
	if err != nil {
		return err
	}
	better := rocketSyncedRow
	if results[better.name] == nil || results.Ratio(rocketRow.name, better.name, deliveryP99) < 1 {
		better = rocketRow
	}
	printTargets(report.AtMost("Delivery p99, single calls / "+better.title, delayRatio(results, singleRow, better, sh), 0.5))
	return nil
}

// delayRatio compares the p99 of delivery. It is NaN if the peer did not hold the rate, since its
// delay would then be the length of a queue.
func delayRatio(results report.Results, ours, peer row, sh shape) float64 {
	if math.Abs(results.Median(peer.name, throughput)/sh.rate-1) > 0.05 {
		progress("%s did not hold the rate: lower --rate", peer.title)
		return math.NaN()
	}
	return results.Ratio(ours.name, peer.name, deliveryP99)
}
