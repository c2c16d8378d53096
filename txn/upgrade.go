package txn

import (
	"cmp"
	"errors"
	"log/slog"
	"math"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/lookup"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// Upgrade is the part of store/migrate that has to understand transactions, and no
// serving gateway calls it. Format 1 had no index of this kind, and stored neither a
// message's line nor its place in the schedule. The step must be called until it is done.
func Upgrade(b *writer.Batch, log *slog.Logger) (step func(*writer.Batch) (done bool, err error), err error) {
	next, err := record.GetNumber(b, record.NextTxKey)
	if err != nil {
		return nil, err
	}
	u := &upgrade{unread: record.Tx, Ledger: Ledger{delays: dueIndex{prefix: record.Scheduled, reached: (*writer.Batch).Now}}}
	u.oldDelays = dueIndex{
		prefix: record.Delayed, head: record.Delayed, log: log, want: wantDelayed, do: u.reschedule,
		reached: func(*writer.Batch) int64 { return math.MaxInt64 - 1 },
	}
	index, err := lookup.Rebuild(b, StoredNames, next)
	stages := []func(*writer.Batch) (bool, error){index, u.addLines, u.moveDelays}
	return func(b *writer.Batch) (bool, error) {
		defer b.StopTimers() // nothing falls due during a migration
		done, err := stages[0](b)
		if done {
			stages = stages[1:]
		}
		return len(stages) == 0, err
	}, cmp.Or(err, u.waiting.load(b))
}

// upgrade has only those parts of a ledger that the schedule needs.
type upgrade struct {
	Ledger
	oldDelays dueIndex
	unread    string // the key of the next transaction
}

// addLines gives a line to each message that may yet join a log.
func (u *upgrade) addLines(b *writer.Batch) (done bool, err error) {
	pairs, err := b.Scan(u.unread, store.PrefixEnd(record.Tx), step)
	for i := 0; i < len(pairs) && err == nil; i++ {
		var tx *Tx
		if tx, err = decodeTx(pairs[i].Key, pairs[i].Value); err == nil {
			err = tx.findLines(b)
		}
		u.unread = record.After(pairs[i].Key)
	}
	return len(pairs) < step, err
}

// findLines reads the ordering keys from the bodies.
func (tx *Tx) findLines(b *writer.Batch) error {
	parts, found := tx.parts(), false
	for i := range parts {
		if parts[i].ordering == 0 || tx.state == committed && tx.places[i].Offset != 0 {
			continue
		}
		body, err := record.Get(b, BodyKey(tx.ref(i)))
		if err != nil && !errors.Is(err, store.ErrCorrupt) { // whoever reads a damaged body is told
			return err
		}
		parts[i].line, found = lineOf(parts[i].topic, ReadEnvelope(body).OrderingKey), true
	}
	if found {
		tx.manifest = encodeManifest(parts)
		tx.save(b)
	}
	return nil
}

// moveDelays moves the old schedule's entries to the new one.
func (u *upgrade) moveDelays(b *writer.Batch) (done bool, err error) {
	left, err := b.Scan(u.oldDelays.head, store.PrefixEnd(record.Delayed), 1)
	if len(left) == 0 || err != nil {
		return true, err
	}
	return false, u.oldDelays.doDue(b)
}

func (u *upgrade) reschedule(b *writer.Batch, work store.Pair) error {
	message, err := decodeDelayed(work)
	if err != nil {
		return err
	}
	tx, err := readHolder(b, message)
	if err != nil {
		return err
	}
	due, stamp := record.LastNumber(work.Key[:len(work.Key)-8]), record.LastNumber(work.Key)
	u.delay(b, tx, message.Index, scheduleEntry{int64(due), int64(stamp)})
	tx.save(b)
	return nil
}
