package fence

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/internal/wire"
)

// maxStarts is how many txIds Send tries, when checks beat it to the fence row.
const maxStarts = 3

// ErrOutcomeUnknown means that COMMIT failed and the database cannot yet say whether
// it took effect. The rows and the messages will both exist, or neither:
// [Fence.Outcome] tells which, once the database answers.
var ErrOutcomeUnknown = errors.New("it is not known whether the local transaction committed")

// Work is the business transaction. It must not commit or roll back tx.
type Work func(ctx context.Context, tx *sql.Tx) error

// Sent describes one call of Send.
type Sent struct {
	TxID string
	// Confirmed says that the gateway has the commit. If Send succeeded without
	// it, the relay or a check brings it there.
	Confirmed bool
}

// Send runs work in a database transaction, and has the half's messages delivered
// if and only if that commits. Work runs at most once. Leave the txId to Send.
//
// Nil means that the transaction committed. So does [client.ErrUnconfirmed], for
// one that the gateway had been made to roll back, or has lost. After
// [ErrOutcomeUnknown] it may have. After any other error it has not, and never will.
func (f *Fence) Send(ctx context.Context, half api.Half, work Work) (Sent, error) {
	if half.TxID != nil {
		return Sent{}, api.Invalidf("txId", "is set, but the fence makes one for each attempt: put your own id in key")
	}
	if producer := f.client.Producer(); half.Producer == nil && producer != "" {
		half.Producer = &producer
	}
	if half.Producer != nil && f.client.Producer() != "" && *half.Producer != f.client.Producer() {
		return Sent{}, api.Invalidf("producer", "is %q, but this fence answers checks for %q: leave it out", *half.Producer, f.client.Producer())
	}
	for starts := 1; ; starts++ {
		half.TxID = new(client.NewTxID())
		a := attempt{Fence: f, half: half, id: *half.TxID}
		err := a.run(ctx, work)
		if !a.overtaken || starts == maxStarts || ctx.Err() != nil {
			return Sent{TxID: a.id, Confirmed: a.confirmed}, err
		}
	}
}

// attempt is the life of one txId.
type attempt struct {
	*Fence
	half     api.Half
	id       string
	messages []byte // set if the row carries them

	began, committing bool // work has been called; it has succeeded
	overtaken         bool // rolled back before work began, so a new txId may try
	confirmed         bool
}

func (a *attempt) run(ctx context.Context, work Work) error {
	// Purge counts on this deadline. It is held to the wall clock too, which runs on while a machine sleeps.
	deadline := time.Now().Add(a.options.Deadline)
	bounded, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := a.storeOrCarryHalf(bounded); err != nil {
		return err
	}
	err := a.tables.Transact(bounded, a.options.TxOptions, func(tx *sql.Tx) error { return a.runLocal(bounded, tx, work, deadline.Round(0)) })
	if err == nil {
		return a.commit(ctx)
	}
	// A failed COMMIT may have happened, so only the fence can say.
	outcome, unknown := a.Outcome(context.WithoutCancel(ctx), a.id)
	switch {
	case outcome == api.DecisionCommit && a.committing:
		return a.commit(ctx)
	case outcome == api.DecisionCommit:
		return errors.Join(fmt.Errorf("%w: work ended it early, and then failed: %w", ErrOutcomeUnknown, err), a.commit(ctx))
	case outcome == api.DecisionRollback:
		a.overtaken = !a.began
		if a.messages == nil {
			_ = a.sendDecision(ctx, outcome, false) // or else the check does
		}
	case a.committing:
		return fmt.Errorf("%w (txId %s): %w", ErrOutcomeUnknown, a.id, errors.Join(err, unknown))
	}
	return err
}

// storeOrCarryHalf stores the half, or in an outage prepares to carry it.
func (a *attempt) storeOrCarryHalf(ctx context.Context) error {
	if !a.options.Outage {
		return a.storeHalf(ctx)
	}
	if !a.down.Load() {
		behindCarried, err := a.mustCarry(ctx)
		if err != nil {
			return err
		}
		if !behindCarried {
			patient, cancel := context.WithTimeout(ctx, a.options.Patience)
			defer cancel()
			if err := a.storeHalf(patient); !isOutage(err) || ctx.Err() != nil {
				return err
			}
			// The half may have arrived, or may yet. A check of it meets this row as it
			// would any other, and the relay's publish commits an equal half.
			a.down.Store(true)
		}
	}
	messages, err := wire.Half(&a.half)
	if err != nil {
		return err
	}
	a.messages = messages
	return wire.Check(a.half)
}

