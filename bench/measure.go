package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
)

const (
	mebibyte     = 1 << 20
	samplingTime = 500 * time.Millisecond
	// expiryDelay is how long a server may take to notice that a message is past its retention.
	expiryDelay = 2 * time.Second
)

var (
	inFlight     = report.Metric{Heading: "In flight"}
	throughput   = report.Metric{Heading: "Transactions/s", Spread: true}
	commitRate   = report.Metric{Heading: "Committed/s"}
	latencyP50   = report.Metric{Heading: "p50 ms", Decimals: 2}
	latencyP99   = report.Metric{Heading: "p99 ms", Decimals: 2}
	deliveryP50  = report.Metric{Heading: "Delivery p50 ms", Decimals: 2}
	deliveryP99  = report.Metric{Heading: "Delivery p99 ms", Decimals: 2, Spread: true}
	serverCPU    = report.Metric{Heading: "Server cores", Decimals: 2}
	serverMemory = report.Metric{Heading: "RssAnon MiB"}
	generatorCPU = report.Metric{Heading: "Generator cores", Decimals: 2}

	loadColumns = []report.Metric{
		inFlight, throughput, commitRate, latencyP50, latencyP99, deliveryP99, serverCPU, serverMemory, generatorCPU,
	}
)

// A system is something running, and the way to drive it.
type system struct {
	// consume returns once the consumer is subscribed, and leaves it running under load.spawn.
	// It is nil if nothing is consumed; then commits are what is counted.
	consume func(*load) error
	// produce returns when the load stops. Most call load.produce.
	produce func(*load) error
	// unacked asks the server how many messages the consumer still owes.
	unacked func(*load) (int64, error)
	// counters, if set, reads running totals. Each is reported by its growth for each transaction.
	counters func(*load) (report.Figures, error)

	serverPIDs    []int
	generatorPIDs []int // besides this process
	minWarmup     time.Duration
	expires       bool // it removes messages by age, so the warm-up must outlast the retention
}

// measure applies a load for its warm-up and then its duration.
func (sys *system) measure(s *site, sh shape) (figures report.Figures, err error) {
	err = sys.under(s, sh, func(l *load) error {
		figures, err = sys.observe(l, func() error { return sleep(l.ctx, sh.duration) })
		if err == nil && figures[throughput] == 0 {
			return errors.New("no transaction got through in the measured time")
		}
		return err
	})
	return figures, err
}

// under keeps the system under load while watch runs, and then checks that nothing was lost.
func (sys *system) under(s *site, sh shape, watch func(*load) error) error {
	l := newLoad(s, sh)
	defer l.close()
	if l.unconsumed = sys.consume == nil; !l.unconsumed {
		if err := sys.consume(l); err != nil {
			return err
		}
	}
	err := l.together(2, func(worker int) error {
		if worker == 0 {
			return sys.produce(l)
		}
		defer l.stopping.Store(true)
		if err := sleep(l.ctx, sys.warmup(sh)); err != nil {
			return err
		}
		return watch(l)
	})
	if err != nil || l.unconsumed {
		return err
	}
	if err := l.awaitArrivals(); err != nil {
		return err
	}
	return sys.awaitAcks(s, l)
}

// warmup is the longest of the waits that a trial needs, as they all run at once.
func (sys *system) warmup(sh shape) time.Duration {
	if sys.expires && sh.retention > 0 {
		return max(sh.warmup, sys.minWarmup, sh.retention+expiryDelay)
	}
	return max(sh.warmup, sys.minWarmup)
}

// awaitAcks checks that the server took the acknowledgements that were counted.
func (sys *system) awaitAcks(s *site, l *load) error {
	if sys.unacked == nil {
		return nil
	}
	produced, acked := l.totals()
	stuck := max(0, produced-acked)
	return s.await(func() error {
		unacked, err := sys.unacked(l)
		if err == nil && unacked != stuck {
			return fmt.Errorf("the server counts %d unacknowledged messages, not %d", unacked, stuck)
		}
		return err
	})
}

// observe reports what the load and the processes did while wait ran.
func (sys *system) observe(l *load, wait func() error) (report.Figures, error) {
	servers, err := proc.Family(sys.serverPIDs...)
	if err != nil {
		return nil, err
	}
	generators, err := proc.Only(append(sys.generatorPIDs, os.Getpid())...)
	if err != nil {
		return nil, err
	}
	countedBefore, err := sys.count(l)
	if err != nil {
		return nil, err
	}
	peakMemory := samplePeak(l.ctx, servers)
	serverBefore, generatorBefore := servers.CPUSeconds(), generators.CPUSeconds()
	l.lap()
	err = wait()
	p := l.lap()

	figures := report.Figures{generatorCPU: p.perSecond(generators.CPUSeconds() - generatorBefore)}
	if memory := peakMemory(); len(servers) > 0 {
		figures[serverCPU] = p.perSecond(servers.CPUSeconds() - serverBefore)
		figures[serverMemory] = memory / mebibyte
	}
	figures[throughput], figures[commitRate] = p.perSecond(float64(p.acked)), p.perSecond(float64(p.produced))
	if l.unconsumed {
		figures[throughput] = figures[commitRate]
	}
	if p.produced > 0 {
		figures[inFlight] = float64(l.concurrency.Load())
		figures[latencyP50], figures[latencyP99] = p.transaction.millisecondsAt(50), p.transaction.millisecondsAt(99)
	}
	if p.acked > 0 {
		figures[deliveryP50], figures[deliveryP99] = p.delivery.millisecondsAt(50), p.delivery.millisecondsAt(99)
	}
	counted, countErr := sys.count(l)
	for metric, total := range counted {
		figures[metric] = (total - countedBefore[metric]) / float64(p.produced)
	}
	if p.repeats > 0 {
		progress("%d deliveries were repeats, and were not counted", p.repeats)
	}
	return figures, cmp.Or(err, countErr)
}

func (sys *system) count(l *load) (report.Figures, error) {
	if sys.counters == nil {
		return nil, nil
	}
	return sys.counters(l)
}

// samplePeak follows anonymous memory until the function that it returns is called.
func samplePeak(ctx context.Context, servers proc.Set) func() float64 {
	ctx, stop := context.WithCancel(ctx)
	result := make(chan float64)
	go func() {
		var peak float64
		for sleep(ctx, samplingTime) == nil {
			peak = max(peak, servers.AnonBytes())
		}
		result <- peak
	}()
	return func() float64 {
		stop()
		return max(<-result, servers.AnonBytes())
	}
}
