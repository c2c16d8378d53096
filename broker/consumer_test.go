package broker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
)

func TestASeekWhileAMemberIsLeaving(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.publishMany(1, "")
		stream := must(r.Subscribe(billing, 10))
		r.read(stream)
		require.NoError(t, stream.Drain())
		must(r.Seek(billing, "earliest"))
		stream.Close()

		again := must(r.pull(200))
		require.Len(t, again, 100)
		require.Equal(t, 1, again[0].Attempt)
	})
}

func TestOnlyMessagesThatReachedAMemberSpendAnAttempt(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		stream := must(r.Subscribe(billing, 10))
		require.NoError(t, r.publish(order("read")))
		r.read(stream)
		require.NoError(t, r.publish(order("unread")))
		synctest.Wait()
		stream.Close()

		again := must(r.pull(10))
		require.Equal(t, []string{"read:0", "unread:0"}, idsOf(again))
		require.Equal(t, []int{2, 1}, []int{again[0].Attempt, again[1].Attempt})
	})
}

func TestADrainedMemberKeepsWhatItHoldsAndGetsNoMore(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		stream := must(r.Subscribe(billing, 10))
		require.NoError(t, r.publish(order("held")))
		held, _ := r.read(stream)
		require.NoError(t, stream.Drain())
		require.NoError(t, r.publish(order("later")))
		more, _ := r.read(stream)
		require.Empty(t, more)
		require.Equal(t, []string{"later:0"}, idsOf(must(r.pull(10))))

		r.settle(ack, held...)
		stream.Close()
		require.Empty(t, must(r.pull(10)))
	})
}

func TestAStuckMemberIsNotSentLeasesThatHaveLapsed(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.publishMany(1, "")
		stream := must(r.Subscribe(billing, 3))
		r.wait(90 * time.Second)
		deliveries, _ := r.read(stream)
		require.Len(t, deliveries, 3)
		require.Equal(t, 2, deliveries[0].Attempt)
	})
}

func TestAReceiptFromBeforeARestoreDoesNothing(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		require.NoError(t, r.publish(order("a")))
		before := must(r.pull(1))
		require.NoError(t, r.reopen(broker.NewEpoch()))
		r.settle(ack, before...)
		require.Equal(t, []string{"a:0"}, idsOf(must(r.pull(1))))
	})
}

func TestOneBadReceiptRefusesTheWholeSettlement(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		require.NoError(t, r.publish(order("a")))
		frame := api.ConsumerFrame{Type: api.FrameAck, Receipts: []string{must(r.pull(1))[0].Receipt, "nonsense"}}
		require.Equal(t, api.CodeBadReceipt, codeOf(settle(r.Broker, billing, frame)))
		require.Equal(t, 1, must(r.Group(billing)).InFlight)
	})
}
