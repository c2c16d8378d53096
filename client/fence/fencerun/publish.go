package fencerun

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence/fencesql"
)

// page publishes the rows of one step, and collects what has to be written back to the table.
type page struct {
	*Relay
	published   []fencesql.Carried
	newRefusals map[string][]string // the rows that have a new refusal, by its text
}

func (p *page) saveRefusals(ctx context.Context) (err error) {
	for reason, ids := range p.newRefusals {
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
		case len(request) > 1: // the whole request was refused, so send them singly to find the row at fault
			p.rows = 1
		default:
			results = []api.Result{{Problem: problem}}
		}
		for i, result := range results {
			if err := p.recordResult(rows[i], result.Problem); err != nil {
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

// obstacle says why a row must not be sent: it would make the whole request invalid, or would overtake
// a refused row with its ordering key. It is empty if the row may go.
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

func (p *page) recordResult(row fencesql.Carried, problem *api.Problem) error {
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
		p.newRefusals[reason] = append(p.newRefusals[reason], row.TxID)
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
