package main

import (
	"fmt"
	"os"

	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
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
func storeBacklog(s *site, sh shape, count int) (*gateway, error) {
	g, err := startGateway(s)
	if err != nil {
		return nil, err
	}
	if err := g.putGroup(sh.topicNames(), owingGroup, object{}); err != nil {
		return nil, err
	}
	if err := g.fill(s, sh, count); err != nil {
		return nil, err
	}
	return g, g.stop()
}

// briefly runs a stopped gateway for one trial, so that it disturbs no other.
func (g *gateway) briefly(work func(startMilliseconds float64) (report.Figures, error)) (report.Figures, error) {
	began := now()
	if err := g.serve(); err != nil {
		return nil, err
	}
	figures, err := work((now() - began).Seconds() * 1000)
	if err != nil {
		return nil, err
	}
	return figures, g.stop()
}

func (g *gateway) anonBytes() (float64, error) {
	processes, err := proc.Only(g.pids...)
	return processes.AnonBytes(), err
}

// consumeStored times the arrival of the first count transactions, from the call of begin.
func (sys *system) consumeStored(s *site, sh shape, count int, begin func(*load) error) (report.Figures, error) {
	l := newLoad(s, sh)
	defer l.close()
	l.committing(turn{end: uint64(count)})
	figures, err := sys.observe(l, func() error {
		if err := begin(l); err != nil {
			return err
		}
		return l.awaitArrivals()
	})
	if err != nil {
		return nil, err
	}
	return figures, sys.awaitAcks(s, l)
}

var rateColumns = []report.Metric{throughput, serverCPU, serverMemory, generatorCPU}

func backlogSuite(s *site) error {
	sh := s.opts.shape(shortTime).withTopics()
	sh.producers, sh.retention = batchProducers, 0
	var trials []trial
	for i, count := range []int{s.opts.Backlog / 10, s.opts.Backlog} {
		g, err := storeBacklog(s, sh, count)
		if err != nil {
			return err
		}
		run := func(*site) (report.Figures, error) {
			return g.briefly(func(startMilliseconds float64) (report.Figures, error) {
				memory, err := g.anonBytes()
				if err != nil {
					return nil, err
				}
				// Each round adds to the backlog, and to the small one most in proportion.
				lag, err := g.lag(sh.topicNames(), owingGroup)
				if err != nil {
					return nil, err
				}
				figures, err := (&system{produce: g.produceInBatches, serverPIDs: g.pids}).measure(s, sh)
				if err != nil {
					return nil, err
				}
				descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.pids[0]))
				if err != nil {
					return nil, err
				}
				figures[owedAtStart], figures[openFiles] = float64(lag), float64(len(descriptors))
				disk, err := proc.DiskBytes(g.dataDir)
				figures[startTime], figures[startMemory], figures[diskUse] = startMilliseconds, memory/mebibyte, disk/mebibyte
				return figures, err
			})
		}
		trials = append(trials, trial{[]string{"small", "large"}[i], whole(count) + " stored", run})
	}
	results, err := s.compare("Producing with `/batch` onto a backlog: "+sh.String(), trials,
		[]report.Metric{owedAtStart, throughput, latencyP99, startTime, startMemory, serverMemory, openFiles, diskUse})
	if err != nil {
		return err
	}
	ratio := func(m report.Metric) float64 { return results.Ratio("large", "small", m) }
	more := func(m report.Metric) float64 { return results.Median("large", m) - results.Median("small", m) }
	printTargets(
		report.AtLeast("Produce rate, large / small", ratio(throughput), 0.8),
		report.AtMost("Start-up time, large / small", ratio(startTime), 1.5),
		report.AtMost("Open files, large / small", ratio(openFiles), 1.5),
		report.AtMost("Bytes of RssAnon under load for each further transaction", more(serverMemory)*mebibyte/more(owedAtStart), 4),
	)
	return nil
}
