package main

import (
	"github.com/halfway/halfway/bench/internal/report"
)

// orderingSuite gives each message an ordering key of its own, so that none waits.
func orderingSuite(s *site) error {
	plain := s.opts.shape(shortTime)
	ordered := plain
	ordered.fields = func(dst []byte, seq uint64) []byte {
		return append(appendKey(append(dst, `"orderingKey":"`...), seq), `",`...)
	}
	withKeys := func(t trial) trial { return trial{"ordered " + t.name, t.title + ", distinct ordering keys", t.run} }
	results, err := s.compare("Ordering keys: "+plain.String(), []trial{
		singleRow.trial(plain), withKeys(singleRow.trial(ordered)), batchRow.trial(plain), withKeys(batchRow.trial(ordered)),
	}, loadColumns)
	if err != nil {
		return err
	}
	ratio := func(name string) float64 { return results.Ratio("ordered "+name, name, throughput) }
	printTargets(
		report.AtLeast("Single calls with distinct ordering keys / with none", ratio(singleRow.name), 0.85),
		report.AtLeast("`/batch` with distinct ordering keys / with none", ratio(batchRow.name), 0.85),
	)
	return nil
}
