package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/halfway/halfway/bench/internal/report"
)

func anyRow(row) bool          { return true }
func oursOnly(r row) bool      { return r.kind == ours }
func batchesOrPeer(r row) bool { return r.batches || r.kind == peer }

func (s *site) compareRows(title string, chosen []row, sh shape) (report.Results, error) {
	return s.compare(fmt.Sprintf("%s: %s, %s a round", title, sh, sh.duration), trialsOf(chosen, sh), loadColumns)
}

func standardSuite(s *site) error {
	chosen := s.opts.chosenRows(anyRow)
	results, err := s.compareRows("Standard load", chosen, s.opts.shape())
	if err != nil {
		return err
	}
	singleTo := func(other row) float64 { return results.Ratio(singleRow.name, other.name, throughput) }
	printTargets(append([]report.Target{
		report.AtLeast("Single calls / constant server", singleTo(constantRow), 0.45),
		report.AtLeast("Single calls / NATS synced", singleTo(natsSyncedRow), 5),
		report.AtLeast("Single calls / PostgreSQL outbox", singleTo(outboxRow), 1),
		report.AtLeast("Single calls / RocketMQ synced", singleTo(rocketSyncedRow), 2),
		report.AtLeast("`/batch` / constant server", results.Ratio(batchRow.name, constantRow.name, throughput), 1),
		report.Under("RssAnon MiB, single calls", results.Median(singleRow.name, serverMemory), 300),
	}, rowTargets(chosen, "standard", results)...)...)
	return nil
}

// sustainedSuite gives the peers as many transactions in flight as batching has, for long enough
// that giving space back counts.
func sustainedSuite(s *site) error {
	sh, chosen := s.opts.shape(), s.opts.chosenRows(batchesOrPeer)
	sh.producers, sh.duration = cmp.Or(sh.producers, batchProducers), cmp.Or(s.opts.Duration, time.Minute)
	results, err := s.compareRows("Sustained, with equal transactions in flight", chosen, sh)
	if err != nil {
		return err
	}
	fastest := row{title: "none"}
	for _, r := range chosen {
		if r.kind == peer && cmp.Less(results.Median(fastest.name, throughput), results.Median(r.name, throughput)) {
			fastest = r
		}
	}
	var targets []report.Target
	for _, r := range chosen {
		if r.batches {
			what := fmt.Sprintf("%s / fastest peer of this run (%s)", r.title, fastest.title)
			targets = append(targets, report.AtLeast(what, results.Ratio(r.name, fastest.name, throughput), 2))
		}
	}
	printTargets(targets...)
	return nil
}

func latencySuite(s *site) error {
	sh, chosen := s.opts.shape(), s.opts.chosenRows(anyRow)
	sh.producers = 1
	results, err := s.compareRows("One producer", chosen, sh)
	if err != nil {
		return err
	}
	printTargets(append([]report.Target{
		report.AtMost("p50, single calls / NATS synced", results.Ratio(singleRow.name, natsSyncedRow.name, latencyP50), 1),
	}, rowTargets(chosen, "latency", results)...)...)
	return nil
}

// deliverySuite offers each row half of its own peak, or else --rate. The rows on /batch are left
// out, as their transactions would wait for a batch to fill.
func deliverySuite(s *site) error {
	sh := s.opts.shape()
	chosen := s.opts.chosenRows(func(r row) bool { return r.kind != ceiling && r.producers != batchProducers })
	var trials []trial
	for _, r := range chosen {
		paced := sh
		trials = append(trials, trial{r.name, r.title, func(s *site) (report.Figures, error) {
			if paced.rate == 0 {
				err := s.within(func(s *site) error {
					peak, err := r.trial(sh).run(s)
					paced.rate = math.Ceil(peak[throughput] / 2)
					return err
				})
				if err != nil {
					return nil, err
				}
			}
			return r.trial(paced).run(s)
		}})
	}
	results, err := s.compare(fmt.Sprintf("Commit to delivery, open loop: %s, %s a round", sh, sh.duration), trials,
		[]report.Metric{offered, throughput, latencyP99, deliveryP50, deliveryP99, serverCPU, generatorCPU})
	if err != nil {
		return err
	}
	singleTo := func(other row) float64 { return results.Ratio(singleRow.name, other.name, deliveryP99) }
	printTargets(
		report.Under("Delivery p99, single calls / RocketMQ synced", singleTo(rocketSyncedRow), 1),
		report.Under("Delivery p99, single calls / RocketMQ unsynced", singleTo(rocketRow), 1),
	)
	return nil
}

// shapesSuite changes one thing about the load at a time, to find a slow corner.
func shapesSuite(s *site) error {
	changes := []func(*shape){
		func(*shape) {},
		func(sh *shape) { sh.bodyBytes = 100 },
		func(sh *shape) { sh.bodyBytes = 16 << 10 },
		func(sh *shape) { sh.bodyBytes = 1 << 20 },
		func(sh *shape) { sh.keys, sh.ids = false, false },
		func(sh *shape) { sh.topics = manyTopics },
		func(sh *shape) { sh.secured = s.opts.URL == "" },
	}
	var trials []trial
	for _, change := range changes {
		sh := s.opts.shape()
		change(&sh)
		for _, t := range trialsOf(s.opts.chosenRows(oursOnly), sh) {
			t.title += ": " + sh.String()
			t.name = t.title
			if !slices.ContainsFunc(trials, func(other trial) bool { return other.name == t.name }) {
				trials = append(trials, t)
			}
		}
	}
	_, err := s.compare("Shapes of load", trials, loadColumns)
	return err
}
