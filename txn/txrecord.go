package txn

import (
	"math"
	"slices"
	"time"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

func txKey(seq uint64) string { return record.Key(record.Tx, ^seq) }

func txKeys(seqs []uint64) []string {
	keys := make([]string, len(seqs))
	for i, seq := range seqs {
		keys[i] = txKey(seq)
	}
	return keys
}

// BodyKey is where a message is stored.
func BodyKey(message queue.Ref) string {
	return record.Key(record.Body, message.Tx, uint64(message.Index))
}

func (p *part) appendTo(value record.Value) record.Value {
	if p.extras != (extras{}) {
		value = value.Text("").Uint(p.line.high).Uint(p.line.low).Int(p.deliverAt).Count(p.trace.start).Count(p.trace.size)
	}
	return value.Text(p.topic).Text(p.key).Text(p.tag).Uint(p.ordering).Int(int64(p.delay)).Count(p.size)
}

func readPart(fields *record.Fields) (p part) {
	if p.topic = fields.Text(); p.topic == "" {
		p.extras = extras{lineID{fields.Uint(), fields.Uint()}, fields.Int(), span{fields.Count(math.MaxInt32), fields.Count(math.MaxInt32)}}
		p.topic = fields.Text()
	}
	p.key, p.tag, p.ordering, p.delay, p.size = fields.Text(), fields.Text(), fields.Uint(), time.Duration(fields.Int()), fields.Count(math.MaxInt32)
	return p
}

func encodeManifest(parts []part) string {
	manifest := record.NewValue(96)
	for i := range parts {
		manifest = parts[i].appendTo(manifest)
	}
	return string(manifest)
}

// countParts returns zero for a manifest that does not parse.
func countParts(manifest string) (count int) {
	fields := record.ReadString(manifest)
	for ; fields.More(); count++ {
		readPart(&fields)
	}
	if fields.Close("", "") != nil {
		return 0
	}
	return count
}

func (tx *Tx) save(b *writer.Batch) {
	value := record.NewValue(80 + len(tx.id) + len(tx.producer) + len(tx.manifest) + len(tx.reason)).
		Text(tx.id).Text(tx.producer).Text(tx.manifest).Text(string(tx.digest[:])).
		Int(tx.createdAt).Int(int64(tx.checkAfter)).Uint(uint64(tx.state)).
		Uint(uint64(tx.checks)).Uint(uint64(tx.events)).Uint(uint64(tx.lastEvent))
	if tx.state.open() {
		value = value.Int(tx.At - tx.createdAt).Uint(uint64(tx.spent))
	} else {
		value = value.Int(tx.decidedAt - tx.createdAt).Uint(uint64(tx.decidedBy)).Text(tx.reason).Bool(tx.conflict).Bool(tx.repaired)
		for _, p := range tx.places {
			value = value.Uint(p.Topic).Int(p.Offset).Bool(p.removed)
		}
	}
	if tx.cancelledAt != 0 || slices.ContainsFunc(tx.places, func(p place) bool { return p.held() || p.delayed() }) {
		value = value.Int(tx.cancelledAt)
		for _, p := range tx.places {
			value = value.Int(p.due).Int(p.stamp).Uint(p.heldAt)
		}
	}
	b.Put(txKey(tx.seq), value)
}

func decodeTx(key string, value []byte) (*Tx, error) {
	tx, fields := &Tx{ending: unended, seq: ^record.LastNumber(key)}, record.ReadString(string(value)) // one copy serves all of its strings
	tx.id, tx.producer, tx.manifest = fields.Text(), fields.Text(), fields.Text()
	copy(tx.digest[:], fields.Bytes())
	count := countParts(tx.manifest)
	tx.createdAt, tx.checkAfter, tx.state = fields.Int(), time.Duration(fields.Int()), state(fields.Count(int(rolledBack)))
	tx.checks, tx.events, tx.lastEvent = uint32(fields.Uint()), uint32(fields.Uint()), eventKind(fields.Count(len(eventNames)-1))
	if tx.state.open() {
		tx.At, tx.spent = tx.createdAt+fields.Int(), uint32(fields.Uint())
	} else {
		tx.ending = &ending{decidedAt: tx.createdAt + fields.Int(), decidedBy: actor(fields.Count(int(byOperator)))}
		tx.reason, tx.conflict, tx.repaired = fields.Text(), fields.Bool(), fields.Bool()
	}
	if tx.state == committed {
		tx.places = make([]place, count)
	}
	for i := range tx.places {
		tx.places[i] = place{Place: queue.Place{Topic: fields.Uint(), Offset: fields.Int()}, removed: fields.Bool()}
	}
	if fields.More() {
		if tx.ending == unended {
			tx.ending = &ending{}
		}
		tx.cancelledAt = fields.Int()
		for i := range tx.places {
			tx.places[i].scheduleEntry, tx.places[i].heldAt = scheduleEntry{fields.Int(), fields.Int()}, fields.Uint()
		}
	}
	if err := fields.Close("a transaction", key); err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, record.Damaged("a transaction (key %q) does not match its messages", key)
	}
	return tx, nil
}

func readTx(from store.Reader, seq uint64) (*Tx, error) {
	key := txKey(seq)
	value, err := record.Get(from, key)
	if err != nil {
		return nil, err
	}
	return decodeTx(key, value)
}

// readTxs reads transactions that must exist.
func readTxs(from store.Reader, seqs ...uint64) ([]*Tx, error) {
	keys := txKeys(seqs)
	values, err := from.Get(keys...)
	txs := make([]*Tx, len(seqs))
	for i := 0; i < len(keys) && err == nil; i++ {
		txs[i], err = decodeTx(keys[i], values[i])
	}
	return txs, err
}

// readHolder reads the committed transaction that holds a message.
func readHolder(from store.Reader, message queue.Ref) (*Tx, error) {
	value, err := record.Get(from, txKey(message.Tx))
	if err != nil {
		return nil, err
	}
	return decodeHolder(message, value)
}

func decodeHolder(message queue.Ref, value []byte) (*Tx, error) {
	tx, err := decodeTx(txKey(message.Tx), value)
	if err == nil && message.Index >= len(tx.places) {
		return nil, record.Damaged("transaction %q has no committed message %d", tx.id, message.Index)
	}
	return tx, err
}
