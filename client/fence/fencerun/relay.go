package fencerun

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence/fencesql"
)

const (
	// refusedPause is how long refused rows are left alone, unless there are so many that trying them is slow.
	refusedPause = 5 * time.Second
	// requestBytes is under the 1 MiB that proxies commonly allow.
	requestBytes = 900 << 10
	// mostShown bounds the refusals and differences in a status.
	mostShown = 20
	// mostHeld bounds the keys in a report. Past it, every key is said to be held.
	mostHeld = 500
)

// Relay publishes carried rows in order. A row that the gateway refuses is kept, and so are
// the later rows with its ordering keys. Several relays may share a table with no lock:
// publishing a txId again changes nothing, and each keeps the order by itself.
type Relay struct {
	fence Fence
	log   *slog.Logger
	// rows is how many go in the next request. It falls to one after a failure, and grows again.
	rows int
	round

	// In a backlog the database settles one page while the gateway takes the next.
	settling []int64 // by seq
	settled  errgroup.Group
}

// round is what one walk over the refused rows has learned.
type round struct {
	ends     time.Time
	through  int64             // the greatest seq that it has refused
	held     map[string]string // by topic/orderingKey, the refused row that it waits behind
	refused  int
	refusals []api.FenceRefusal
}

// NewRelay returns a relay for one goroutine.
func (f Fence) NewRelay(log *slog.Logger) *Relay {
	return &Relay{fence: f, log: log, rows: fencesql.PageRows}
}

// Held lists the keys that wait behind a refused row, as a report has them.
func (r *Relay) Held() []string {
	if len(r.held) > mostHeld {
		return []string{"*"}
	}
	return slices.Collect(maps.Keys(r.held))
}

// Step publishes one page. Unless there are more, it has seen to every row that had committed when it was called.
func (r *Relay) Step(ctx context.Context) (found, more bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if time.Now().After(r.ends) {
		r.round = round{through: math.MinInt64, held: map[string]string{}}
	}
	started := time.Now()
	rows, more, err := r.fence.Tables.NextCarried(bounded, r.through, r.settling)
	p := page{Relay: r, notes: map[string][]string{}}
	if err == nil {
		err = errors.Join(p.publish(bounded, rows), p.saveRefusals(bounded))
	}
	if err = errors.Join(err, r.awaitSettled()); len(p.published) > 0 {
		r.settle(ctx, p.published)
	}
	if !more || err != nil {
		err = errors.Join(err, r.awaitSettled())
	}
	switch took := time.Since(started); {
	case err != nil:
		r.ends = time.Time{} // what it has learned may not have been saved
	case r.ends.IsZero():
		r.ends = time.Now().Add(refusedPause + 10*took)
	case len(p.published) < len(rows):
		r.ends = r.ends.Add(10 * took)
	}
	return len(rows) > 0, more, err
}

func (r *Relay) settle(ctx context.Context, rows []fencesql.Carried) {
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i], r.settling = row.TxID, append(r.settling, row.Seq)
	}
	r.settled.Go(func() error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return r.fence.Tables.Settle(ctx, ids)
	})
}

func (r *Relay) awaitSettled() error {
	err := r.settled.Wait()
	r.settling, r.settled = nil, errgroup.Group{}
	return err
}

// page is what one step has to write to the table.
type page struct {
	*Relay
	published []fencesql.Carried
	notes     map[string][]string // the rows that have a new refusal, by its text
}

func (p *page) saveRefusals(ctx context.Context) (err error) {
	for reason, ids := range p.notes {
		if err == nil {
			p.log.Warn("a fence row cannot be published, and is kept", "txId", ids[0], "rows", len(ids), "reason", reason)
			err = p.fence.Tables.Refuse(ctx, ids, reason)
		}
	}
	return err
}

func (p *page) publish(ctx context.Context, rows []fencesql.Carried) error {
	for len(rows) > 0 {
		request, obstacle := p.nextRequest(rows)
		if len(request) == 0 {
			p.refuse(rows[0], obstacle)
			rows = rows[1:]
			continue
		}
		results, err := p.fence.Gateway.Relay(ctx, request)
		problem, _ := errors.AsType[*api.Problem](err)
		switch {
		case err == nil && (len(results) == 0 || len(results) > len(request)):
			return errors.New("the answer holds no results: check that the URL is a gateway's")
		case err == nil:
			p.rows = min(2*p.rows, fencesql.PageRows)
		case problem == nil || problem.Status != http.StatusRequestEntityTooLarge && !blamesHalf(problem) || problem.Status == http.StatusForbidden:
			return err
		case len(request) > 1: // one of them has spoilt the request
			p.rows = 1
		default:
			results = []api.Result{{Problem: problem}}
		}
		for i, result := range results {
			if err := p.take(rows[i], result.Problem); err != nil {
				return err
			}
		}
		rows = rows[len(results):]
	}
	return nil
}

