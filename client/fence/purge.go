package fence

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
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
	api.Resolve
	code   string // of a refusal
	answer api.Transaction
}

func (s standing) decided() bool {
	return s.code == api.CodeAlreadyDecided || s.answer.State == api.StateCommitted || s.answer.State == api.StateRolledBack
}

// ask selects ids and decisions, and sends them to the gateway together.
func (p *purge) ask(ctx context.Context, statement string, args ...any) (rows []standing, err error) {
	err = p.query(ctx, func(row *sql.Rows) error {
		var s standing
		err := row.Scan(&s.TxID, &s.Decision)
		rows = append(rows, s)
		return err
	}, statement+" LIMIT ?", append(args, pageRows)...)
	if err != nil {
		return nil, err
	}
	all, ctx := errgroup.WithContext(ctx)
	for i := range rows {
		all.Go(func() (err error) {
			rows[i].answer, err = p.client.Resolve(ctx, rows[i].Resolve)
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
		rows, err := p.ask(ctx, "SELECT tx_id, outcome FROM {prefix}_fence WHERE settled_at = 0 AND tx_id > ? AND relay_at IS NULL ORDER BY tx_id", after)
		if err != nil || len(rows) == 0 {
			return err
		}
		var decided []any
		for _, row := range rows {
			if after = row.TxID; row.decided() {
				decided = append(decided, row.TxID)
			} else {
				p.Unproven++
			}
		}
		if err := p.updateRows(ctx, decided, setSettled, p.now.UnixMicro()); err != nil {
			return err
		}
	}
}

const setSettled = "UPDATE {prefix}_fence SET settled_at = ? WHERE tx_id"

// deleteSettled asks once more, since a restore may have undone a decision or
// brought it about anew. Such a row's wait starts again.
func (p *purge) deleteSettled(ctx context.Context) error {
	for {
		rows, err := p.ask(ctx, "SELECT tx_id, 'unknown' FROM {prefix}_fence WHERE settled_at BETWEEN 1 AND ? AND relay_at IS NULL ORDER BY settled_at", p.cutoff.UnixMicro())
		if err != nil || len(rows) == 0 {
			return err
		}
		var expired, restored []any
		for _, row := range rows {
			if row.code == api.CodeTxNotFound || row.decided() && row.answer.DecidedAt.Before(p.cutoff) {
				expired = append(expired, row.TxID)
			} else {
				restored = append(restored, row.TxID)
			}
		}
		if err := errors.Join(p.updateRows(ctx, restored, setSettled, 0), p.updateRows(ctx, expired, "DELETE FROM {prefix}_fence WHERE tx_id")); err != nil {
			return err
		}
		p.FenceRows += len(expired)
	}
}

func (p *purge) deleteHandled(ctx context.Context) error {
	var groups [][2]string
	failures := p.query(ctx, func(row *sql.Rows) error {
		var group [2]string
		err := row.Scan(&group[0], &group[1])
		groups = append(groups, group)
		return err
	}, "SELECT DISTINCT topic, consumer_group FROM {prefix}_inbox")
	for _, group := range groups {
		if err := p.deleteHandledBy(ctx, group[0], group[1]); err != nil {
			failures = errors.Join(failures, fmt.Errorf("purge the inbox of group %q on topic %q: %w", group[1], group[0], err))
		}
	}
	return failures
}

func (p *purge) deleteHandledBy(ctx context.Context, topic, group string) error {
	cutoff, err := p.inboxCutoff(ctx, topic, group)
	if client.Code(err) == api.CodeGroupNotFound || client.Code(err) == api.CodeTopicNotFound {
		return nil // if the group comes back, it may be offered everything again
	}
	const old = " FROM {prefix}_inbox WHERE topic = ? AND consumer_group = ? AND handled_at < ?"
	for err == nil {
		var ids []any
		args := []any{topic, group, cutoff.UnixMicro()}
		err = p.query(ctx, func(row *sql.Rows) error {
			var id string
			err := row.Scan(&id)
			ids = append(ids, id)
			return err
		}, "SELECT message_id"+old+" LIMIT ?", append(args, pageRows)...)
		if err != nil || len(ids) == 0 {
			break
		}
		if err = p.updateRows(ctx, ids, "DELETE"+old+" AND message_id", args...); err == nil {
			p.InboxRows += len(ids)
		}
	}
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
