package fence

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence/fencerun"
)

// CheckHandler answers the gateway's checks. Serve it at the producer's check
// URL. The secret is the one that registering the producer returned.
func (f *Fence) CheckHandler(secret string) (http.Handler, error) {
	return client.CheckHandler(secret, f.Check)
}

// Check is the fence as a [client.Checker], for [client.Client.AnswerOverdue].
func (f *Fence) Check(ctx context.Context, check api.CheckRequest) (api.Decision, error) {
	// Another producer's transaction has no row here, and must not be rolled back for that.
	if own := f.client.Producer(); own != "" && check.Producer != own {
		return api.DecisionUnknown, fmt.Errorf("this endpoint answers for the producer %q, not %q", own, check.Producer)
	}
	if check.CreatedAt.IsZero() || api.CheckTxID("txId", check.TxID) != nil {
		return f.Outcome(ctx, check.TxID)
	}
	return f.withinCheckWait(ctx, func(ctx context.Context) (api.Decision, error) {
		answers, _, err := f.shared().Find(ctx, []fencerun.Question{{TxID: check.TxID, At: check.CreatedAt}})
		switch {
		case err != nil:
			return api.DecisionUnknown, err
		case len(answers) == 0:
			return f.tables.Decide(ctx, check.TxID)
		case answers[0].Never != "":
			return api.DecisionUnknown, errors.New(answers[0].Never)
		}
		return answers[0].Decision, nil
	})
}

// Outcome says whether a transaction committed, and makes the answer final: after
// a rollback it can no longer commit. It waits up to CheckWait for an open one.
// With an error the decision is unknown.
func (f *Fence) Outcome(ctx context.Context, txID string) (api.Decision, error) {
	if err := api.CheckTxID("txId", txID); err != nil {
		return api.DecisionUnknown, err
	}
	return f.withinCheckWait(ctx, func(ctx context.Context) (api.Decision, error) { return f.tables.Decide(ctx, txID) })
}

func (f *Fence) withinCheckWait(ctx context.Context, decide func(context.Context) (api.Decision, error)) (api.Decision, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, f.options.CheckWait, errStillOpen)
	defer cancel()
	var winner api.Decision
	failure := make(chan error, 1)
	// On a goroutine, since SQLite does not stop waiting for a lock when a context ends.
	go func() {
		var err error
		winner, err = decide(ctx)
		failure <- err
	}()
	select {
	case err := <-failure:
		if err == nil {
			return winner, nil
		} else if ctx.Err() == nil {
			return api.DecisionUnknown, fmt.Errorf("run the fence: %w", err)
		}
	case <-ctx.Done():
	}
	return api.DecisionUnknown, context.Cause(ctx)
}

var errStillOpen = errors.New("the local transaction is still open, or the database is slow")