// nextRequest takes rows from the start, up to one that is not to be sent.
func (p *page) nextRequest(rows []fencesql.Carried) (request []api.FenceRow, obstacle string) {
	size := 0
	for _, row := range rows[:min(len(rows), p.rows)] {
		if size += row.Bytes + len(row.TxID); size > requestBytes && len(request) > 0 {
			break
		}
		if obstacle = p.obstacle(row); obstacle != "" {
			break
		}
		request = append(request, api.FenceRow{TxID: row.TxID, Half: halfOf(row)})
	}
	return request, obstacle
}

func halfOf(row fencesql.Carried) []byte { return bytes.TrimPrefix(row.Half, []byte("\ufeff")) }

// obstacle finds what would spoil a request, or the order of a key.
func (p *page) obstacle(row fencesql.Carried) string {
	if err := cmp.Or(api.CheckTxID("tx_id", row.TxID), api.CheckSize("half", row.Bytes, api.MaxRequestBytes)); err != nil {
		return err.Error()
	}
	if row.Outcome != string(api.DecisionCommit) {
		return fencesql.ErrNoOutcome.Error()
	}
	if !jsontext.Value(halfOf(row)).IsValid() {
		return fmt.Sprintf("half is not JSON: %v", json.Unmarshal(halfOf(row), new(any)))
	}
	if len(p.held) > 0 {
		for _, key := range keysOf(row) {
			if first := p.held[key]; first != "" {
				return fmt.Sprintf("it waits behind the row %q, which has the same orderingKey: mend or delete that one", first)
			}
		}
	}
	return ""
}

func (p *page) take(row fencesql.Carried, problem *api.Problem) error {
	switch {
	case problem == nil, problem.Code == api.CodeTxIDTaken && problem.State == api.StateCommitted:
	case problem.Code == api.CodeAlreadyDecided:
		// The gateway now holds the bodies, and a conflict, until an operator acts.
		p.log.Error("a committed transaction was rolled back at the gateway, so repair it there", "txId", row.TxID)
	case blamesHalf(problem) || problem.Status == http.StatusRequestEntityTooLarge:
		p.rows = 1
		p.refuse(row, problem.Error())
		return nil
	default:
		return fmt.Errorf("publish %s: %w", row.TxID, problem)
	}
	p.published = append(p.published, row)
	return nil
}

// blamesHalf tells a gateway's refusal of a message from its own trouble, or a proxy's.
func blamesHalf(problem *api.Problem) bool {
	return problem.Code != client.CodeUnexpectedAnswer &&
		(problem.Status == http.StatusBadRequest || problem.Status == http.StatusForbidden || problem.Status == http.StatusConflict)
}

func (p *page) refuse(row fencesql.Carried, reason string) {
	reason = api.Shorten(reason, api.MaxReasonBytes)
	for _, key := range keysOf(row) {
		p.held[key] = cmp.Or(p.held[key], row.TxID)
	}
	if p.through, p.refused = max(p.through, row.Seq), p.refused+1; len(p.refusals) < mostShown {
		p.refusals = append(p.refusals, api.FenceRefusal{TxID: api.Shorten(row.TxID, api.MaxKeyBytes), Reason: reason})
	}
	if row.Refusal != reason {
		p.notes[reason] = append(p.notes[reason], row.TxID)
	}
}

// keysOf reads as many of a half's ordering keys as it can, even if the half is not valid.
func keysOf(row fencesql.Carried) (keys []string) {
	type message struct{ Topic, OrderingKey any }
	var half struct {
		Topic, OrderingKey any
		Messages           []message
	}
	_ = json.Unmarshal(halfOf(row), &half, json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for _, m := range append(half.Messages, message{half.Topic, half.OrderingKey}) {
		if m.OrderingKey != nil && m.OrderingKey != "" {
			keys = append(keys, fmt.Sprintf("%v/%v", m.Topic, m.OrderingKey))
		}
	}
	return keys
}
