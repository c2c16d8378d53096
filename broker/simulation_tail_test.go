package broker_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/internal/filter"
	"github.com/halfway/halfway/queue"
)

// tail is read only now and then, so it falls behind retention.
type tail struct {
	broker.TailOptions
	name   string
	topic  *topic
	stream broker.Stream
	next   int64 // the first offset that it has neither got nor been told it missed
}

// takes includes what its filter cannot judge, of which it must be told.
func (t *tail) takes(m *message) bool {
	if judge(t.Filter.String(), m) == doesNotMatch {
		return false
	}
	return (t.Key == "" || t.Key == m.Key) && (t.Tag == "" || t.Tag == "*" || m.Tag != "" && strings.Contains(t.Tag, m.Tag))
}

func (w *world) openTail() {
	w.connect(&tail{name: pick(w, topicNames...), TailOptions: broker.TailOptions{
		From: pick(w, queue.Earliest, queue.Latest), Key: pick(w, "", "", "k1"), Tag: pick(w, "", "*", "red", "red || blue"),
		Filter: filter.Restore(pick(w, filterChoices...)),
	}})
}

func (w *world) connect(t *tail) {
	w.launch(&request{
		name: fmt.Sprint("tail ", t.name, " from ", t.From.Text, t.From.Offset),
		send: func() (err error) {
			t.stream, err = w.broker.Tail(t.name, t.TailOptions)
			return err
		},
		apply: func() string {
			w.ensureTopic(t.name)
			return ""
		},
		verify: func() {
			topic, hello := w.topics[t.name], t.stream.Hello()
			if t.topic != nil {
				w.expect((t.topic == topic) == (t.Epoch == hello.Epoch), "the epoch of %s does not follow its history", t.name)
			}
			switch {
			case t.topic == nil && t.From == queue.Latest:
				t.next = topic.next()
			case t.topic == nil:
				t.next = topic.first
			case t.topic != topic:
				frame, err := decode[api.GatewayFrame](t.stream.Next(context.Background()))
				deletedAgain := codeOf(err) == api.CodeTopicNotFound // later in the same batch; readTail judges that
				w.expect(frame.Reason == api.GapEpoch || deletedAgain, "a tail was not told that %s was made anew", t.name)
				t.next = max(frame.Next, 1)
			}
			t.topic, t.Epoch, w.tails = topic, hello.Epoch, append(w.tails[max(0, len(w.tails)-3):], t)
		},
	})
}

func (w *world) resumeTails() {
	tails := w.tails
	w.tails = nil
	for _, t := range tails {
		t.From = queue.Position{Offset: t.next}
		w.connect(t)
	}
}

// readTail reads up to a number of frames, even while a write is held.
func (w *world) readTail(t *tail, frames int) {
	for range frames {
		select {
		case <-t.stream.Wake():
		default:
			w.expect(!t.topic.deleted, "a tail was not told that %s was deleted", t.name)
			// A client learns how far its tail has come only from a heartbeat.
			next := t.stream.Heartbeat().Next
			w.expect(next == t.topic.next(), "a tail of %s rests at %d, before the end of the log", t.name, next)
			if t.next < next {
				w.seen["heartbeat past other keys"]++
			}
			w.passOver(t, next)
			return
		}
		frame, err := decode[api.GatewayFrame](t.stream.Next(context.Background()))
		if err != nil {
			w.expect(t.topic.deleted && codeOf(err) == api.CodeTopicNotFound, "a tail of %s failed: %v", t.name, err)
			return
		}
		if frame.Type == api.FrameGap {
			w.seen["gap"]++
			w.expect(frame.Reason == api.GapRetention && t.next < frame.Next && frame.Next <= t.topic.first,
				"a tail of %s at %d got a gap (%s) to %d, and the log starts at %d", t.name, t.next, frame.Reason, frame.Next, t.topic.first)
			t.next = frame.Next
		}
		if frame.Type == api.FrameUnjudged {
			w.seen["unjudged in a tail"]++
			w.passOver(t, frame.Offset)
			m := t.topic.log[frame.Offset-1]
			w.expect(t.takes(m) && judge(t.Filter.String(), m) == cannotBeJudged, "a tail was told that %s cannot be judged", m.id)
			t.next++
		}
		for _, got := range frame.Messages {
			w.seen["tail message"]++
			w.expect(got.Offset >= t.next && got.Offset < t.topic.next(), "a tail of %s got %s out of turn, or before it was durable", t.name, got.ID)
			w.passOver(t, got.Offset)
			m := t.topic.log[got.Offset-1]
			w.expect(t.takes(m) && judge(t.Filter.String(), m) == matches, "a tail got %s, which its filter rejects", m.id)
			w.expectMessage(m, got)
			t.next++
		}
	}
}

func (w *world) passOver(t *tail, end int64) {
	w.expect(!slices.ContainsFunc(t.topic.log[t.next-1:end-1], t.takes), "a tail of %s silently skipped a message from %d to %d", t.name, t.next, end)
	t.next = end
}
