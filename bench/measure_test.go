package main

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/bench/internal/report"
)

// measureFake measures a system in which commit does everything, for a second of a fake clock.
func measureFake(t *testing.T, sh shape, commit func(l *load, seq uint64) error) (figures report.Figures, err error) {
	synctest.Test(t, func(t *testing.T) {
		sh.bodyBytes, sh.topics, sh.warmup, sh.duration = 100, 1, 100*time.Millisecond, time.Second
		sys := &system{
			consume: func(*load) error { return nil },
			produce: func(l *load) error {
				return l.produce(l.producers, 1, func() (transact, error) {
					return func(t turn) error {
						l.committing(t)
						return commit(l, t.first)
					}, nil
				})
			},
		}
		figures, err = sys.measure(&site{ctx: t.Context(), opts: &options{Patience: time.Minute}}, sh)
	})
	return figures, err
}

func deliverIn(d time.Duration, l *load, seq uint64) error {
	time.Sleep(d)
	return l.receive(l.appendBody(nil, seq))
}

func TestARepeatedDeliveryCountsOnce(t *testing.T) {
	figures, err := measureFake(t, shape{producers: 4}, func(l *load, seq uint64) error {
		return errors.Join(deliverIn(10*time.Millisecond, l, seq), deliverIn(0, l, seq))
	})
	require.NoError(t, err)
	require.InDelta(t, 400, figures[throughput], 4)
	require.InDelta(t, 10, figures[latencyP50], 0.1)
	require.InDelta(t, 10, figures[deliveryP99], 0.1)
}

func TestOneLostMessageFailsTheRun(t *testing.T) {
	_, err := measureFake(t, shape{producers: 4}, func(l *load, seq uint64) error {
		if seq == 17 {
			return nil
		}
		return deliverIn(10*time.Millisecond, l, seq)
	})
	require.ErrorContains(t, err, "1 committed and still missing")
}

func TestOneRefusalFailsTheRun(t *testing.T) {
	refused := errors.New("refused")
	_, err := measureFake(t, shape{producers: 4}, func(l *load, seq uint64) error {
		if seq == 200 {
			return refused
		}
		return deliverIn(10*time.Millisecond, l, seq)
	})
	require.ErrorIs(t, err, refused)
}

func TestAnOpenLoopChargesAStallToEveryTransactionItDelays(t *testing.T) {
	figures, err := measureFake(t, shape{producers: 1, rate: 500}, func(l *load, seq uint64) error {
		if seq == 100 {
			time.Sleep(200 * time.Millisecond)
		}
		return deliverIn(time.Millisecond, l, seq)
	})
	require.NoError(t, err)
	require.InDelta(t, 500, figures[throughput], 2)
	require.Greater(t, figures[deliveryP99], 190.0)
}

func TestReceiptsAreMatchedToBodiesInAnyOrderOfFields(t *testing.T) {
	l := &load{shape: shape{bodyBytes: 100, stuck: func(seq uint64) bool { return seq == 1 }}, ledger: newLedger()}
	l.committing(turn{end: 3})
	frame := fmt.Appendf(nil, `{"messages":[{"body":%s,"receipt":"a"},{"receipt":"b","body":%s},{"receipt":"c","body":%s}]}`,
		l.appendBody(nil, 0), l.appendBody(nil, 1), l.appendBody(nil, 2))
	ack, _, err := l.accept([]byte("{"), frame, nil)
	require.NoError(t, err)
	require.JSONEq(t, `{"receipts":["a","c"]}`, string(ack))
	require.Empty(t, l.awaited)

	l.bodyBytes++
	_, _, err = l.accept(nil, frame, nil)
	require.ErrorContains(t, err, "a body that was never sent")
}
