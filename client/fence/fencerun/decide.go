package fencerun

import (
	"context"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence/fencesql"
)

const purgedReason = "it has no row, and is older than what the fence table remembers: find out from your own data whether it committed, and decide it"

// Question asks what became of a half's local transaction.
type Question struct {
	TxID string
	// At is when the half was stored, by this machine's clock.
	At time.Time
}

// A Race inserts rollback rows, and returns the outcome of each transaction that is not open.
type Race func(ctx context.Context, txIDs []string) (map[string]api.Decision, error)

// Find answers the questions whose rows are there, or may have been purged, and returns the others
// for [Decide]. It waits for no open transaction.
func (f Fence) Find(ctx context.Context, questions []Question) (answers []api.FenceAnswer, rowless []Question, err error) {
	outcomes, err := f.Tables.Outcomes(ctx, idsOf(questions))
	if err != nil {
		return nil, questions, err
	}
	answers, absent := answersFrom(outcomes, questions)
	if len(absent) == 0 {
		return answers, nil, nil
	}
	// The mark is read second, so it covers any purge that took a row away from the read above.
	clock, err := f.Tables.Clock(ctx)
	if err != nil {
		return answers, absent, err
	}
	for _, question := range absent {
		if clock.Purged(question.At) {
			answers = append(answers, api.FenceAnswer{TxID: question.TxID, Decision: api.DecisionUnknown, Never: purgedReason})
		} else {
			rowless = append(rowless, question)
		}
	}
	return answers, rowless, nil
}

// Decide races the transactions that [Fence.Find] saw no row of. It answers
// unknown for those that are open, and with an error for all.
func Decide(ctx context.Context, race Race, rowless []Question) ([]api.FenceAnswer, error) {
	outcomes, err := race(ctx, idsOf(rowless))
	if err != nil {
		return unknown(rowless), err
	}
	answers, open := answersFrom(outcomes, rowless)
	return append(answers, unknown(open)...), nil
}

func answersFrom(outcomes map[string]api.Decision, questions []Question) (answers []api.FenceAnswer, rest []Question) {
	for _, question := range questions {
		switch outcome, found := outcomes[question.TxID]; {
		case !found:
			rest = append(rest, question)
		case outcome == api.DecisionUnknown:
			answers = append(answers, api.FenceAnswer{TxID: question.TxID, Decision: outcome, Never: fencesql.ErrNoOutcome.Error()})
		default:
			answers = append(answers, api.FenceAnswer{TxID: question.TxID, Decision: outcome})
		}
	}
	return answers, rest
}

func unknown(questions []Question) (answers []api.FenceAnswer) {
	for _, question := range questions {
		answers = append(answers, api.FenceAnswer{TxID: question.TxID, Decision: api.DecisionUnknown})
	}
	return answers
}

func idsOf(questions []Question) []string {
	ids := make([]string, len(questions))
	for i, question := range questions {
		ids[i] = question.TxID
	}
	return ids
}
