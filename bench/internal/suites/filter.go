package suites

import (
	"fmt"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

// filterSuite uses a filter that takes every message, which is the dearest case:
// each body is read once to be judged, and once more to be sent.
func filterSuite(s *site.Site) error {
	sh, count := load.NewShape(s.Options, shortTime).WithTopics(), s.Options.Filtered
	sh.AsOrder = true
	g, err := storeBacklog(s, sh, count)
	if err != nil {
		return err
	}
	drain := func(filter string) func(*site.Site) (report.Figures, error) {
		return func(*site.Site) (report.Figures, error) {
			return briefly(g, func(float64) (report.Figures, error) {
				figures, err := g.System().ConsumeStored(s, sh, count, func(l *load.Load) error {
					if err := g.PutGroup(l.TopicList, load.GroupName, gateway.Object{"filter": filter}); err != nil {
						return err
					}
					return g.ConsumeBySocket(l)
				})
				if err != nil {
					return nil, err
				}
				return figures, g.DeleteGroup(sh.TopicNames(), load.GroupName)
			})
		}
	}
	results, err := compare(s, fmt.Sprintf("Draining %s messages through a filter: %s", report.Whole(count), sh), []trial{
		{"plain", "No filter", drain("")},
		{"filtered", "A filter on two fields", drain("body.amount > 100 && body.region == 'eu'")},
	}, load.RateColumns)
	if err != nil {
		return err
	}
	report.PrintTargets(report.AtLeast("Drain with a filter / without", results.Ratio("filtered", "plain", load.Throughput), 0.334))
	return nil
}
