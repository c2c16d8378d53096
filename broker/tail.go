package broker

import (
	"cmp"
	"context"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/filter"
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
	Filter          *filter.Filter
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
	watch  *queue.Watch // set while a tail by key waits, and next may then lag
	gap    string       // why it is not where it asked to be, until it has been told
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
	t.followWatch()
	return api.GatewayFrame{Type: api.FrameHeartbeat, Next: t.next}
}

// followWatch moves the tail over the other keys' messages that came while it waited.
func (t *tail) followWatch() {
	if t.watch != nil {
		t.next = max(t.next, t.watch.Reached())
	}
}

func (t *tail) Drain() error {
	return api.Problemf(api.CodeInvalidRequest, "a tail holds nothing, so it has nothing to drain: close the socket")
}

func (t *tail) Close() { t.endWatch() }

func (t *tail) endWatch() {
	if t.followWatch(); t.watch != nil {
		t.watch.Cancel()
		t.watch = nil
	}
}

func (t *tail) Wake() <-chan struct{} {
	if t.watch == nil && t.Key != "" && t.gap == "" {
		t.watch = t.feed.Watch(t.Key, t.next)
	}
	if t.watch != nil {
		return t.watch.Fired
	}
	log, outdated := t.feed.Latest()
	if t.gap != "" || t.next < log.Next || log.Deleted {
		return always
	}
	return outdated
}

func (t *tail) Next(ctx context.Context) (*Delivery, error) {
	t.endWatch()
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
	// The key comes first: it may be a ticket's, and the filter must see no other key's messages.
	if entries = selectEntries(entries, t.Key, t.tags); len(entries) > 0 && t.Filter != nil {
		t.next = entries[0].Offset
		found, err := t.broker.sift(ctx, t.Filter, entries, end, 1)
		if err != nil {
			return nil, err
		}
		if entries, end = found.matches, found.next; len(found.unjudged) > 0 {
			first := found.unjudged[0]
			if end = first.Offset; len(entries) == 0 {
				t.next = end + 1
				return &Delivery{Notice: &api.GatewayFrame{Type: api.FrameUnjudged, Offset: first.Offset, Reason: first.Reason}}, nil
			}
		}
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

// selectEntries keeps those with a key, if one is given, and one of the tags.
func selectEntries(entries []queue.Entry, key string, tags queue.Tags) (selected []queue.Entry) {
	if key == "" && len(tags) == 0 {
		return entries
	}
	for i := range entries {
		if (key == "" || key == entries[i].Key) && tags.Takes(entries[i].Tag) {
			selected = append(selected, entries[i])
		}
	}
	return selected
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
