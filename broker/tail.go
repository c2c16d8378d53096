package broker

import (
	"cmp"
	"context"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store/writer"
)

// tailPage is how many entries a tail reads at once. It keeps none between frames.
const tailPage = 256

var always = func() chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

// TailOptions say where a tail starts, and what it takes. Empty strings are not set.
type TailOptions struct {
	From            queue.Position
	Epoch, Key, Tag string
	// MustExist is for a reader who may not create the topic.
	MustExist bool
}

// tail is a place in a log and nothing more, so a slow one costs no memory.
type tail struct {
	TailOptions
	broker *Broker
	tags   queue.Tags
	feed   *queue.Feed
	hello  api.GatewayFrame
	next   int64
	gap    string // why it is not where it asked to be, until it has been told
}

// Tail follows a topic, creating it if need be.
func (b *Broker) Tail(topic string, options TailOptions) (Stream, error) {
	t := &tail{TailOptions: options, broker: b}
	var invalid error
	t.tags, invalid = queue.ParseTag("tag", cmp.Or(options.Tag, "*"))
	return t, b.change(cmp.Or(api.CheckName("topic", topic), invalid), func(batch *writer.Batch) error {
		log, err := b.ledger.Queue.Log(topic)
		if err != nil && options.MustExist {
			return err
		}
		if log, t.feed, err = b.ledger.Queue.Follow(batch, topic); err != nil {
			return err
		}
		t.next, err = log.Locate(batch, options.From)
		// An offset past the end was never in this history either.
		if options.Epoch != "" && options.Epoch != log.Epoch || options.From.Offset > log.Next {
			t.gap = api.GapEpoch
			if options.From.Offset != 0 {
				t.next = log.First
			}
		} else if log.Lost(options.From) {
			t.gap = api.GapRetention
		}
		t.hello = api.GatewayFrame{Type: api.FrameReady, Topic: topic, Epoch: log.Epoch, Next: t.next}
		return err
	})
}

func (t *tail) Hello() api.GatewayFrame { return t.hello }

// Heartbeat carries the tail's position, so that one whose filter has matched
// nothing for a while resumes from here, not from a place that has expired.
func (t *tail) Heartbeat() api.GatewayFrame {
	if t.gap != "" { // resuming from here would hide the gap
		return api.GatewayFrame{Type: api.FrameHeartbeat}
	}
	return api.GatewayFrame{Type: api.FrameHeartbeat, Next: t.next}
}

func (t *tail) Drain() error {
	return api.Problemf(api.CodeInvalidRequest, "a tail holds nothing, so it has nothing to drain: close the socket")
}

func (t *tail) Close() {}

func (t *tail) Wake() <-chan struct{} {
	log, outdated := t.feed.Latest()
	if t.gap != "" || t.next < log.Next || log.Deleted {
		return always
	}
	return outdated
}

func (t *tail) Next(ctx context.Context) (*Delivery, error) {
	log, _ := t.feed.Latest()
	if log.Deleted {
		return nil, topicDeleted(log.Name)
	}
	if t.next < log.First {
		t.next, t.gap = log.First, cmp.Or(t.gap, api.GapRetention)
	}
	if reason := t.gap; reason != "" {
		t.gap = ""
		return &Delivery{Notice: &api.GatewayFrame{Type: api.FrameGap, Reason: reason, Next: t.next}}, nil
	}
	if t.next >= log.Next {
		return nil, nil
	}
	delivery, err := t.read(ctx, log)
	if err != nil && ctx.Err() == nil {
		err = t.explain(err)
	}
	return delivery, err
}

func (t *tail) read(ctx context.Context, log *queue.Log) (*Delivery, error) {
	entries, err := log.Read(t.broker.store, t.next, tailPage)
	if err != nil {
		return nil, err
	}
	end := entries[len(entries)-1].Offset + 1
	if t.Key != "" || len(t.tags) > 0 {
		entries = slices.Collect(func(yield func(queue.Entry) bool) {
			for _, entry := range entries {
				if (t.Key == "" || t.Key == entry.Key) && t.tags.Takes(entry.Tag) && !yield(entry) {
					return
				}
			}
		})
	}
	if len(entries) == 0 {
		t.next = end
		return nil, nil
	}
	t.next = entries[0].Offset
	delivery, err := t.broker.loadMessages(ctx, entriesUpTo(frameBytes, entries))
	if err != nil {
		return nil, err
	}
	if t.next = end; len(delivery.Messages) < len(entries) {
		t.next = entries[len(delivery.Messages)].Offset
	}
	return delivery, nil
}

// explain tells a read that lost a race with retention, which is a gap, from damage.
func (t *tail) explain(failure error) error {
	log, err := t.broker.log(t.hello.Topic)
	switch {
	case err != nil:
		return err
	case log.Epoch != t.hello.Epoch:
		return topicDeleted(log.Name)
	case t.next < log.First:
		t.next, t.gap = log.First, api.GapRetention
		return nil
	}
	return failure
}

func topicDeleted(name string) error {
	return api.Problemf(api.CodeTopicNotFound, "topic %q was deleted", name)
}

func (b *Broker) log(topic string) (queue.Log, error) {
	return query(b, api.CheckName("topic", topic), func(*writer.Batch) (queue.Log, error) { return b.ledger.Queue.Log(topic) })
}

// Browse lists a topic's messages. A cursor takes the place of from.
func (b *Broker) Browse(ctx context.Context, topic string, from queue.Position, page Page) (*Delivery, error) {
	cursor, err := page.number()
	if err != nil {
		return nil, err
	}
	if cursor != 0 {
		from = queue.Position{Offset: cursor}
	}
	return retryIfRemoved(func() (*Delivery, error) {
		log, err := b.log(topic)
		if err != nil {
			return nil, err
		}
		next, err := log.Locate(b.store, from)
		var entries []queue.Entry
		for err == nil && next < log.Next && len(entries) < page.Limit {
			var more []queue.Entry
			more, err = log.Read(b.store, next, page.Limit-len(entries))
			entries, next = append(entries, more...), next+int64(len(more))
		}
		if err != nil {
			return nil, err
		}
		delivery, err := b.loadMessages(ctx, entriesUpTo(answerBytes, entries))
		if err != nil {
			return nil, err
		}
		if next -= int64(len(entries) - len(delivery.Messages)); next < log.Next {
			delivery.Next = next
		}
		return delivery, nil
	})
}
