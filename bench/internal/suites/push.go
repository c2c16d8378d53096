package suites

import (
	"fmt"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

// pushSuite measures delivery by push from a backlog, at the default concurrency, and then with the producers running too.
func pushSuite(s *site.Site) error {
	sh := load.NewShape(s.Options, shortTime)
	results, err := compare(s, "Push to a constant endpoint: "+sh.String(), []trial{
		singleRow.trial(sh),
		{"backlog", fmt.Sprintf("Pushing %s stored messages, 16 calls at a time", report.Whole(s.Options.Pushed)), pushBacklog},
		{"live", fmt.Sprintf("Single calls, consumed by push, %d calls at a time", load.StandardProducers), pushLive},
	}, load.RateColumns)
	if err != nil {
		return err
	}
	report.PrintTargets(report.AtLeast("Push / single calls", results.Ratio("backlog", singleRow.name, load.Throughput), 0.8))
	return nil
}

func pushBacklog(s *site.Site) (report.Figures, error) {
	g, err := gateway.Open(s)
	if err != nil {
		return nil, err
	}
	sh := load.NewShape(s.Options, shortTime).WithTopics()
	if err := g.Fill(s, sh, s.Options.Pushed); err != nil {
		return nil, err
	}
	return g.System().ConsumeStored(s, sh, s.Options.Pushed, func(l *load.Load) error { return g.ConsumeByPush(l, gateway.Object{}) })
}

func pushLive(s *site.Site) (report.Figures, error) {
	sh := load.NewShape(s.Options, shortTime)
	g, err := gateway.Open(s, gateway.RetentionFlags(sh)...)
	if err != nil {
		return nil, err
	}
	sys := g.System()
	sys.Consume = func(l *load.Load) error {
		return g.ConsumeByPush(l, gateway.Object{"concurrency": load.StandardProducers})
	}
	return sys.Measure(s, sh)
}
