package txn

import (
	"errors"
	"math"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// Format 1 stored neither a message's line nor its place in the schedule, and the
// migration copies records unchanged. This file fills both in.

// findLines reads the ordering keys of such a transaction from its bodies. The
// lines are stored with its next change.
func (tx *Tx) findLines(from store.Reader, parts []part) error {
	found := false
	for i := range parts {
		if parts[i].ordering == 0 || parts[i].line != (lineID{}) {
			continue
		}
		body, err := record.Get(from, BodyKey(tx.ref(i)))
		if err != nil && !errors.Is(err, store.ErrCorrupt) { // whoever reads a damaged body is told
			return err
		}
		parts[i].line, found = lineOf(parts[i].topic, ReadEnvelope(body).OrderingKey), true
	}
	if found {
		tx.manifest = encodeManifest(parts)
	}
	return nil
}

// startAdopting moves the old schedule's entries to the new one, soonest first, in the background.
func (l *Ledger) startAdopting(b *writer.Batch) {
	l.oldDelays = dueIndex{
		prefix: record.Delayed, log: l.config.Log, reached: func(*writer.Batch) int64 { return math.MaxInt64 - 1 },
		want: wantDelayed, do: l.adoptDelayed,
	}
	l.oldDelays.start(b)
}

// adoptSome does a step of that now.
func (l *Ledger) adoptSome(b *writer.Batch) (done bool, err error) {
	left, err := b.Scan(l.oldDelays.head, store.PrefixEnd(record.Delayed), 1)
	if len(left) == 0 || err != nil {
		return true, err
	}
	return false, l.oldDelays.doDue(b)
}

func (l *Ledger) adoptDelayed(b *writer.Batch, work store.Pair) error {
	message, err := decodeDelayed(work)
	if err != nil {
		return err
	}
	tx, err := readHolder(b, message)
	if err != nil || tx.places[message.Index].removed { // it was cancelled before its turn here
		return err
	}
	if err := tx.findLines(b, tx.parts()); err != nil {
		return err
	}
	due, stamp := record.LastNumber(work.Key[:len(work.Key)-8]), record.LastNumber(work.Key)
	l.delay(b, tx, message.Index, appointment{int64(due), int64(stamp)})
	tx.save(b)
	return nil
}
