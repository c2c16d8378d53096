package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

const (
	Mebibyte     = 1 << 20
	samplingTime = 500 * time.Millisecond
	// expiryDelay is how long a server may take to notice that a message is past its retention.
	expiryDelay = 2 * time.Second
)

// A System is something running, and the way to drive it.
type System struct {
	// Consume returns once the consumer is subscribed, and leaves it running under Load.Spawn.
	// It is nil if nothing is consumed; then commits are what is counted.
	Consume func(*Load) error
	// Produce returns when the load stops. Most call Load.Produce.
	Produce func(*Load) error
	// Unacked asks the server how many messages the consumer still owes.
	Unacked func(*Load) (int64, error)
	// Counters, if set, reads running totals. Each is reported by its growth for each transaction.
	Counters func(*Load) (report.Figures, error)

	ServerPIDs    []int
	generatorPIDs []int // besides this process
	MinWarmup     time.Duration
	Expires       bool // it removes messages by age, so the warm-up must outlast the retention
}

// Measure applies a load for its warm-up and then its duration.
func (sys *System) Measure(s *site.Site, sh Shape) (figures report.Figures, err error) {
	err = sys.Under(s, sh, func(l *Load) error {
		figures, err = sys.Observe(l, func() error { return site.Sleep(l.Ctx, sh.Duration) })
		if err == nil && figures[Throughput] == 0 {
			return errors.New("no transaction got through in the measured time")
		}
		return err
	})
	return figures, err
}

// Under keeps the system under load while watch runs, and then checks that nothing was lost.
func (sys *System) Under(s *site.Site, sh Shape, watch func(*Load) error) error {
	l := New(s, sh)
	defer l.Close()
	if l.Unconsumed = sys.Consume == nil; !l.Unconsumed {
		if err := sys.Consume(l); err != nil {
			return err
		}
	}
	err := l.together(2, func(worker int) error {
		if worker == 0 {
			return sys.Produce(l)
		}
		defer l.Stopping.Store(true)
		if err := site.Sleep(l.Ctx, sys.warmup(sh)); err != nil {
			return err
		}
		return watch(l)
	})
	if err != nil || l.Unconsumed {
		return err
	}
	if err := l.awaitArrivals(); err != nil {
		return err
	}
	return sys.awaitAcks(s, l)
}

// warmup is the longest of the waits that a trial needs, as they all run at once.
func (sys *System) warmup(sh Shape) time.Duration {
	if sys.Expires && sh.Retention > 0 {
		return max(sh.warmup, sys.MinWarmup, sh.Retention+expiryDelay)
	}
	return max(sh.warmup, sys.MinWarmup)
}

// awaitAcks checks that the server took the acknowledgements that were counted.
func (sys *System) awaitAcks(s *site.Site, l *Load) error {
	if sys.Unacked == nil {
		return nil
	}
	return s.Await(func() error {
		unacked, err := sys.Unacked(l)
		if err == nil && unacked != 0 {
			return fmt.Errorf("the server counts %d unacknowledged messages, not 0", unacked)
		}
		return err
	})
}

// Observe reports what the load and the processes did while wait ran.
func (sys *System) Observe(l *Load, wait func() error) (report.Figures, error) {
	servers, err := proc.Family(sys.ServerPIDs...)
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
	peakMemory := samplePeak(l.Ctx, servers)
	serverBefore, generatorBefore := servers.CPUSeconds(), generators.CPUSeconds()
	l.lap()
	err = wait()
	p := l.lap()

	figures := report.Figures{GeneratorCPU: p.perSecond(generators.CPUSeconds() - generatorBefore)}
	if memory := peakMemory(); len(servers) > 0 {
		figures[ServerCPU] = p.perSecond(servers.CPUSeconds() - serverBefore)
		figures[ServerMemory] = memory / Mebibyte
	}
	figures[Throughput], figures[commitRate] = p.perSecond(float64(p.acked)), p.perSecond(float64(p.produced))
	if l.Unconsumed {
		figures[Throughput] = figures[commitRate]
	}
	if p.produced > 0 {
		figures[InFlight] = float64(l.concurrency.Load())
		figures[LatencyP50], figures[LatencyP99] = p.transaction.millisecondsAt(50), p.transaction.millisecondsAt(99)
	}
	if p.acked > 0 {
		figures[DeliveryP50], figures[DeliveryP99] = p.delivery.millisecondsAt(50), p.delivery.millisecondsAt(99)
	}
	counted, countErr := sys.count(l)
	for metric, total := range counted {
		figures[metric] = (total - countedBefore[metric]) / float64(p.produced)
	}
	if p.repeats > 0 {
		report.Progress("%d deliveries were repeats, and were not counted", p.repeats)
	}
	return figures, cmp.Or(err, countErr)
}

func (sys *System) count(l *Load) (report.Figures, error) {
	if sys.Counters == nil {
		return nil, nil
	}
	return sys.Counters(l)
}

// samplePeak follows anonymous memory until the function that it returns is called.
func samplePeak(ctx context.Context, servers proc.Set) func() float64 {
	ctx, stop := context.WithCancel(ctx)
	result := make(chan float64)
	go func() {
		var peak float64
		for site.Sleep(ctx, samplingTime) == nil {
			peak = max(peak, servers.AnonBytes())
		}
		result <- peak
	}()
	return func() float64 {
		stop()
		return max(<-result, servers.AnonBytes())
	}
}

// ConsumeStored times the arrival of the first count transactions, from the call of begin.
func (sys *System) ConsumeStored(s *site.Site, sh Shape, count int, begin func(*Load) error) (report.Figures, error) {
	l := New(s, sh)
	defer l.Close()
	l.Committing(Turn{End: uint64(count)})
	figures, err := sys.Observe(l, func() error {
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
