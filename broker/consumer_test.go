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
