package load

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/bench/internal/options"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

// measureFake measures a system in which commit does everything, for a second of a fake clock.
func measureFake(t *testing.T, sh Shape, commit func(l *Load, seq uint64) error) (figures report.Figures, err error) {
	synctest.Test(t, func(t *testing.T) {
		sh.BodyBytes, sh.Topics, sh.warmup, sh.Duration = 100, 1, 100*time.Millisecond, time.Second
		sys := &System{
			Consume: func(*Load) error { return nil },
			Produce: func(l *Load) error {
				return l.Produce(l.Producers, 1, func() (Transact, error) {
					return func(t Turn) error {
						l.Committing(t)
						return commit(l, t.First)
					}, nil
				})
			},
		}
		figures, err = sys.Measure(site.New(t.Context(), &options.Options{Patience: time.Minute}), sh)
	})
	return figures, err
}

func deliverIn(d time.Duration, l *Load, seq uint64) error {
	time.Sleep(d)
	return l.Receive(l.AppendBody(nil, seq))
}

func TestARepeatedDeliveryCountsOnce(t *testing.T) {
	figures, err := measureFake(t, Shape{Producers: 4}, func(l *Load, seq uint64) error {
		return errors.Join(deliverIn(10*time.Millisecond, l, seq), deliverIn(0, l, seq))
	})
	require.NoError(t, err)
	require.InDelta(t, 400, figures[Throughput], 4)
	require.InDelta(t, 10, figures[LatencyP50], 0.1)
	require.InDelta(t, 10, figures[DeliveryP99], 0.1)
}

func TestOneLostMessageFailsTheRun(t *testing.T) {
	_, err := measureFake(t, Shape{Producers: 4}, func(l *Load, seq uint64) error {
		if seq == 17 {
			return nil
		}
		return deliverIn(10*time.Millisecond, l, seq)
	})
	require.ErrorContains(t, err, "1 committed and still missing")
}

func TestOneRefusalFailsTheRun(t *testing.T) {
	refused := errors.New("refused")
	_, err := measureFake(t, Shape{Producers: 4}, func(l *Load, seq uint64) error {
		if seq == 200 {
			return refused
		}
		return deliverIn(10*time.Millisecond, l, seq)
	})
	require.ErrorIs(t, err, refused)
}

func TestAnOpenLoopChargesAStallToEveryTransactionItDelays(t *testing.T) {
	figures, err := measureFake(t, Shape{Producers: 1, Rate: 500}, func(l *Load, seq uint64) error {
		if seq == 100 {
			time.Sleep(200 * time.Millisecond)
		}
		return deliverIn(time.Millisecond, l, seq)
	})
	require.NoError(t, err)
	require.InDelta(t, 500, figures[Throughput], 2)
	require.Greater(t, figures[DeliveryP99], 190.0)
}

func TestTheWarmupOutlastsRetentionAndOverlapsTheCompilers(t *testing.T) {
	sh := Shape{warmup: time.Second, Retention: 10 * time.Second}
	require.Equal(t, time.Second, (&System{}).warmup(sh))
	require.Equal(t, 12*time.Second, (&System{Expires: true}).warmup(sh))
	require.Equal(t, 30*time.Second, (&System{Expires: true, MinWarmup: 30 * time.Second}).warmup(sh))
}
