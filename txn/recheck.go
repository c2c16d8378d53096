package txn

import (
	"maps"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/writer"
)

// Recheck makes a transaction's check due now.
func (l *Ledger) Recheck(b *writer.Batch, id, owner string) (api.Transaction, error) {
	tx, err := l.find(b, id, owner)
	if err != nil {
		return api.Transaction{}, err
	}
	if !tx.state.open() {
		return api.Transaction{}, tx.alreadyDecided("so there is nothing to ask")
	}
	l.producers[tx.producer].recheck(b, tx)
	return l.answer(tx), nil
}

func (p *producer) recheck(b *writer.Batch, tx *Tx) {
	// A fenced producer ends every transaction with a recheck, so those are not stored.
	// If a crash loses one, the check still comes at its usual time.
	routine := p.fenced && tx.state == pending
	if tx.state == parked {
		tx.spent = 0
		p.setState(b, tx, pending)
	}
	if _, calling := p.calls[tx]; calling {
		tx.At, tx.askAgain = b.Now(), true // one call at a time
	} else {
		p.schedule(b, tx, min(tx.At, b.Now()))
	}
	if !routine {
		tx.note(b, event{kind: eventRecheck})
		tx.save(b)
	}
}

// BulkRecheck is a recheck of all of a producer's undecided halves, in progress.
type BulkRecheck struct {
	Producer string
	Result   api.Rechecked

	producer *producer
	left     []*Tx
}

// RecheckAll does steps until the batch is full, and must be called again until it is done.
func (l *Ledger) RecheckAll(b *writer.Batch, bulk *BulkRecheck) (done bool, err error) {
	if bulk.producer == nil {
		p, err := l.findProducer(bulk.Producer)
		if err != nil {
			return true, err
		}
		bulk.producer, bulk.Result.Warning = p, p.warning()
		bulk.left = slices.AppendSeq(slices.Concat(p.waiting[parked].All(), p.waiting[pending].All(), p.early.All()), maps.Keys(p.calls))
	}
	for ; len(bulk.left) > 0 && !b.Full(); bulk.left = bulk.left[1:] {
		if tx := bulk.left[0]; tx.state.open() {
			bulk.producer.recheck(b, tx)
			bulk.Result.Rechecked++
		}
	}
	return len(bulk.left) == 0, nil
}
