package client

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"github.com/halfway/halfway/api"
)

// TailOptions say which log to follow, and from where.
type TailOptions struct {
	Topic string
	// From is "latest" (the default), "earliest", an inclusive offset or an RFC 3339 time.
	From string
	// Epoch is the one in which From was an offset. To resume in a later run, give
	// the last entry's Epoch, and its Offset plus one.
	Epoch string
	// Key and Tag, if set, keep only the messages that have them.
	Key, Tag string
	// Filter, if set, keeps only the messages that match it, as in `body.amount > 100`.
	Filter string
	// OnUnjudged hears of a message that Filter cannot judge, and returns nil to go
	// on. Without it such a message ends the tail, with the *Unjudged as its error.
	OnUnjudged func(*Unjudged) error
	// OnGap hears that the tail has had to jump, and returns nil to go on.
	// Without it a gap ends the tail, with the *Gap as its error.
	OnGap func(*Gap) error
	// OnIdle hears where a quiet tail has got to. Save that as you would an entry's
	// place: with Key or Tag set, the last entry may be older than retention.
	OnIdle func(epoch string, next int64)
}

// Entry is a message, and the history of the log in which it has its offset.
type Entry struct {
	api.Delivery
	Epoch string
}

// Gap says that a tail could not go on where it was, so it may have missed messages or may see some again.
type Gap struct {
	// Reason is api.GapRetention, or api.GapEpoch after a restore.
	Reason string
	// Epoch and Next are where the tail goes on.
	Epoch string
	Next  int64
}

func (g *Gap) Error() string {
	return fmt.Sprintf("the tail cannot resume where it was (%s): it can go on from offset %d in epoch %s", g.Reason, g.Next, g.Epoch)
}

// Unjudged is a message that a tail's filter could not judge.
type Unjudged struct {
	Epoch  string
	Offset int64
	Reason string
}

func (u *Unjudged) Error() string { return fmt.Sprintf("offset %d: %s", u.Offset, u.Reason) }

// Tail calls handle for each message of a topic, one at a time and in log order.
// It reconnects and resumes by itself. It returns nil when the context ends, and
// otherwise handle's error, a gap, an unjudged message or the gateway's refusal.
func (c *Client) Tail(ctx context.Context, options TailOptions, handle func(context.Context, Entry) error) error {
	t := &tail{TailOptions: options, handle: handle}
	return c.stream(ctx, t.query, func(s *socket) error {
		defer context.AfterFunc(ctx, func() { _ = s.conn.Close() })()
		return t.serve(ctx, s)
	})
}

// tail keeps its place in From and Epoch.
type tail struct {
	TailOptions
	handle func(context.Context, Entry) error
}

func (t *tail) query() url.Values {
	return queryOf("topic", t.Topic, "from", t.From, "epoch", t.Epoch, "key", t.Key, "tag", t.Tag, "filter", t.Filter)
}

func (t *tail) moveTo(epoch string, next int64) { t.Epoch, t.From = epoch, strconv.FormatInt(next, 10) }

func (t *tail) serve(ctx context.Context, s *socket) error {
	epoch := s.ready.Epoch
	// If a gap frame is to follow, the old place must stand until it has been reported.
	offset, notOffset := strconv.ParseInt(t.From, 10, 64)
	if (t.Epoch == "" || t.Epoch == epoch) && (notOffset != nil || offset == s.ready.Next) {
		t.moveTo(epoch, s.ready.Next)
	}
	for {
		frame, err := s.read()
		if err != nil {
			return err
		}
		if frame.Type == api.FrameGap {
			gap := &Gap{Reason: frame.Reason, Epoch: epoch, Next: frame.Next}
			if t.OnGap == nil {
				return gap
			} else if err := t.OnGap(gap); err != nil {
				return err
			}
			t.moveTo(epoch, frame.Next)
		}
		if frame.Type == api.FrameUnjudged {
			unjudged := &Unjudged{Epoch: epoch, Offset: frame.Offset, Reason: frame.Reason}
			if t.OnUnjudged == nil {
				return unjudged
			} else if err := t.OnUnjudged(unjudged); err != nil {
				return err
			}
			t.moveTo(epoch, frame.Offset+1)
		}
		if frame.Type == api.FrameHeartbeat && frame.Next != 0 {
			if t.moveTo(epoch, frame.Next); t.OnIdle != nil {
				t.OnIdle(epoch, frame.Next)
			}
		}
		for _, message := range frame.Messages {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := t.handle(ctx, Entry{message, epoch}); err != nil {
				return err
			}
			t.moveTo(epoch, message.Offset+1)
		}
	}
}
