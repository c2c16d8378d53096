package txn

import (
	"cmp"
	"errors"
	"math"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/writer"
)

// TopicDeletion is the deletion of a topic, in progress.
type TopicDeletion struct {
	Topic string

	deleted bool
	sets    []*waitingSet // those still to search
	next    uint64        // the newest transaction still to look at in the first of them
}

// DeleteTopic deletes a topic, and then withdraws the messages that waited to join
// it. It must be called again until it is done. Any that a crash leaves behind are
// dropped when their turn comes.
func (l *Ledger) DeleteTopic(b *writer.Batch, d *TopicDeletion) (done bool, err error) {
	if !d.deleted {
		if d.deleted, err = l.Queue.DeleteTopic(b, d.Topic); !d.deleted || err != nil {
			return d.deleted, err
		}
		d.sets = []*waitingSet{&l.waiting.delayed, &l.waiting.held}
	}
	for ; len(d.sets) > 0; d.sets, d.next = d.sets[1:], 0 {
		if d.sets[0].size == 0 {
			continue
		}
		indexes := []bitmap.Descending{bitmap.NewCursor(b, d.sets[0].index, true), bitmap.NewCursor(b, topicIndex(d.Topic), false)}
		seqs, err := bitmap.Intersect(indexes, nil, cmp.Or(d.next, math.MaxInt64), step)
		if err != nil {
			return true, err
		}
		for _, seq := range seqs {
			b.Want(txKey(seq))
		}
		b.Fetch()
		for _, seq := range seqs {
			if d.next = seq; b.Full() {
				return false, nil
			}
			// Damage is reported at the message's turn, and must not fail the deletion.
			if err := l.withdrawFrom(b, seq, d.Topic); err != nil && !errors.Is(err, store.ErrCorrupt) {
				return true, err
			}
		}
		if len(seqs) == step {
			return false, nil
		}
	}
	return true, nil
}

func (l *Ledger) withdrawFrom(b *writer.Batch, seq uint64, deleted string) error {
	tx, err := readTx(b, seq)
	if err != nil {
		return err
	}
	withdrawn, err := l.withdrawAll(b, tx, func(i int, p part) bool {
		at := tx.places[i].Place // a migrated delayed message has none
		return l.Queue.Deleted(at) || at.Topic == 0 && p.topic == deleted
	})
	if withdrawn {
		l.saveAfterDiscard(b, tx)
	}
	return err
}
