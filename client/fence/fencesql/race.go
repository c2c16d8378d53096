package fencesql

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/halfway/halfway/api"
)

const selectOutcome = "SELECT outcome FROM {fence} WHERE tx_id = ?"

// Claim inserts the row of a business transaction, as its first statement. It fails if a
// check came first. Key may be empty, and so may half, the JSON that a relay is to publish.
func (t *Tables) Claim(ctx context.Context, tx *sql.Tx, txID, key string, half []byte) error {
	return t.exec(ctx, tx, "INSERT INTO {fence} (tx_id, outcome, {key}, half) VALUES (?, 'commit', {text}, {text}){durably}", txID, text(key), text(string(half)))
}

// CheckClaimed fails if the transaction that made the claim has ended. Call it just before the commit.
func (t *Tables) CheckClaimed(ctx context.Context, tx *sql.Tx, txID string) error {
	return t.checkOpen(ctx, tx, selectOutcome+" AND outcome = 'commit'", txID)
}

// checkOpen looks for a row that the transaction has written. After a deadlock MySQL
// has rolled back, yet takes more statements and a COMMIT without complaint.
func (t *Tables) checkOpen(ctx context.Context, tx *sql.Tx, ownRow string, args ...any) error {
	if t.dialect != MySQL {
		return nil
	}
	err := tx.QueryRowContext(ctx, t.sql(ownRow), args...).Scan(new(any))
	if errors.Is(err, sql.ErrNoRows) {
		return errors.New("the transaction ended before its commit, as after a deadlock: return the errors of its statements")
	}
	return err
}

// Decide says whether a transaction committed, and makes the answer final: after a
// rollback it can no longer commit. It waits for one that is open, until ctx ends. With an error nothing is known.
func (t *Tables) Decide(ctx context.Context, txID string) (api.Decision, error) {
	winner, err := t.race(ctx, txID)
	// When a transaction rolls back under two that wait for its key, InnoDB fails one of them as a deadlock.
	if err != nil && ctx.Err() == nil {
		winner, err = t.race(ctx, txID)
	}
	if err != nil {
		return api.DecisionUnknown, err
	}
	return winner, nil
}

// race reads the winner while it holds the row's lock. The answer counts once the transaction has committed.
func (t *Tables) race(ctx context.Context, txID string) (winner api.Decision, err error) {
	run := func(tx *sql.Tx) error {
		if err := t.exec(ctx, tx, t.dialect.insertDurably("{fence} (tx_id, outcome) VALUES (?, 'rollback')"), txID); err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, t.sql(selectOutcome), txID).Scan(&winner)
	}
	if deadline, bounded := ctx.Deadline(); bounded && t.dialect == MySQL {
		// The server does not notice that a client has given up, so it needs a limit of its own, in whole seconds.
		seconds := int(max(time.Until(deadline), 0)/time.Second) + 1
		err = t.transactWithSetting(ctx, "innodb_lock_wait_timeout", seconds, t.dialect.readCommitted(false), run)
	} else {
		err = t.write(ctx, run)
	}
	if err == nil && winner != api.DecisionCommit && winner != api.DecisionRollback {
		err = errors.New("the outcome in the fence row is neither 'commit' nor 'rollback'")
	}
	return winner, err
}
