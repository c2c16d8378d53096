package suites

import (
	"errors"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/options"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

// baselineSuite compares the gateway with another build of it, and with itself when nothing expires.
func baselineSuite(s *site.Site) error {
	if s.Options.Baseline == "" {
		return errors.New("give the other build with --baseline")
	}
	sh := load.NewShape(s.Options, realLoadTime)
	lone, keeping := sh, sh
	lone.Producers, lone.Duration, keeping.Retention = 1, min(sh.Duration, shortTime), 0

	ofBaseline := func(t trial) trial {
		return trial{"baseline " + t.name, t.title + ", baseline", func(s *site.Site) (report.Figures, error) {
			return t.run(s.With(func(o *options.Options) { o.Gateway = o.Baseline }))
		}}
	}
	batch, kept, one := batchRow.trial(sh), batchRow.trial(keeping).variant("nothing expires"), singleRow.trial(lone).variant("one producer")
	trials := []trial{batch, ofBaseline(batch), kept, one, ofBaseline(one)}
	if allows(s.Options, postgresBatchRow) {
		trials = append(trials, postgresBatchRow.trial(sh), ofBaseline(postgresBatchRow.trial(sh)))
	}
	results, err := compare(s, loadTitle("Against a baseline", sh), trials, load.LoadColumns)
	if err != nil {
		return err
	}
	toBaseline := func(name string, m report.Metric) float64 { return results.Ratio(name, "baseline "+name, m) }
	report.PrintTargets(
		report.AtLeast("`/batch` / the baseline's", toBaseline(batch.name, load.Throughput), 2.5),
		report.AtLeast("`/batch` / itself when nothing expires", results.Ratio(batch.name, kept.name, load.Throughput), 0.8),
		report.AtLeast("`/batch` on PostgreSQL / the baseline's", toBaseline(postgresBatchRow.name, load.Throughput), 2),
		report.AtMost("One producer's p50 / the baseline's", toBaseline(one.name, load.LatencyP50), 1),
		report.Under("RssAnon MiB, `/batch`", results.Median(batch.name, load.ServerMemory), 300),
	)
	return nil
}
