package suites

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

const (
	soakSamples = 30 // under load; a multiple of 3, since thirds are compared
	soakRate    = 5000
	// One topic keeps its messages this many times as long as the others, which share its segments.
	longerRetention = 15
	deadLetterEvery = 1000
)

var (
	elapsed     = report.Metric{Heading: "Seconds"}
	soakColumns = []report.Metric{elapsed, load.Throughput, load.LatencyP99, load.DeliveryP99, load.ServerCPU, load.ServerMemory, diskUse}
)

func soakSuite(s *site.Site) error {
	sh := load.NewShape(s.Options, shortTime)
	sh.Rate, sh.Duration = cmp.Or(sh.Rate, soakRate), cmp.Or(s.Options.Duration, 10*time.Minute)
	sh.Topics, sh.Dead = max(sh.Topics, 2), func(seq uint64) bool { return seq%deadLetterEvery == 1 }
	sh = sh.WithTopics()
	g, err := gateway.Start(s, "--retention", sh.Retention.String())
	if err != nil {
		return err
	}
	if err := g.Call(http.MethodPut, "/topics/"+sh.TopicNames()[0], gateway.Object{"retention": (longerRetention * sh.Retention).String()}, nil); err != nil {
		return err
	}
	sys, interval := g.System(), sh.Duration/soakSamples
	var samples []report.Figures
	sample := func(l *load.Load, count int) error {
		for range count {
			figures, err := sys.Observe(l, func() error { return site.Sleep(l.Ctx, interval) })
			if err != nil {
				return err
			}
			disk, err := proc.DiskBytes(g.DataDir)
			if err != nil {
				return err
			}
			samples = append(samples, figures)
			figures[elapsed], figures[diskUse] = float64(len(samples))*interval.Seconds(), disk/load.Mebibyte
			report.Progress("%s", describe(figures, soakColumns))
		}
		return nil
	}
	var liveBytes int64
	err = sys.Under(s, sh, func(l *load.Load) (err error) {
		if err = sample(l, soakSamples); err == nil {
			liveBytes, err = g.BackupBytes()
		}
		return err
	})
	if err != nil {
		return err
	}
	idle := load.New(s, sh)
	defer idle.Close()
	idle.Stopping.Store(true)
	if err := sample(idle, max(1, int(s.Options.Cooldown/interval))); err != nil {
		return err
	}
	printSoak(fmt.Sprintf("Soak for %s, then idle: %s", sh.Duration, sh), samples, float64(liveBytes)/load.Mebibyte)
	return nil
}

func printSoak(title string, samples []report.Figures, liveMiB float64) {
	var lines [][]string
	for _, figures := range samples {
		lines = append(lines, cells(figures, soakColumns))
	}
	report.PrintTable(title, headings(soakColumns), lines)

	growth := func(m report.Metric, summary func([]float64) float64) float64 {
		var values []float64
		for _, figures := range samples[:soakSamples] {
			values = append(values, cmp.Or(figures[m], math.NaN()))
		}
		const third = soakSamples / 3
		return summary(values[2*third:]) / summary(values[third:2*third])
	}
	atStop, atEnd := samples[soakSamples-1][diskUse], samples[len(samples)-1][diskUse]
	mostDisk := slices.MaxFunc(samples[soakSamples*2/3:soakSamples], func(a, b report.Figures) int { return cmp.Compare(a[diskUse], b[diskUse]) })
	report.PrintTargets(
		report.AtMost(fmt.Sprintf("Highest disk use in the last third / live data (%.0f MiB)", liveMiB), mostDisk[diskUse]/liveMiB, 1.5),
		// Steady growth from nothing would give 1.5.
		report.AtMost("Highest disk use, last third / middle third", growth(diskUse, slices.Max), 1.2),
		report.AtMost("Highest RssAnon, last third / middle third", growth(load.ServerMemory, slices.Max), 1.2),
		report.AtMost("Median p99, last third / middle third", growth(load.LatencyP99, report.Median), 1.2),
		report.AtMost("Disk use, after idling / when the load stopped", atEnd/atStop, 0.8),
	)
}
