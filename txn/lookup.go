package txn

import (
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/lookup"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// StoredNames is the lookup.Source of transactions. A start and a rebuild read many
// records, so it decodes no more than it needs, and copies nothing.
func StoredNames(from store.Reader, first, end uint64, limit int, visit func(lookup.Names)) error {
	if first >= end {
		return nil
	}
	pairs, err := from.Scan(txKey(end-1), record.After(txKey(first)), limit)
	var keys []string
	for _, pair := range pairs {
		fields := record.ReadShared(pair.Value)
		id, _, manifest := fields.Text(), fields.Bytes(), fields.Bytes()
		if len(manifest) == 0 {
			return record.Damaged("a transaction (key %q) is unreadable", pair.Key)
		}
		keys = keys[:0]
		for parts := record.ReadShared(manifest); parts.More(); {
			keys = appendKey(keys, readPart(&parts).key)
		}
		visit(lookup.Names{Number: ^record.LastNumber(pair.Key), ID: id, Keys: keys})
	}
	return err
}

func appendKey(keys []string, key string) []string {
	if key == "" || slices.Contains(keys, key) {
		return keys
	}
	return append(keys, key)
}

func (l *Ledger) namesOf(tx *Tx, parts []part) lookup.Names {
	l.keys = l.keys[:0]
	for i := range parts {
		l.keys = appendKey(l.keys, parts[i].key)
	}
	return lookup.Names{Number: tx.seq, ID: tx.id, Keys: l.keys}
}

// Want asks the batch for what a command on this id will read.
func (l *Ledger) Want(b *writer.Batch, id string) {
	if l.undecided[id] == nil {
		for _, seq := range l.names.Want(b, id) {
			b.Want(txKey(seq))
		}
	}
}

// lookUp returns nil for an id that is not stored.
func (l *Ledger) lookUp(b *writer.Batch, id string) (*Tx, error) {
	if tx := l.undecided[id]; tx != nil {
		return tx, nil
	}
	candidates, err := l.names.Find(b, id)
	if len(candidates) == 0 || err != nil {
		return nil, err
	}
	txs, err := readKept(b, candidates)
	at := slices.IndexFunc(txs, func(tx *Tx) bool { return tx.id == id })
	switch {
	case at < 0:
		return nil, err
	case txs[at].state.open():
		return nil, record.Damaged("transaction %q is missing from the index of undecided ones", id)
	}
	return txs[at], nil
}

// readKept reads those of the transactions that retention has not removed.
func readKept(from store.Reader, seqs []uint64) (txs []*Tx, err error) {
	keys := txKeys(seqs)
	values, err := from.Get(keys...)
	for i, value := range values {
		if value == nil {
			continue
		}
		tx, err := decodeTx(keys[i], value)
		if err != nil {
			return nil, err
		}
		txs = append(txs, tx)
	}
	return txs, err
}
