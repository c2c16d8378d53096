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
	// Numbering goes on from a new page of the indexes. Nothing is stored there
	// yet, so a new half can set its bits without reading the page first.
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

// find sees only the transactions of owner, unless that is empty.
func (l *Ledger) find(b *writer.Batch, id, owner string) (*Tx, error) {
	tx, err := l.lookUp(b, id)
	if err == nil && (tx == nil || owner != "" && tx.producer != owner) {
		return nil, api.Problemf(api.CodeTxNotFound,
			"no transaction has the id %q: check the id; decided transactions are kept for %s", id, api.FormatDuration(l.config.Retention))
	}
	return tx, err
}

// answer is the reply to a write.
func (l *Ledger) answer(tx *Tx) api.Transaction {
	answer := tx.summary()
	if tx.state.open() {
		answer.Warning = l.producers[tx.producer].warning()
	}
	return answer
}
