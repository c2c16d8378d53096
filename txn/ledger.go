// Package txn keeps half messages, their decisions and the schedule of checks.
// It is a state machine that runs on the writer's goroutine. Undecided
// transactions are in memory, without their bodies; decided ones are read from
// the store when someone asks.
package txn

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/lookup"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

const (
	// MaxUndecided is how many undecided halves a producer may have.
	MaxUndecided = 1_000_000
	// step bounds the records that background work reads at once.
	step            = 512
	retryAfterFault = 30 * time.Second
)

// Config is what a Ledger needs from its surroundings.
type Config struct {
	Epoch        string
	Defaults     CheckSettings
	Retention    time.Duration
	MaxUndecided int
	// Ask starts a check call, without blocking. Its outcome must come back through Checked.
	Ask func(Check)
	// PushSink is for the queue.
	PushSink func(queue.Address) queue.Sink
	Log      *slog.Logger
}

// Counters are totals since the start.
type Counters struct{ Halves, Commits, Rollbacks, Checks int64 }

// Ledger is every transaction and producer.
type Ledger struct {
	Counters
	Queue  *queue.Queue
	config Config

	undecided map[string]*Tx
	producers map[string]*producer
	nextSeq   sequence
	indexes   indexes
	names     *lookup.Index // of ids and keys
	keys      []string      // scratch space for namesOf
	order     order
	waiting   waiting
	delays    dueIndex
	expiries  dueIndex

	storedBytes sequence
}

type sequence uint64

func (s *sequence) Encode() []byte { return record.Number(uint64(*s)) }

// Load reads the producers, the undecided transactions and the queue, and starts their timers.
func Load(b *writer.Batch, config Config) (*Ledger, error) {
	l := &Ledger{config: config, undecided: map[string]*Tx{}, producers: map[string]*producer{}}
	next, err := record.GetNumber(b, record.NextTxKey)
	if err != nil {
		return nil, err
	}
	newest, err := b.Scan(record.Tx, store.PrefixEnd(record.Tx), 1)
	if err != nil && !errors.Is(err, store.ErrCorrupt) {
		return nil, err
	}
	if len(newest) > 0 && ^record.LastNumber(newest[0].Key) >= next {
		return nil, record.Damaged("the count of transactions is behind the newest one") // going on would overwrite them
	}
	// Starting on a new page, no half has to read an index before writing to it.
	l.nextSeq = sequence(bitmap.Top(next) + 1)
	if l.names, err = lookup.Load(b, StoredNames, uint64(l.nextSeq), config.Log); err != nil {
		return nil, err
	}
	if l.Queue, err = queue.Load(b, queue.Config{Epoch: config.Epoch, Retention: config.Retention, Owner: l, PushSink: config.PushSink, Log: config.Log}); err != nil {
		return nil, err
	}
	if err := l.loadProducers(b); err != nil {
		return nil, err
	}
	if err := l.loadStoredBytes(b); err != nil {
		return nil, err
	}
	undecided, err := l.indexes.load(b)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(l.waiting.load(b), l.loadOrder(b)); err != nil {
		return nil, err
	}
	for seqs := range slices.Chunk(undecided, step) {
		if err := l.loadUndecided(b, seqs); err != nil {
			return nil, err
		}
		b.Forget()
	}
	l.startDueIndexes(b)
	return l, nil
}

func (l *Ledger) loadUndecided(b *writer.Batch, seqs []uint64) error {
	for _, seq := range seqs {
		b.Want(txKey(seq))
	}
	b.Fetch()
	for _, seq := range seqs {
		tx, err := readTx(b, seq)
		if errors.Is(err, store.ErrCorrupt) { // whoever asks for it is told, and the rest go on
			l.config.Log.Error("an undecided transaction is damaged, and will not be checked", "error", err)
			continue
		} else if err != nil {
			return err
		}
		p := l.producers[tx.producer]
		if p == nil || !tx.state.open() {
			return record.Damaged("transaction %q does not match its producer or its index", tx.id)
		}
		parts := tx.parts()
		l.track(p, tx, parts)
		l.order.takeSlots(tx, parts)
		if tx.state == pending && !l.indexes.overdue.Has(tx.seq) {
			p.scheduleFirst(b, tx, tx.At)
		} else {
			p.schedule(b, tx, tx.At)
		}
	}
	return nil
}

func (l *Ledger) track(p *producer, tx *Tx, parts []part) {
	tx.producer = p.name // one copy of the name
	l.undecided[tx.id] = tx
	p.counts[tx.state]++
	p.bytes += sizeOf(parts)
	for i := range parts {
		l.Queue.Reserve(parts[i].topic)
	}
}

// WantHalf is Want for a half. A generated id is new, and needs no read.
func (l *Ledger) WantHalf(b *writer.Batch, half *Half) {
	if !half.generated {
		l.Want(b, half.ID)
	}
}

// find sees only the transactions of owner, unless that is empty.
func (l *Ledger) find(b *writer.Batch, id, owner string) (*Tx, error) {
	tx, err := l.lookUp(b, id)
	if err == nil && (tx == nil || owner != "" && tx.producer != owner) {
		return nil, api.Problemf(api.CodeTxNotFound,
			"no transaction has the id %q: check the id; decided transactions are kept for %s", id, api.FormatDuration(l.config.Retention))
	}
	return tx, err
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

// answer is the reply to a write.
func (l *Ledger) answer(tx *Tx) api.Transaction {
	answer := tx.summary()
	if tx.state.open() {
		answer.Warning = l.producers[tx.producer].warning()
	}
	return answer
}

// Totals describes what needs attention.
func (l *Ledger) Totals(b *writer.Batch) (api.Stats, error) {
	stats := api.Stats{
		Halves: l.Halves, Commits: l.Commits, Rollbacks: l.Rollbacks, Checks: l.Checks,
		Deliveries: l.Queue.Deliveries, Acks: l.Queue.Acks, FilteredOut: l.Queue.FilteredOut, Unjudged: l.Queue.Unjudged,
		Pending: l.indexes.open.Len() - l.indexes.parked.Len(), Parked: l.indexes.parked.Len(), Conflicts: l.indexes.conflicts.Len(),
		Held: l.waiting.held.size, Delayed: l.waiting.delayed.size,
	}
	var badOpen, badHolding error
	stats.OldestUndecidedAt, badOpen = oldestOf(b, l.indexes.open)
	stats.OldestHoldingAt, badHolding = oldestOf(b, l.order.chains.holding)
	return stats, cmp.Or(badOpen, badHolding)
}

// oldestOf is when the first transaction of a set was accepted. It is zero for none, or a damaged one.
func oldestOf(b *writer.Batch, set *bitmap.Set) (time.Time, error) {
	seq, found := set.Least(0)
	if !found {
		return time.Time{}, nil
	}
	oldest, err := readTx(b, seq)
	if errors.Is(err, store.ErrCorrupt) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	return writer.Time(oldest.createdAt), nil
}
