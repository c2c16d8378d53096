package fence

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence/fencesql"
)

// clockSlack is how far the clocks of the gateway and the services may differ.
const clockSlack = time.Hour

// Purged counts the rows that Purge deleted, and those that it never can.
type Purged struct {
	FenceRows, InboxRows int
	// Unproven fence rows are kept because the gateway does not know their
	// transactions, and Purge never saw it decide them.
	Unproven int
}

// Purge deletes the rows that no check and no redelivery can need again. Keep must
// exceed the age of the oldest gateway backup that you would restore.
//
// A fence row goes once the gateway has been seen to hold a decision on it for
// longer than keep. So call Purge well within the gateway's retention, hourly say:
// after that the gateway has forgotten the transaction, which proves nothing.
// An inbox row goes once it is older than keep, and than all that its group still owes.
func (f *Fence) Purge(ctx context.Context, keep time.Duration) (Purged, error) {
	if least := f.options.Deadline + clockSlack; keep < least {
		return Purged{}, fmt.Errorf("keep is %s, and a late transaction could slip past a purged row: give at least %s",
			api.FormatDuration(keep), api.FormatDuration(least))
	}
	return f.purgeAt(ctx, time.Now(), keep)
}

func (f *Fence) purgeAt(ctx context.Context, now time.Time, keep time.Duration) (Purged, error) {
	p := purge{Fence: f, now: now, cutoff: now.Add(-keep)}
	err := errors.Join(p.noteDecisions(ctx), p.deleteSettled(ctx), p.deleteHandled(ctx))
	return p.Purged, err
}

type purge struct {
	*Fence
	Purged
	now, cutoff time.Time
}

// standing is a fence row, and what the gateway said about it.
type standing struct {
	fencesql.Row
	code   string // of a refusal
	answer api.Transaction
}

func (s standing) decided() bool {
	return s.code == api.CodeAlreadyDecided || s.answer.State == api.StateCommitted || s.answer.State == api.StateRolledBack
}

// ask sends the gateway a decision for each row, all at once.
func (p *purge) ask(ctx context.Context, page []fencesql.Row, decision func(fencesql.Row) api.Decision) ([]standing, error) {
	rows := make([]standing, len(page))
	all, ctx := errgroup.WithContext(ctx)
	for i, row := range page {
		all.Go(func() (err error) {
			rows[i].Row = row
			rows[i].answer, err = p.client.Resolve(ctx, api.Resolve{TxID: row.TxID, Decision: decision(row)})
			if rows[i].code = client.Code(err); rows[i].code == api.CodeTxNotFound || rows[i].code == api.CodeAlreadyDecided {
				return nil
			}
			return err
		})
	}
	return rows, all.Wait()
}

// noteDecisions sends each new row's outcome, which settles a half that is still
// open and marks a conflict if the gateway decided otherwise, and notes when it was seen decided.
func (p *purge) noteDecisions(ctx context.Context) error {
	for after := ""; ; {
		page, err := p.tables.Unsettled(ctx, after)
		if err != nil || len(page) == 0 {
			return err
		}
		rows, err := p.ask(ctx, page, func(row fencesql.Row) api.Decision { return row.Outcome })
		if err != nil {
			return err
		}
		var decided []string
		for _, row := range rows {
			if after = row.TxID; row.decided() {
				decided = append(decided, row.TxID)
			} else {
				p.Unproven++
			}
		}
		if err := p.tables.Settle(ctx, decided, p.now); err != nil {
			return err
		}
	}
}

// deleteSettled asks once more, since a restore may have undone a decision or
// brought it about anew. Such a row's wait starts again.
func (p *purge) deleteSettled(ctx context.Context) error {
	for {
		page, err := p.tables.SettledBy(ctx, p.cutoff)
		if err != nil || len(page) == 0 {
			return err
		}
		rows, err := p.ask(ctx, page, func(fencesql.Row) api.Decision { return api.DecisionUnknown })
		if err != nil {
			return err
		}
		var expired []fencesql.Row
		var restored []string
		for _, row := range rows {
			if row.code == api.CodeTxNotFound || row.decided() && row.answer.DecidedAt.Before(p.cutoff) {
				expired = append(expired, row.Row)
			} else {
				restored = append(restored, row.TxID)
			}
		}
		if err := errors.Join(p.tables.Unsettle(ctx, restored), p.tables.Delete(ctx, expired)); err != nil {
			return err
		}
		p.FenceRows += len(expired)
	}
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

// inboxCutoff is before any message that the group may yet be offered, since its
// work may be done and only its ack lost. That goes for dead letters too.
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
