package fence

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence/fencesql"
)

// clockSlack is how far the clocks of the gateway and the services may differ.
const clockSlack = time.Hour

// Purged counts the rows that Purge deleted, and the old ones that it could not.
type Purged struct {
	FenceRows, InboxRows int
	// Unproven fence rows are kept because the gateway has not decided their
	// transactions yet, or has decided them the other way.
	Unproven int
}

// Purge deletes the rows that no check and no redelivery can need again. Keep must
// exceed the age of the oldest gateway backup that you would restore.
//
// A fence row goes once it, and any decision on it that the gateway has, is older than keep.
// An inbox row goes once it is older than keep, and than all that its group still owes.
func (f *Fence) Purge(ctx context.Context, keep time.Duration) (Purged, error) {
	if least := f.options.Deadline + clockSlack; keep < least {
		return Purged{}, fmt.Errorf("keep is %s, and a late transaction could slip past a purged row: give at least %s",
			api.FormatDuration(keep), api.FormatDuration(least))
	}
	return f.purge(ctx, keep)
}

func (f *Fence) purge(ctx context.Context, keep time.Duration) (_ Purged, err error) {
	p := purge{Fence: f, cutoff: time.Now().Add(-keep)}
	p.FenceRows, p.Unproven, err = f.shared().Purge(ctx, keep)
	err = errors.Join(err, p.deleteHandled(ctx))
	return p.Purged, err
}

type purge struct {
	*Fence
	Purged
	cutoff time.Time
}

func (p *purge) deleteHandled(ctx context.Context) error {
	groups, failures := p.tables.Groups(ctx)
	for _, group := range groups {
		if err := p.deleteHandledBy(ctx, group); err != nil {
			failures = errors.Join(failures, fmt.Errorf("purge the inbox of group %q on topic %q: %w", group.Name, group.Topic, err))
		}
	}
	return failures
}

func (p *purge) deleteHandledBy(ctx context.Context, group fencesql.Group) error {
	cutoff, err := p.inboxCutoff(ctx, group.Topic, group.Name)
	if client.Code(err) == api.CodeGroupNotFound || client.Code(err) == api.CodeTopicNotFound {
		return nil // if the group comes back, it may be offered everything again
	} else if err != nil {
		return err
	}
	deleted, err := p.tables.DeleteHandled(ctx, group, cutoff)
	p.InboxRows += deleted
	return err
}

// inboxCutoff is a time before every message that the group may yet be offered, dead letters included.
// Such a message's work may be done and only its ack lost, so its inbox row must stay.
func (p *purge) inboxCutoff(ctx context.Context, topic, group string) (time.Time, error) {
	cutoff := p.cutoff
	owes := func(since time.Time) {
		if !since.IsZero() && since.Add(-clockSlack).Before(cutoff) {
			cutoff = since.Add(-clockSlack)
		}
	}
	state, err := p.client.Group(ctx, topic, group)
	owes(state.OldestUnackedAt)
	if err == nil && state.Dead > 0 {
		for oldest, err := range p.client.DeadLetters(ctx, topic, group) {
			owes(oldest.CommittedAt)
			return cutoff, err
		}
	}
	return cutoff, err
}
