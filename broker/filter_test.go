package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/filter"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

const large = "body.amount > 100"

func (r *rig) setFilter(expression string) {
	must(r.PutGroup(billing, api.GroupSettings{Filter: expression}))
}

func keyed(key string) func(*api.Half) { return func(half *api.Half) { half.Key = key } }

// publishAmounts names each transaction after its amount, which is JSON.
func (r *rig) publishAmounts(amounts string, changes ...func(*api.Half)) {
	for amount := range strings.FieldsSeq(amounts) {
		half := order("a"+strings.ReplaceAll(amount, `"`, "q"), changes...)
		half.Body = []byte(`{"amount":` + amount + `}`)
		require.NoError(r.t, r.publish(half))
	}
}

// pullNow does not wait, and must still get what was published before it.
func (r *rig) pullNow() []api.Delivery {
	return must(decode[api.Pulled](r.Pull(r.t.Context(), billing, 1000, 0))).Messages
}

func (r *rig) standings(ids string) string {
	var states []string
	for id := range strings.FieldsSeq(ids) {
		tx := must(r.Transaction(r.t.Context(), id, ""))
		states = append(states, string(tx.Messages[0].Groups[0].State))
		tx.Release()
	}
	return strings.Join(states, " ")
}

func (r *rig) deadLetters() []api.DeadLetter {
	return must(decode[api.DeadLetterList](r.DeadLetters(r.t.Context(), billing, broker.Page{Limit: 100}))).Items
}

func TestAFilteredGroupGetsItsMatchesAndItsStandingsStayTrue(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.setFilter(large)
		r.publishAmounts(`50 150 null "150" 200 60`)
		got := r.pullNow()
		require.Equal(t, []string{"a150:0", "a200:0"}, idsOf(got))
		r.settle(ack, got...)
		letters := r.deadLetters()
		require.Len(t, letters, 1)
		require.Contains(t, letters[0].Reason, `cannot compare the string "150" with the number 100`)
		stats := must(r.Stats())
		require.Equal(t, [2]int64{3, 1}, [2]int64{stats.FilteredOut, stats.Unjudged})

		const all, before = "a50 a150 anull aq150q a200 a60", "skipped acked skipped dead acked skipped"
		require.Equal(t, before, r.standings(all))
		r.setFilter("body.amount < 55")
		require.NoError(t, r.reopen())
		require.Equal(t, "body.amount < 55", must(r.Group(billing)).Filter)
		require.Equal(t, before, r.standings(all))

		must(r.Seek(billing, "earliest"))
		got = r.pullNow()
		require.Equal(t, []string{"a50:0"}, idsOf(got))
		r.settle(ack, got...)
		require.Equal(t, "acked acked skipped dead acked skipped", r.standings(all))
		require.EqualValues(t, 1, must(r.Group(billing)).Dead)
	})
}

func TestABadFilterChangesNothing(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.setFilter(large)
		_, err := r.PutGroup(billing, api.GroupSettings{Filter: "body.amount >", Paused: true})
		require.ErrorContains(t, err, "line 1, column 14")
		group := must(r.Group(billing))
		require.Equal(t, large, group.Filter)
		require.False(t, group.Paused)
	})
}

func TestAChangeOfFilterAppliesToWhatWasJudgedAndNotRead(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.setFilter(large)
		r.publishAmounts("300 400 70")
		r.wait(2 * time.Second)
		r.setFilter("body.amount != 400")
		require.Equal(t, []string{"a300:0", "a70:0"}, idsOf(r.pullNow()))
	})
}

func TestARedriveJudgesAgainWhatTheFilterCouldNot(t *testing.T) {
	withRig(t, broker.Config{Retention: time.Second}, func(t *testing.T, r *rig) {
		r.setFilter(large)
		r.publishAmounts(`"150" "50" "many"`)
		r.wait(5 * time.Second)
		require.Zero(t, must(r.Topic(billing.Topic)).Messages)
		require.Equal(t, api.Redriven{Remaining: 3}, must(r.Redrive(t.Context(), billing, nil)))

		r.setFilter("double(body.amount) > 100")
		require.Equal(t, api.Redriven{Redriven: 1, Remaining: 1}, must(r.Redrive(t.Context(), billing, nil)))
		require.Equal(t, []string{"aq150q:0"}, idsOf(r.pullNow()))
		require.Contains(t, r.deadLetters()[0].Reason, "conversion")
	})
}

func TestAnIdleFilteredGroupDoesNotPinItsTopic(t *testing.T) {
	withRig(t, broker.Config{Retention: time.Second}, func(t *testing.T, r *rig) {
		r.setFilter(large)
		r.publishMany(100, "")
		r.publishAmounts("150 50")
		r.wait(10 * time.Second)
		require.EqualValues(t, 2, must(r.Topic(billing.Topic)).Messages)
		r.settle(ack, r.pullNow()...)
		r.wait(10 * time.Second)
		require.Empty(t, leftovers(t, r.disk, 1, 1))
	})
}

func TestAPausedFilteredGroupWithAMemberDoesNotPinItsTopic(t *testing.T) {
	withRig(t, broker.Config{Retention: time.Second}, func(t *testing.T, r *rig) {
		must(r.PutGroup(billing, api.GroupSettings{Filter: large, Paused: true}))
		defer must(r.Subscribe(billing, 1)).Close()
		r.publishAmounts("50 60 150")
		r.wait(10 * time.Second)
		require.EqualValues(t, 1, must(r.Topic(billing.Topic)).Messages)
	})
}

