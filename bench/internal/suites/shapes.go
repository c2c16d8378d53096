package suites

import (
	"slices"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/peers"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

const manyTopics = 1000

var byteRate = report.Metric{Heading: "MiB/s", Spread: true}

// shapesSuite changes one thing at a time about the plainest load, on a new store.
func shapesSuite(s *site.Site) error {
	plain := load.NewShape(s.Options, shortTime)
	plain.IDs, plain.Keys, plain.Retention = false, false, 0
	spread, large := plain, plain
	spread.Topics, large.BodyBytes = manyTopics, load.Mebibyte

	topics := batchRow.trial(spread).variant(report.Whole(manyTopics) + " topics")
	bodies := withByteRate(batchRow.trial(large).variant("bodies of 1 MiB"), large)
	disk := withByteRate(trial{"disk", "The disk: append 1 MiB, then `fdatasync`", func(s *site.Site) (report.Figures, error) {
		return peers.AppendSynced(s, large)
	}}, large)
	var trials []trial
	if allows(s.Options, batchRow) {
		trials = append(trials, batchRow.trial(plain), topics, bodies, disk)
	}
	onDatabase := slices.DeleteFunc([]row{postgresBatchRow, postgresRow, forwardedRow}, func(r row) bool { return !allows(s.Options, r) })
	results, err := compare(s, loadTitle("On a new store, with generated ids", plain), append(trials, trialsOf(onDatabase, plain)...),
		[]report.Metric{load.InFlight, load.Throughput, byteRate, load.LatencyP50, load.LatencyP99, load.ServerCPU, load.ServerMemory, load.GeneratorCPU})
	if err != nil {
		return err
	}
	report.PrintTargets(
		report.AtLeast(report.Whole(manyTopics)+" topics / one, `/batch`", results.Ratio(topics.name, batchRow.name, load.Throughput), 0.7),
		report.AtLeast("Bodies of 1 MiB, in bytes a second / the disk's synced rate", results.Ratio(bodies.name, disk.name, byteRate), 0.4),
		report.AtLeast("PostgreSQL store / Badger, `/batch`", results.Ratio(postgresBatchRow.name, batchRow.name, load.Throughput), 0.7),
		report.AtLeast("Through a second gateway / direct, single calls", results.Ratio(forwardedRow.name, postgresRow.name, load.Throughput), 0.75),
	)
	return nil
}

func withByteRate(t trial, sh load.Shape) trial {
	return trial{t.name, t.title, func(s *site.Site) (report.Figures, error) {
		figures, err := t.run(s)
		if err == nil {
			figures[byteRate] = figures[load.Throughput] * float64(sh.BodyBytes) / load.Mebibyte
		}
		return figures, err
	}}
}