func (a *attempt) storeHalf(ctx context.Context) error {
	stored, err := a.client.Half(ctx, a.half)
	if stored.Warning == api.WarningNoCheckURL {
		a.warned.Do(func() {
			a.client.Logger().Warn("halfway: the producer has no check URL, so a crash leaves messages pending unless you call AnswerOverdue", "producer", stored.Producer)
		})
	}
	if err == nil && stored.State != api.StatePending && stored.State != api.StateParked {
		a.overtaken = true
		return fmt.Errorf("transaction %s was %s before its local transaction could begin: raise checkAfter", a.id, stored.State)
	}
	return err
}

func (a *attempt) ordered() bool {
	return slices.ContainsFunc(wire.Messages(&a.half), func(m api.Message) bool { return m.OrderingKey != "" })
}

// mustCarry keeps a message with an ordering key from overtaking those that rows still carry.
func (a *attempt) mustCarry(ctx context.Context) (bool, error) {
	if !a.ordered() {
		return false, nil
	}
	return a.tables.AnyCarried(ctx)
}

// isOutage tells the gateway's trouble, a full disk included, from its refusal of a message.
func isOutage(err error) bool {
	if errors.Is(err, client.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) {
		return true
	}
	problem, ok := errors.AsType[*api.Problem](err)
	// Some proxies answer 404 once the service behind them has gone.
	return ok && (problem.Status >= http.StatusInternalServerError || problem.Code == client.CodeUnexpectedAnswer && problem.Status == http.StatusNotFound)
}

func (a *attempt) runLocal(ctx context.Context, tx *sql.Tx, work Work, deadline time.Time) error {
	var key string
	if messages := wire.Messages(&a.half); len(messages) > 0 {
		key = messages[0].Key
	}
	if err := a.tables.Claim(ctx, tx, a.id, key, a.messages); err != nil {
		return fmt.Errorf("insert the fence row: %w", err)
	}
	a.began = true
	if err := work(ctx, tx); err != nil {
		return err
	}
	a.committing = true
	if err := a.tables.CheckClaimed(ctx, tx, a.id); err != nil {
		return err
	}
	// Work holds all its locks now. A row that carries nothing needs its place too, in case its commit cannot be sent.
	if a.ordered() {
		if err := a.tables.MoveLast(ctx, tx, a.id); err != nil {
			return fmt.Errorf("update the fence row: %w", err)
		}
	}
	if time.Now().After(deadline) {
		return context.DeadlineExceeded
	}
	return nil
}

// commit gets the news of a committed local transaction to the gateway.
func (a *attempt) commit(ctx context.Context) error {
	if a.messages != nil {
		a.wakeRelay()
		return nil
	}
	err := a.sendDecision(ctx, api.DecisionCommit, !a.options.Outage)
	if a.confirmed = err == nil; a.confirmed {
		return nil
	}
	if client.Code(err) == api.CodeAlreadyDecided {
		return fmt.Errorf("%w (txId %s): %w", client.ErrUnconfirmed, a.id, err)
	}
	if isOutage(err) {
		a.down.Store(true)
	}
	// A check would commit the half too, but a gateway that was restored to before the half makes none. So the row carries it.
	switch failure := a.carry(ctx); {
	case failure == nil:
	case client.Code(err) == api.CodeTxNotFound:
		if _, err := a.client.Publish(context.WithoutCancel(ctx), a.half); err != nil {
			return fmt.Errorf("%w (txId %s): %w", client.ErrUnconfirmed, a.id, errors.Join(err, failure))
		}
		a.confirmed = true
	default:
		a.client.Logger().Warn("halfway: a commit is left for the check", "txId", a.id, "error", errors.Join(err, failure))
	}
	return nil
}

// carry hands a committed row's messages to the relay.
func (a *attempt) carry(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.options.CheckWait)
	defer cancel()
	defer a.wakeRelay()
	messages, _ := wire.Half(&a.half) // it has been encoded once already
	return a.tables.Carry(ctx, a.id, messages)
}

// sendDecision tries for Patience even if the caller has gone, and
// if it is to insist, for as long as the caller and the client allow.
func (a *attempt) sendDecision(ctx context.Context, decision api.Decision, insist bool) error {
	verdict := api.Resolve{TxID: a.id, Decision: decision}
	if insist {
		if _, err := a.client.Resolve(ctx, verdict); err == nil || ctx.Err() == nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.options.Patience)
	defer cancel()
	_, err := a.client.Resolve(ctx, verdict)
	return err
}
