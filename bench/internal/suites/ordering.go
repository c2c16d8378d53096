package suites

import (
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

// orderingSuite gives each message an ordering key of its own, so that none waits.
func orderingSuite(s *site.Site) error {
	plain := load.NewShape(s.Options, shortTime)
	ordered := plain
	ordered.Fields = func(dst []byte, seq uint64) []byte {
		return append(load.AppendKey(append(dst, `"orderingKey":"`...), seq), `",`...)
	}
	const how = "distinct ordering keys"
	single, batch := singleRow.trial(ordered).variant(how), batchRow.trial(ordered).variant(how)
	results, err := compare(s, loadTitle("Ordering keys", plain), []trial{singleRow.trial(plain), single, batchRow.trial(plain), batch}, load.LoadColumns)
	if err != nil {
		return err
	}
	report.PrintTargets(
		report.AtLeast("Single calls with distinct ordering keys / with none", results.Ratio(single.name, singleRow.name, load.Throughput), 0.85),
		report.AtLeast("`/batch` with distinct ordering keys / with none", results.Ratio(batch.name, batchRow.name, load.Throughput), 0.85),
	)
	return nil
}
