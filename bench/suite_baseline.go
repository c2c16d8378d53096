package main

import (
	"errors"

	"github.com/halfway/halfway/bench/internal/report"
)

// baselineSuite compares the gateway with another build of it, and with itself when nothing expires.
func baselineSuite(s *site) error {
	if s.opts.Baseline == "" {
		return errors.New("give the other build with --baseline")
	}
	sh := s.opts.shape(realLoadTime)
	lone, keeping := sh, sh
	lone.producers, lone.duration, keeping.retention = 1, min(sh.duration, shortTime), 0

	ofBaseline := func(t trial) trial {
		return trial{"baseline " + t.name, t.title + ", baseline", func(s *site) (report.Figures, error) {
			return t.run(s.with(func(o *options) { o.Gateway = o.Baseline }))
		}}
	}
	batch, kept, one := batchRow.trial(sh), batchRow.trial(keeping), singleRow.trial(lone)
	kept.name, kept.title, one.title = "kept", kept.title+", nothing expires", one.title+", one producer"
	trials := []trial{batch, ofBaseline(batch), kept, one, ofBaseline(one)}
	if s.opts.allows(postgresBatchRow) {
		trials = append(trials, postgresBatchRow.trial(sh), ofBaseline(postgresBatchRow.trial(sh)))
	}
	results, err := s.compare("Against a baseline: "+sh.String()+", "+sh.duration.String()+" a round", trials, loadColumns)
	if err != nil {
		return err
	}
	toBaseline := func(name string, m report.Metric) float64 { return results.Ratio(name, "baseline "+name, m) }
	printTargets(
		report.AtLeast("`/batch` / the baseline's", toBaseline(batch.name, throughput), 2.5),
		report.AtLeast("`/batch` / itself when nothing expires", results.Ratio(batch.name, kept.name, throughput), 0.8),
		report.AtLeast("`/batch` on PostgreSQL / the baseline's", toBaseline(postgresBatchRow.name, throughput), 2),
		report.AtMost("One producer's p50 / the baseline's", toBaseline(one.name, latencyP50), 1),
		report.Under("RssAnon MiB, `/batch`", results.Median(batch.name, serverMemory), 300),
	)
	return nil
}
