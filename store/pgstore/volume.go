package pgstore

import (
	"errors"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/halfway/halfway/store/engine"
	"github.com/halfway/halfway/store/record"
)

var errDeposed = unavailable(errors.New("the namespace has another owner, or the database has gone back in time"))

// A batch takes effect only if the namespace's row is exactly as its owner left
// it. So a former owner, a late write, and a write to a database that has lost
// earlier ones, all change nothing.
const appendSQL = `
WITH fence AS (
	UPDATE halfway_namespaces SET seq = seq + 1, last_batch = $4 WHERE name = $1 AND term = $2 AND seq = $3 RETURNING seq
), logged AS (
	INSERT INTO halfway_log SELECT $1, $4, $5, $6 FROM fence
), stored AS (
	INSERT INTO halfway_blocks SELECT $1, $5, $7::bytea FROM fence WHERE length($7::bytea) > 0
)
SELECT EXISTS (SELECT FROM fence)`

// ownedSQL holds while the owner is the same, and the database has all that it has written.
const ownedSQL = `SELECT EXISTS (SELECT FROM halfway_namespaces WHERE name = $1 AND term = $2 AND seq >= $3)`

const (
	logSQL  = `SELECT number, address, changes FROM halfway_log WHERE namespace = $1 ORDER BY number`
	readSQL = `SELECT (SELECT substring(data FROM start + 1 FOR size) FROM halfway_blocks WHERE namespace = $1 AND address = wanted.address)
		FROM unnest($2::bigint[], $3::integer[], $4::integer[]) WITH ORDINALITY AS wanted (address, start, size, place) ORDER BY place`
	releaseLogSQL     = `DELETE FROM halfway_log WHERE namespace = $1 AND number < $4 AND (` + ownedSQL + `)`
	releaseSegmentSQL = `DELETE FROM halfway_blocks WHERE namespace = $1 AND address >= $4 AND address < $5 AND (` + ownedSQL + `)`
)

// session runs statements as one transaction, or as a part of one.
type session interface {
	send(*pgx.Batch) error
	// commit is send for statements that must survive a failover.
	commit(*pgx.Batch) error
}

// volume is an engine.Volume: one namespace's log and blocks, for one term of its owner.
type volume struct {
	session
	namespace string
	term      int64
	seq       atomic.Int64
}

func newVolume(s session, at Position) *volume {
	v := &volume{session: s, namespace: at.Namespace, term: at.Term}
	v.seq.Store(at.Seq)
	return v
}

func packAddress(address engine.Address) int64 {
	return int64(address.Segment)<<32 | int64(address.Block)
}

func newStatements() *pgx.Batch {
	statements := new(pgx.Batch)
	statements.Queue(byIndex)
	return statements
}

// queueFenced gives a statement the owner's position as its first three arguments.
func (v *volume) queueFenced(statements *pgx.Batch, sql string, args ...any) *pgx.QueuedQuery {
	return statements.Queue(sql, append([]any{v.namespace, v.term, v.seq.Load()}, args...)...)
}

func requireOwned(row pgx.Row) error {
	var owned bool
	if err := row.Scan(&owned); err != nil || owned {
		return err
	}
	return errDeposed
}

// sendAsOwner fails if the namespace has been taken over, whatever the statements
// read: the new owner may have removed blocks, and that is not damage.
func (v *volume) sendAsOwner(statements *pgx.Batch) error {
	v.queueFenced(statements, ownedSQL).QueryRow(requireOwned)
	return v.send(statements)
}

// Append implements engine.Volume, in one round trip.
func (v *volume) Append(batch engine.Batch) error {
	statements := newStatements()
	v.queueFenced(statements, appendSQL, int64(batch.Number), packAddress(batch.Address), batch.Changes, batch.Data).QueryRow(requireOwned)
	err := v.commit(statements)
	if err == nil {
		v.seq.Add(1)
	}
	return err
}

// Log implements engine.Volume. The engine notices a gap in the log, but only the
// namespace's row can show that its end is missing.
func (v *volume) Log() (log []engine.Batch, err error) {
	var acknowledged uint64
	statements := newStatements()
	statements.Queue(logSQL, v.namespace).Query(func(rows pgx.Rows) (err error) {
		log, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (batch engine.Batch, err error) {
			var address int64
			err = row.Scan(&batch.Number, &address, &batch.Changes)
			batch.Address = engine.Address{Segment: uint32(address >> 32), Block: uint32(address)}
			return batch, err
		})
		return err
	})
	statements.Queue(`SELECT last_batch FROM halfway_namespaces WHERE name = $1`, v.namespace).
		QueryRow(func(row pgx.Row) error { return row.Scan(&acknowledged) })
	if err = v.sendAsOwner(statements); err == nil && acknowledged > 0 && (len(log) == 0 || log[len(log)-1].Number < acknowledged) {
		err = record.Damaged("batch %d of namespace %q is missing from halfway_log: restore a backup", acknowledged, v.namespace)
	}
	return log, err
}

// Read implements engine.Volume, in one round trip. PostgreSQL fetches only the parts of a block that are asked for.
func (v *volume) Read(extents []engine.Extent) (read [][]byte, err error) {
	addresses, starts, sizes := make([]int64, len(extents)), make([]int32, len(extents)), make([]int32, len(extents))
	for i, extent := range extents {
		addresses[i], starts[i], sizes[i] = packAddress(extent.Address), int32(extent.Offset), int32(extent.Length)
	}
	statements := newStatements()
	statements.Queue(readSQL, v.namespace, addresses, starts, sizes).Query(func(rows pgx.Rows) (err error) {
		read, err = pgx.CollectRows(rows, pgx.RowTo[[]byte])
		return err
	})
	if err := v.sendAsOwner(statements); err != nil {
		return nil, err
	}
	for i, extent := range extents {
		if len(read[i]) != int(extent.Length) {
			return nil, record.Damaged("block %d of segment %d is missing from halfway_blocks, or is cut short", extent.Block, extent.Segment)
		}
	}
	return read, nil
}

// Release implements engine.Volume.
func (v *volume) Release(logBefore uint64, segments []uint32) error {
	statements := newStatements()
	v.queueFenced(statements, releaseLogSQL, int64(logBefore))
	err := v.send(statements)
	// One at a time, so that no statement is long however much has been deleted.
	for i := 0; i < len(segments) && err == nil; i++ {
		statements = newStatements()
		v.queueFenced(statements, releaseSegmentSQL, packAddress(engine.Address{Segment: segments[i]}), packAddress(engine.Address{Segment: segments[i] + 1}))
		err = v.send(statements)
	}
	return err
}
