package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
)

const (
	soakSamples = 30 // under load; a multiple of 3, since thirds are compared
	soakRate    = 5000
)

var (
	elapsed     = report.Metric{Heading: "Seconds"}
	soakColumns = []report.Metric{elapsed, throughput, latencyP99, deliveryP99, serverCPU, serverMemory, diskUse}
)

func soakSuite(s *site) error {
	sh := s.opts.shape()
	sh.rate, sh.duration = cmp.Or(sh.rate, soakRate), cmp.Or(s.opts.Duration, 10*time.Minute)
	g, err := startGateway(s, "--retention", s.opts.Retention.String())
	if err != nil {
		return err
	}
	sys, interval := g.system(), sh.duration/soakSamples
	var samples []report.Figures
	sample := func(l *load, count int) error {
		for range count {
			figures, err := sys.observe(l, func() error { return sleep(l.ctx, interval) })
			if err != nil {
				return err
			}
			disk, err := proc.DiskBytes(g.dataDir)
			if err != nil {
				return err
			}
			samples = append(samples, figures)
			figures[elapsed], figures[diskUse] = float64(len(samples))*interval.Seconds(), disk/mebibyte
			progress("%s", describe(figures, soakColumns))
		}
		return nil
	}
	if err := sys.under(s, sh, func(l *load) error { return sample(l, soakSamples) }); err != nil {
		return err
	}
	idle := newLoad(s, sh)
	defer idle.close()
	idle.stopping.Store(true)
	if err := sample(idle, max(1, int(s.opts.Cooldown/interval))); err != nil {
		return err
	}
	printSoak(fmt.Sprintf("Soak for %s with a retention of %s, then idle: %s", sh.duration, s.opts.Retention, sh), samples)
	return nil
}

func printSoak(title string, samples []report.Figures) {
	var lines [][]string
	for _, figures := range samples {
		lines = append(lines, cells(figures, soakColumns))
	}
	printTable(title, headings(soakColumns), lines)

	growth := func(m report.Metric, summary func([]float64) float64) float64 {
		var values []float64
		for _, figures := range samples[:soakSamples] {
			values = append(values, cmp.Or(figures[m], math.NaN()))
		}
		const third = soakSamples / 3
		return summary(values[2*third:]) / summary(values[third:2*third])
	}
	atStop, atEnd := samples[soakSamples-1][diskUse], samples[len(samples)-1][diskUse]
	printTargets(
		// Steady growth from nothing would give 1.5.
		report.AtMost("Highest disk use, last third / middle third", growth(diskUse, slices.Max), 1.2),
		report.AtMost("Highest RssAnon, last third / middle third", growth(serverMemory, slices.Max), 1.2),
		report.AtMost("Median p99, last third / middle third", growth(latencyP99, report.Median), 1.2),
		report.AtMost("Disk use, after idling / when the load stopped", atEnd/atStop, 0.8),
	)
}
