package suites

import (
	"fmt"
	"os"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

const owingGroup = "owing"

var (
	owedAtStart = report.Metric{Heading: "Owed at start", Spread: true}
	startTime   = report.Metric{Heading: "Start-up ms", Spread: true}
	startMemory = report.Metric{Heading: "RssAnon MiB at start"}
	openFiles   = report.Metric{Heading: "Open files"}
	diskUse     = report.Metric{Heading: "Disk MiB"}
)

// storeBacklog leaves a stopped gateway whose group owes count messages.
func storeBacklog(s *site.Site, sh load.Shape, count int) (*gateway.Gateway, error) {
	g, err := gateway.Start(s)
	if err != nil {
		return nil, err
	}
	if err := g.PutGroup(sh.TopicNames(), owingGroup, gateway.Object{}); err != nil {
		return nil, err
	}
	if err := g.Fill(s, sh, count); err != nil {
		return nil, err
	}
	return g, g.Stop()
}

// briefly runs a stopped gateway for one trial, so that it disturbs no other.
func briefly(g *gateway.Gateway, work func(startMilliseconds float64) (report.Figures, error)) (report.Figures, error) {
	began := load.Now()
	if err := g.Serve(); err != nil {
		return nil, err
	}
	figures, err := work((load.Now() - began).Seconds() * 1000)
	if err != nil {
		return nil, err
	}
	return figures, g.Stop()
}

func backlogSuite(s *site.Site) error {
	sh := load.NewShape(s.Options, shortTime).WithTopics()
	sh.Producers, sh.Retention = gateway.BatchProducers, 0
	var trials []trial
	for i, count := range []int{s.Options.Backlog / 10, s.Options.Backlog} {
		g, err := storeBacklog(s, sh, count)
		if err != nil {
			return err
		}
		run := func(*site.Site) (report.Figures, error) {
			return briefly(g, func(startMilliseconds float64) (report.Figures, error) {
				memory, err := g.AnonBytes()
				if err != nil {
					return nil, err
				}
				// Each round adds to the backlog, and to the small one most in proportion.
				lag, err := g.Lag(sh.TopicNames(), owingGroup)
				if err != nil {
					return nil, err
				}
				figures, err := (&load.System{Produce: g.ProduceInBatches, ServerPIDs: g.PIDs}).Measure(s, sh)
				if err != nil {
					return nil, err
				}
				descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.PIDs[0]))
				if err != nil {
					return nil, err
				}
				figures[owedAtStart], figures[openFiles] = float64(lag), float64(len(descriptors))
				disk, err := proc.DiskBytes(g.DataDir)
				figures[startTime], figures[startMemory], figures[diskUse] = startMilliseconds, memory/load.Mebibyte, disk/load.Mebibyte
				return figures, err
			})
		}
		trials = append(trials, trial{[]string{"small", "large"}[i], report.Whole(count) + " stored", run})
	}
	results, err := compare(s, "Producing with `/batch` onto a backlog: "+sh.String(), trials,
		[]report.Metric{owedAtStart, load.Throughput, load.LatencyP99, startTime, startMemory, load.ServerMemory, openFiles, diskUse})
	if err != nil {
		return err
	}
	ratio := func(m report.Metric) float64 { return results.Ratio("large", "small", m) }
	more := func(m report.Metric) float64 { return results.Median("large", m) - results.Median("small", m) }
	report.PrintTargets(
		report.AtLeast("Produce rate, large / small", ratio(load.Throughput), 0.8),
		report.AtMost("Start-up time, large / small", ratio(startTime), 1.5),
		report.AtMost("Open files, large / small", ratio(openFiles), 1.5),
		report.AtMost("Bytes of RssAnon under load for each further transaction", more(load.ServerMemory)*load.Mebibyte/more(owedAtStart), 4),
	)
	return nil
}
