package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

// Tail follows a topic. It joins no group, so it takes nothing from consumers.
type Tail struct {
	Topic  string `arg:"" help:"The topic to follow."`
	From   string `env:"-" default:"latest" help:"Where to start: earliest, latest, an offset or an RFC 3339 time."`
	Key    string `env:"-" help:"Only messages with this business key."`
	Tag    string `env:"-" help:"Only messages with this tag."`
	Filter string `env:"-" help:"Only messages that match this expression, such as 'body.amount > 100'."`
	Count  uint   `short:"n" env:"-" help:"Stop after this many messages."`
	Remote
	Output
}

var errEnough = errors.New("enough messages")

func (t *Tail) Run(ctx context.Context) error {
	options := client.TailOptions{Topic: t.Topic, From: t.From, Key: t.Key, Tag: t.Tag, OnGap: func(gap *client.Gap) error {
		note("%s", gap)
		return nil
	}}
	options.Filter, options.OnUnjudged = t.Filter, func(unjudged *client.Unjudged) error {
		note("%s", unjudged)
		return nil
	}
	return t.with(patience, func(gateway *client.Client) error {
		// A tail reconnects for ever, which would hide a mistyped URL.
		if _, err := ready(ctx, gateway); err != nil {
			return err
		}
		var seen uint
		err := gateway.Tail(ctx, options, func(_ context.Context, entry client.Entry) error {
			err := t.printMessage(entry.Delivery)
			if seen++; seen == t.Count {
				return cmp.Or(err, errEnough)
			}
			return err
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
}

func (t *Tail) printMessage(message api.Delivery) error {
	return t.print(message, func(out *table) {
		out.row(fmt.Sprint(message.Offset), showTime(message.CommittedAt), message.ID,
			labelled("key ", message.Key, "tag ", message.Tag, "", showBody(message.Body, message.BodyBase64)))
	})
}
