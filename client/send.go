package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client/internal/wire"
)

// lastChance is how long a decision is still tried once its caller's context has ended.
const lastChance = time.Second

// ErrUnconfirmed means that the local transaction committed, but its messages
// will not go out until somebody acts. Do not repeat the work.
var ErrUnconfirmed = errors.New("the local transaction committed, but the gateway has not")

// NewTxID makes an id that sorts by time and cannot be guessed.
func NewTxID() string { return ulid.MustNew(ulid.Now(), rand.Reader).String() }

type abort struct{ error }

func (a abort) Unwrap() error { return a.error }

// Abort marks an error from a local transaction that has not committed, and
// never will. Never use it for a failed COMMIT, which may have happened.
func Abort(err error) error {
	if err == nil {
		err = errors.New("aborted")
	}
	return abort{err}
}

// Send stores the half, runs the local transaction, and tells the gateway the outcome.
//
// If local returns nil the messages are committed, and if it returns an [Abort]
// they are rolled back. Any other error, or a panic, proves neither, so the half
// is left for the check. Send returns local's error.
//
// Once local has succeeded, a commit that cannot be sent is left for the check
// too: the transaction comes back pending, with no error. If the producer has no
// check URL, or the gateway refuses the commit, the error is [ErrUnconfirmed].
func (c *Client) Send(ctx context.Context, half api.Half, local func(ctx context.Context, txID string) error) (api.Transaction, error) {
	latest, err := c.send(ctx, &half, local)
	return *latest, err
}

func (c *Client) send(ctx context.Context, half *api.Half, local func(ctx context.Context, txID string) error) (*api.Transaction, error) {
	stored, err := c.store(ctx, kindHalf, half)
	if err != nil {
		return stored, err
	}
	if stored.State != api.StatePending && stored.State != api.StateParked {
		problem := api.Problemf(api.CodeAlreadyDecided, "transaction %q is already %s, so the local transaction was not run: give each attempt a new txId",
			stored.TxID, stored.State)
		problem.State, problem.DecidedBy = stored.State, stored.DecidedBy
		return stored, problem
	}
	if err := local(ctx, stored.TxID); err != nil {
		if _, certain := errors.AsType[abort](err); !certain {
			return stored, err
		}
		decided, unsent := c.conclude(ctx, api.Resolve{TxID: stored.TxID, Decision: api.DecisionRollback, Reason: reasonOf(err)})
		if unsent != nil {
			c.config.Logger.Warn("halfway: a rollback was not accepted", "txId", stored.TxID, "error", unsent)
			return stored, err
		}
		return decided, err
	}
	decided, err := c.conclude(ctx, api.Resolve{TxID: stored.TxID, Decision: api.DecisionCommit})
	if Code(err) == api.CodeTxNotFound { // the gateway has been restored from a backup
		decided, err = c.store(context.WithoutCancel(ctx), kindPublish, half)
	} else if unreached(err) && stored.Warning != api.WarningNoCheckURL {
		c.config.Logger.Warn("halfway: a commit is left for the check", "txId", stored.TxID, "error", err)
		return stored, nil
	}
	if err != nil {
		return stored, fmt.Errorf("%w (txId %s): %w", ErrUnconfirmed, stored.TxID, err)
	}
	return decided, nil
}

func unreached(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, context.DeadlineExceeded)
}

// conclude sends a decision even if the caller has lost interest.
func (c *Client) conclude(ctx context.Context, verdict api.Resolve) (*api.Transaction, error) {
	decided, err := c.resolve(ctx, &verdict)
	if err == nil || ctx.Err() == nil {
		return decided, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastChance)
	defer cancel()
	return c.resolve(ctx, &verdict)
}

// Half stores a half, for a later [Client.Resolve]. It generates the txId if
// there is none, and returns it even with an error.
func (c *Client) Half(ctx context.Context, half api.Half) (api.Transaction, error) {
	stored, err := c.store(ctx, kindHalf, &half)
	return *stored, err
}

// Publish is [Client.Half] and a commit in one, for messages with no local transaction.
func (c *Client) Publish(ctx context.Context, half api.Half) (api.Transaction, error) {
	stored, err := c.store(ctx, kindPublish, &half)
	return *stored, err
}

func (c *Client) complete(half *api.Half) {
	if half.TxID == nil {
		half.TxID = new(NewTxID())
	}
	if half.Producer == nil && c.config.Producer != "" {
		half.Producer = &c.config.Producer
	}
}

// store returns a transaction even with an error, for its txId.
func (c *Client) store(ctx context.Context, kind string, half *api.Half) (stored *api.Transaction, err error) {
	c.complete(half)
	json, err := wire.Half(half)
	if err == nil {
		stored, err = c.write(ctx, kind, json, nil)
	}
	if err != nil {
		stored = new(api.Transaction)
	}
	stored.TxID = *half.TxID
	return stored, err
}

// Resolve commits or rolls back. An unknown decision changes nothing, and returns the current state.
func (c *Client) Resolve(ctx context.Context, verdict api.Resolve) (api.Transaction, error) {
	decided, err := c.resolve(ctx, &verdict)
	if err != nil {
		return api.Transaction{}, err
	}
	return *decided, nil
}

func (c *Client) resolve(ctx context.Context, verdict *api.Resolve) (*api.Transaction, error) {
	if err := api.CheckTxID("txId", verdict.TxID); err != nil {
		return nil, err
	}
	json, err := wire.Verdict(verdict.TxID, verdict)
	if err != nil {
		return nil, err
	}
	return c.write(ctx, kindResolve, json, verdict)
}
