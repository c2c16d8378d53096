package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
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
	soakColumns = []report.Metric{elapsed, throughput, latencyP99, deliveryP99, serverCPU, serverMemory, diskUse}
)

func soakSuite(s *site) error {
	sh := s.opts.shape(shortTime)
	sh.rate, sh.duration = cmp.Or(sh.rate, soakRate), cmp.Or(s.opts.Duration, 10*time.Minute)
	sh.topics, sh.dead = max(sh.topics, 2), func(seq uint64) bool { return seq%deadLetterEvery == 1 }
	sh = sh.withTopics()
	g, err := startGateway(s, "--retention", sh.retention.String())
	if err != nil {
		return err
	}
	if err := g.call(http.MethodPut, "/topics/"+sh.topicNames()[0], object{"retention": (longerRetention * sh.retention).String()}, nil); err != nil {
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
	var liveBytes int64
	err = sys.under(s, sh, func(l *load) (err error) {
		if err = sample(l, soakSamples); err == nil {
			liveBytes, err = g.backupBytes()
		}
		return err
	})
	if err != nil {
		return err
	}
	idle := newLoad(s, sh)
	defer idle.close()
	idle.stopping.Store(true)
	if err := sample(idle, max(1, int(s.opts.Cooldown/interval))); err != nil {
		return err
	}
	printSoak(fmt.Sprintf("Soak for %s, then idle: %s", sh.duration, sh), samples, float64(liveBytes)/mebibyte)
	return nil
}

// backupBytes measures the live data: a backup holds every record, and nothing else.
func (e *endpoint) backupBytes() (int64, error) {
	request, err := http.NewRequest(http.MethodGet, e.url.String()+"/backup", nil)
	if err != nil {
		return 0, err
	}
	request.Header = e.header()
	response, err := e.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return io.Copy(io.Discard, response.Body)
}

func printSoak(title string, samples []report.Figures, liveMiB float64) {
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
	mostDisk := slices.MaxFunc(samples[soakSamples*2/3:soakSamples], func(a, b report.Figures) int { return cmp.Compare(a[diskUse], b[diskUse]) })
	printTargets(
		report.AtMost(fmt.Sprintf("Highest disk use in the last third / live data (%.0f MiB)", liveMiB), mostDisk[diskUse]/liveMiB, 1.5),
		// Steady growth from nothing would give 1.5.
		report.AtMost("Highest disk use, last third / middle third", growth(diskUse, slices.Max), 1.2),
		report.AtMost("Highest RssAnon, last third / middle third", growth(serverMemory, slices.Max), 1.2),
		report.AtMost("Median p99, last third / middle third", growth(latencyP99, report.Median), 1.2),
		report.AtMost("Disk use, after idling / when the load stopped", atEnd/atStop, 0.8),
	)
}
