package main

import (
	"fmt"

	"github.com/halfway/halfway/bench/internal/report"
)

func standardSuite(s *site) error {
	sh, chosen := s.opts.shape(), s.opts.chosenRows(func(row) bool { return true })
	results, err := s.compare(fmt.Sprintf("Standard load: %s, %s a round", sh, sh.duration), trialsOf(chosen, sh), loadColumns)
	if err != nil {
		return err
	}
	singleTo := func(other row) float64 { return results.Ratio(singleRow.name, other.name, throughput) }
	printTargets(append([]report.Target{
		report.AtLeast("Single calls / constant server", singleTo(constantRow), 0.45),
		report.AtLeast("Single calls / NATS synced", singleTo(natsSyncedRow), 5),
		report.AtLeast("`/batch` / constant server", results.Ratio(batchRow.name, constantRow.name, throughput), 1),
		report.Under("RssAnon MiB, single calls", results.Median(singleRow.name, serverMemory), 300),
	}, rowTargets(chosen, "standard", results)...)...)
	return nil
}
