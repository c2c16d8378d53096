package txn

import (
	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// WantHalf is Want for a half. A generated id is new, and needs no read.
func (l *Ledger) WantHalf(b *writer.Batch, half *Half) {
	if !half.generated {
		l.Want(b, half.ID)
	}
}

// Accepted is the answer to a half.
type Accepted struct {
	api.Transaction
	// Seq is set if the half is new. Its bodies are stored under it.
	Seq uint64
	// Earlier, if set, means that nothing was done: call Half.Compare, and Accept again.
	Earlier *Earlier
}

// Accept stores a half, or recognises a repeat, and with publish commits it.
// If refusal is set, it is the answer to any half that is new.
func (l *Ledger) Accept(b *writer.Batch, half *Half, publish bool, refusal error) (accepted Accepted, err error) {
	var tx *Tx
	if !half.generated {
		if tx, err = l.lookUp(b, half.ID); err != nil {
			return accepted, err
		}
	}
	switch {
	case tx == nil && refusal != nil:
		return accepted, refusal
	case tx == nil:
		if tx, err = l.create(b, half, publish); err != nil {
			return accepted, err
		}
		accepted.Seq = tx.seq
	default:
		if accepted.Earlier, err = tx.checkRepeat(half); accepted.Earlier != nil || err != nil {
			return accepted, err
		}
	}
	if publish {
		err = l.decide(b, tx, half.publishVerdict())
	}
	accepted.Transaction = l.answer(tx)
	return accepted, err
}

func (l *Ledger) create(b *writer.Batch, half *Half, publish bool) (*Tx, error) {
	p := l.producers[half.Producer]
	if p == nil {
		return nil, api.FieldProblemf(api.CodeUnknownProducer, "producer",
			"%q is not registered: PUT /producers/%s first", half.Producer, half.Producer)
	}
	if undecided := p.counts[pending] + p.counts[parked]; undecided >= l.config.MaxUndecided && !publish {
		return nil, api.Problemf(api.CodeTooManyPending,
			"producer %q has %d undecided halves: decide some, or mend its check URL", p.name, undecided)
	}
	topics := make([]string, 0, 4)
	for i := range half.parts {
		topics = append(topics, half.parts[i].topic)
	}
	if err := l.Queue.CheckRoom(topics...); err != nil {
		return nil, err
	}
	if publish { // its commit must not fail once it has been created
		if err := l.order.fetch(b, half.parts, uint64(l.nextSeq)); err != nil {
			return nil, err
		}
	}
	tx := &Tx{
		ending: unended, id: half.ID, manifest: half.manifest, digest: half.digest,
		seq: uint64(l.nextSeq), createdAt: b.Stamp(), checkAfter: half.checkAfter,
	}
	if tx.checkAfter == 0 {
		tx.checkAfter = p.effective.CheckAfter
	}
	l.nextSeq++
	l.Halves++
	l.addStored(b, sizeOf(half.parts))
	l.track(p, tx, half.parts)
	l.indexes.add(b, tx, half.parts)
	b.PutLatest(record.NextTxKey, &l.nextSeq)
	l.names.Add(b, l.namesOf(tx, half.parts))
	for i, body := range half.Bodies {
		b.Put(BodyKey(tx.ref(i)), body)
	}
	if !publish {
		l.indexes.open.Add(b, tx.seq)
		l.order.takeSlots(tx, half.parts)
		p.scheduleFirst(b, tx, b.Now()+int64(tx.checkAfter))
		tx.save(b)
	}
	return tx, nil
}
