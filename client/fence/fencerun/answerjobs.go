package fencerun

import (
	"context"
	"fmt"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/fence/fencesql"
)

// answerAll answers a queue's questions, as many at a time as are waiting, until ctx ends.
func (r *Runner) answerAll(ctx context.Context, job job, queue <-chan Question, answer func(context.Context, []Question) ([]api.FenceAnswer, error)) {
	for ctx.Err() == nil {
		var questions []Question
		select {
		case first := <-queue:
			questions = append(questions, first)
		case <-time.After(patience):
			r.status.setResult(ctx, job, nil) // nothing is asked any more, so an earlier failure no longer matters
			continue
		case <-ctx.Done():
			return
		}
		for len(queue) > 0 && len(questions) < fencesql.PageRows {
			questions = append(questions, <-queue)
		}
		next := time.Now().Add(gatherPeriod)
		bounded, cancel := context.WithTimeout(ctx, patience/2)
		answers, err := answer(bounded, questions)
		cancel()
		if r.status.setResult(ctx, job, err); err != nil {
			r.config.Reconnect()
			next = time.Now().Add(pollPeriod)
		}
		if len(answers) > 0 {
			_ = r.Gateway.Report(ctx, api.FenceReport{Answers: answers}) // if this fails, the gateway asks again
		}
		if len(queue) < fencesql.PageRows || err != nil {
			sleep(ctx, time.Until(next))
		}
	}
}

func (r *Runner) find(ctx context.Context, questions []Question) ([]api.FenceAnswer, error) {
	if !r.prepared.Load() {
		return unknown(questions), nil // the relay's job reports why the table is not ready
	}
	answers, rowless, err := r.Find(ctx, questions)
	if err != nil {
		return append(answers, unknown(rowless)...), fmt.Errorf("read the fence table: %w", err)
	}
	for _, question := range rowless {
		trySend(r.rowless, question)
	}
	return answers, nil
}

func (r *Runner) race(ctx context.Context, rowless []Question) ([]api.FenceAnswer, error) {
	answers, err := Decide(ctx, r.Tables.DecideEnded, rowless)
	if err != nil {
		err = fmt.Errorf("write to the fence table: %w", err)
	}
	return answers, err
}
