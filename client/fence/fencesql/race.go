package fencesql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/halfway/halfway/api"
)

const (
	selectOutcome  = "SELECT outcome FROM {fence} WHERE tx_id = ?"
	selectOutcomes = "SELECT tx_id, outcome FROM {fence} WHERE tx_id"
)

// ErrNoOutcome is for a row that a producer has filled in wrongly.
var ErrNoOutcome = errors.New("the outcome in the fence row is neither 'commit' nor 'rollback'")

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

// Outcomes reads the rows that have been committed, by txId. It waits for no open transaction.
// An outcome that is neither commit nor rollback reads as unknown.
func (t *Tables) Outcomes(ctx context.Context, txIDs []string) (map[string]api.Decision, error) {
	in, args := t.among(txIDs)
	rows, err := readDurable(ctx, t, outcomeFields, selectOutcomes+in, args...)
	return outcomesOf(rows), err
}

func outcomeFields(row *Row) []any { return []any{&row.TxID, &row.Outcome} }

func outcomesOf(rows []Row) map[string]api.Decision {
	outcomes := make(map[string]api.Decision, len(rows))
	for _, row := range rows {
		outcomes[row.TxID] = row.Decision()
	}
	return outcomes
}

// Decide says whether a transaction committed, and makes the answer final: after a
// rollback it can no longer commit. It waits for one that is open, until ctx ends. With an error nothing is known.
func (t *Tables) Decide(ctx context.Context, txID string) (api.Decision, error) {
	var wait time.Duration
	if deadline, bounded := ctx.Deadline(); bounded && t.dialect == MySQL {
		// The server does not notice that a client has given up, so it needs a limit of its own.
		wait = max(time.Until(deadline), 1)
	}
	winners, err := t.race(ctx, []string{txID}, wait)
	// When a transaction rolls back under two that wait for its key, InnoDB fails one of them as a deadlock.
	if err != nil && ctx.Err() == nil {
		winners, err = t.race(ctx, []string{txID}, wait)
	}
	if err == nil && winners[txID] == api.DecisionUnknown {
		err = ErrNoOutcome
	}
	if err != nil {
		return api.DecisionUnknown, err
	}
	return winners[txID], nil
}

// DecideEnded is Decide for many, and leaves out those that are open.
func (t *Tables) DecideEnded(ctx context.Context, txIDs []string) (map[string]api.Decision, error) {
	txIDs = slices.Compact(slices.Sorted(slices.Values(txIDs))) // so that two callers lock their rows in one order
	if t.dialect == MySQL && len(txIDs) > 0 {
		written, err := t.writtenOnMySQL(ctx, txIDs)
		if err != nil {
			return nil, err
		}
		txIDs = slices.DeleteFunc(txIDs, func(id string) bool { return slices.Contains(written, id) })
	}
	winners := map[string]api.Decision{}
	return winners, t.raceBriefly(ctx, txIDs, winners)
}

// writtenOnMySQL finds the rows of open transactions too. InnoDB can show those, but cannot wait for less than a second.
// It fails while the standby is away, since each race would then leave one more commit waiting at the server.
func (t *Tables) writtenOnMySQL(ctx context.Context, txIDs []string) (written []string, err error) {
	in, args := t.among(txIDs)
	err = t.onOneConnection(ctx, func(conn *sql.Conn) error {
		if err := t.awaitSemiSync(ctx, conn); err != nil {
			return err
		}
		return t.transact(ctx, conn, &sql.TxOptions{Isolation: sql.LevelReadUncommitted, ReadOnly: true}, func(tx *sql.Tx) (err error) {
			written, err = scan(ctx, t, tx, oneColumn[string], "SELECT tx_id FROM {fence} WHERE tx_id"+in, args...)
			return err
		})
	})
	return written, err
}

// raceBriefly finds the open transactions by halving, since one of them fails a whole statement.
func (t *Tables) raceBriefly(ctx context.Context, txIDs []string, winners map[string]api.Decision) error {
	if len(txIDs) == 0 {
		return nil
	}
	won, err := t.race(ctx, txIDs, time.Millisecond)
	switch half := len(txIDs) / 2; {
	case err == nil:
		maps.Copy(winners, won)
	case !metLock(err):
		return err
	case half > 0 && t.dialect == Postgres:
		if err := t.raceBriefly(ctx, txIDs[:half], winners); err != nil {
			return err
		}
		return t.raceBriefly(ctx, txIDs[half:], winners)
	}
	return nil
}

// metLock recognises a lock timeout or a deadlock, without knowing the driver.
func metLock(err error) bool {
	var postgres interface{ SQLState() string }
	if errors.As(err, &postgres) {
		return postgres.SQLState() == "55P03" || postgres.SQLState() == "40P01"
	}
	return strings.HasPrefix(err.Error(), "Error 1205") || strings.HasPrefix(err.Error(), "Error 1213")
}

// race reads the winners while it holds their rows' locks. The answers count once the
// transaction has committed. A wait of zero leaves the limit on lock waits to the session.
func (t *Tables) race(ctx context.Context, txIDs []string, wait time.Duration) (_ map[string]api.Decision, err error) {
	var winners []Row
	run := func(tx *sql.Tx) (err error) {
		if wait > 0 && t.dialect == Postgres {
			if err := t.exec(ctx, tx, fmt.Sprintf("SET LOCAL lock_timeout = %d", wait.Milliseconds())); err != nil {
				return err
			}
		}
		rows := "(?, 'rollback')" + strings.Repeat(", (?, 'rollback')", len(txIDs)-1)
		if err := t.exec(ctx, tx, t.dialect.insertDurably("{fence} (tx_id, outcome) VALUES "+rows), arguments(txIDs)...); err != nil {
			return err
		}
		in, args := t.among(txIDs)
		winners, err = scan(ctx, t, tx, outcomeFields, selectOutcomes+in, args...)
		return err
	}
	if t.dialect == MySQL {
		err = t.raceOnMySQL(ctx, wait, t.thenCommit(ctx, run))
	} else {
		err = t.write(ctx, run)
	}
	if err == nil && len(winners) != len(txIDs) {
		err = errors.New("the fence table did not keep a row that was inserted: compare it with its definition")
	}
	return outcomesOf(winners), err
}

// raceOnMySQL waits for the standby afterwards, since an insert that is ignored writes nothing and waits for nothing.
func (t *Tables) raceOnMySQL(ctx context.Context, wait time.Duration, run func(*sql.Tx) error) error {
	return t.onOneConnection(ctx, func(conn *sql.Conn) (err error) {
		if wait > 0 {
			err = transactWith(ctx, conn, setting("innodb_lock_wait_timeout", int(wait/time.Second)+1), nil, run)
		} else {
			err = t.transact(ctx, conn, nil, run)
		}
		if err != nil {
			return err
		}
		return t.awaitSemiSync(ctx, conn)
	})
}
