package broker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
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
		require.Equal(t, 1, deliveries[0].Attempt)
	})
}

func TestAMessageThatNeverLeftDoesNotDie(t *testing.T) {
	for _, ackTimeout := range []string{"1ns", "200ms", "5s"} {
		withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
			must(r.PutGroup(billing, api.GroupSettings{AckTimeout: &ackTimeout, MaxAttempts: new(1)}))
			require.NoError(t, r.publish(order("a")))
			stuck := must(r.Subscribe(billing, 1))
			r.wait(time.Minute)
			require.Zero(t, must(r.Group(billing)).Dead)

			deliveries, _ := r.read(stuck)
			require.Equal(t, []string{"a:0"}, idsOf(deliveries))
			r.wait(time.Minute)
			require.EqualValues(t, 1, must(r.Group(billing)).Dead, "once sent, it does")
		})
	}
}

func TestEachDeliveryStatesItsLeaseAndAnExtendKeepsIt(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		stream := must(r.Subscribe(billing, 10))
		require.NoError(t, r.publish(order("long")))
		must(r.PutGroup(billing, api.GroupSettings{AckTimeout: new("2s")}))
		require.NoError(t, r.publish(order("short")))
		synctest.Wait()
		long, short := must(decode[api.GatewayFrame](stream.Next(t.Context()))), must(decode[api.GatewayFrame](stream.Next(t.Context())))
		require.Equal(t, []string{"1m", "2s"}, []string{long.AckTimeout, short.AckTimeout})
		r.settle(ack, short.Messages...)

		r.settle(api.ConsumerFrame{Type: api.FrameExtend}, long.Messages...)
		r.wait(50 * time.Second)
		more, _ := r.read(stream)
		require.Empty(t, more)
		require.Equal(t, "2s", must(decode[api.Pulled](r.Pull(t.Context(), billing, 1, 0))).AckTimeout)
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

func TestATailThatLosesARaceWithRetentionGetsAGap(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		require.NoError(t, r.publish(order("a")))
		must(r.PutTopic(billing.Topic, api.TopicSettings{Retention: new("1s")}))
		require.NoError(t, r.reopen())
		tail := must(r.Tail(billing.Topic, broker.TailOptions{From: queue.Earliest}))
		r.disk.SetHook(func(stage memstore.Stage, _ []store.Write) error {
			if stage == memstore.After { // the message is gone, and the tail has not heard
				time.Sleep(time.Minute)
			}
			return nil
		})
		r.wait(5 * time.Second)
		require.Nil(t, must(tail.Next(t.Context())))
		frame := must(decode[api.GatewayFrame](tail.Next(t.Context())))
		require.Equal(t, api.GatewayFrame{Type: api.FrameGap, Reason: api.GapRetention, Next: 2}, frame)
	})
}