func TestAPushGroupGetsOnlyItsMatches(t *testing.T) {
	withEndpoint(t, broker.Config{}, func(t *testing.T, r *rig, e *endpoint) {
		must(r.PutGroup(billing, pushTo(pushURL, func(s *api.GroupSettings) { s.Filter = large })))
		require.NoError(t, r.reopen())
		r.publishAmounts(`150 50 "150" 200`, oneLine)
		r.wait(time.Second)
		require.Equal(t, []string{"a150 1 at 0s", "a200 1 at 0s"}, e.story(r))
		require.Equal(t, [2]int64{0, 1}, r.owedAndDead())
	})
}

func TestAFirstGroupWithAFilterCostsTheRealConsumerNothing(t *testing.T) {
	withRig(t, broker.Config{Retention: time.Second}, func(t *testing.T, r *rig) {
		r.publishAmounts(`"150" 50`)
		r.setFilter(large)
		r.wait(10 * time.Second)
		require.NoError(t, r.DeleteDeadLetters(billing, nil))
		r.wait(10 * time.Second)
		require.EqualValues(t, 2, must(r.Topic(billing.Topic)).Unclaimed)
		require.NoError(t, r.DeleteGroup(billing))
		require.Len(t, r.pullNow(), 2)
	})
}

func TestRejectionsTakeABitEach(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.setFilter(large)
		for range 100 {
			r.publishMany(1, "")
			require.Empty(t, r.pullNow())
		}
		bytes := 0
		require.NoError(t, record.Each(r.disk, record.Rejected, func(pair store.Pair) error {
			bytes += len(pair.Key) + len(pair.Value)
			return nil
		}))
		require.InDelta(t, 10_000/8, bytes, 300)
	})
}

func TestAnUnreadableBodyStopsNoFilteredGroup(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.publishAmounts("150 160 170")
		bodies := must(r.disk.Scan(record.Body, store.PrefixEnd(record.Body), 3))
		require.NoError(t, r.reopen(store.Write{Key: bodies[1].Key}))
		r.setFilter(large)
		require.Equal(t, []string{"a150:0", "a170:0"}, idsOf(r.pullNow()))
		require.EqualValues(t, 1, must(r.Group(billing)).Dead)
	})
}

// frames describes all that a stream has now.
func (r *rig) frames(stream broker.Stream) (told []string) {
	for synctest.Wait(); ready(stream); synctest.Wait() {
		frame := must(decode[api.GatewayFrame](stream.Next(r.t.Context())))
		if told = append(told, idsOf(frame.Messages)...); frame.Type == api.FrameUnjudged {
			told = append(told, fmt.Sprint("unjudged ", frame.Offset))
		}
	}
	return told
}

func ready(stream broker.Stream) bool {
	select {
	case <-stream.Wake():
		return true
	default:
		return false
	}
}

func TestAFilterNarrowsATailAndTellsWhatItCannotJudge(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		tail := must(r.Tail(billing.Topic, broker.TailOptions{From: queue.Latest, Key: "mine", Filter: must(filter.Parse(large + " || key != 'mine'"))}))
		defer tail.Close()
		r.publishAmounts(`150 50 "150" "160" 200`, keyed("mine"))
		r.publishAmounts(`300 "300"`, keyed("theirs"))
		require.Equal(t, []string{"a150:0", "unjudged 3", "unjudged 4", "a200:0"}, r.frames(tail))
		require.EqualValues(t, 8, tail.Heartbeat().Next)
	})
}

func TestACommitWakesOnlyTheTailsOfItsKey(t *testing.T) {
	withRig(t, broker.Config{Retention: time.Second}, func(t *testing.T, r *rig) {
		must(r.PutTopic(billing.Topic, api.TopicSettings{Retention: new("1s")}))
		tail := must(r.Tail(billing.Topic, broker.TailOptions{From: queue.Latest, Key: "mine"}))
		defer tail.Close()
		require.False(t, ready(tail))
		r.publishAmounts("1 2", keyed("theirs"))
		r.wait(5 * time.Second)
		require.False(t, ready(tail))

		r.publishAmounts("3", keyed("mine"))
		require.EqualValues(t, 3, tail.Heartbeat().Next, "it has yet to be sent")
		frame := must(decode[api.GatewayFrame](tail.Next(t.Context())))
		require.Equal(t, []string{"a3:0"}, idsOf(frame.Messages), "the expiry of other keys' messages is no gap")

		require.False(t, ready(tail))
		require.NoError(t, r.DeleteTopic(billing.Topic))
		_, problems := r.read(tail)
		require.Equal(t, []string{api.CodeTopicNotFound}, problems)
	})
}

func TestBrowsingWithAFilterPagesThroughEveryMatchOnce(t *testing.T) {
	withRig(t, broker.Config{}, func(t *testing.T, r *rig) {
		r.publishAmounts(`150 "1" 160 170 "2" "3" "4" 50`)
		r.publishMany(250, "")
		r.publishAmounts("180")
		var ids []string
		var unjudged []int64
		emptyPages := 0
		for page, more := (broker.Page{Limit: 2}), true; more; more = page.Cursor != "" {
			list := must(decode[api.DeliveryList](r.Browse(t.Context(), billing.Topic, queue.Earliest, must(filter.Parse(large)), page)))
			require.LessOrEqual(t, max(len(list.Items), len(list.Unjudged)), page.Limit)
			for _, message := range list.Unjudged {
				unjudged = append(unjudged, message.Offset)
			}
			if ids, page.Cursor = append(ids, idsOf(list.Items)...), list.NextCursor; len(list.Items)+len(list.Unjudged) == 0 {
				emptyPages++
			}
		}
		require.Equal(t, []string{"a150:0", "a160:0", "a170:0", "a180:0"}, ids)
		require.Equal(t, []int64{2, 5, 6, 7}, unjudged)
		require.Positive(t, emptyPages, "one request must not search a whole log")
	})
}
