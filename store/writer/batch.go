package writer

import (
	"slices"
	"strings"

	"github.com/halfway/halfway/store"
)

// maxBatchBytes bounds a batch's memory and its time to sync. The step that
// crosses it may add one request's worth.
const maxBatchBytes = 16 << 20

// Encoder is a record that changes often, and is encoded once for each batch.
type Encoder interface{ Encode() []byte }

// Batch collects the writes that will be synced together. It is a store.Reader
// that sees them, and those of the batch that is still syncing. Values that it
// takes or returns must not be changed afterwards.
type Batch struct {
	store  store.Reader
	clock  *clock
	timers *schedule

	number      uint64
	previous    *Batch // syncing, or nil
	writes      writeTable
	encoders    []Encoder // beside each write; nil for most
	fetched     writeTable
	wanted      []string
	bytes       int
	room        int
	timerWrites int // how many of the writes were made by timers
	keepUpTo    int // see KeepUp

	callbacks    []func()
	finished     []*Command
	lingersUntil int64
}

// Number tells one batch from the next.
func (b *Batch) Number() uint64 { return b.number }

// Full reports that no further step may start in this batch. A step may add up
// to 2,500 writes.
func (b *Batch) Full() bool { return len(b.writes.list) >= b.room || b.bytes >= maxBatchBytes }

// Put sets a key.
func (b *Batch) Put(key string, value []byte) {
	position := b.place(key, nil)
	b.bytes += len(value) - len(b.writes.list[position].Value)
	b.writes.list[position].Value = value
}

func (b *Batch) place(key string, record Encoder) (position int) {
	if position = b.writes.place(key); position == len(b.encoders) {
		b.encoders = append(b.encoders, record)
	} else {
		b.encoders[position] = record
	}
	return position
}

// PutLatest sets a key to what the record holds when the batch is sealed. Such
// a key is not read back through a Batch.
func (b *Batch) PutLatest(key string, record Encoder) { b.place(key, record) }

// Delete removes a key.
func (b *Batch) Delete(key string) { b.Put(key, nil) }

// AfterDurable runs callback once the batch is synced, off the writer's
// goroutine and before its commands return. It must not block.
func (b *Batch) AfterDurable(callback func()) { b.callbacks = append(b.callbacks, callback) }

func (b *Batch) lookUp(key string) (value []byte, known bool) {
	hash := hashOf(key)
	for layer := b; layer != nil; layer = layer.previous {
		if value, known = layer.writes.get(key, hash); known {
			return value, true
		}
		if value, known = layer.fetched.get(key, hash); known {
			return value, true
		}
	}
	return nil, false
}

// Want returns the key's value if it is at hand, and otherwise has it fetched
// with the others. It only saves round trips: Get is right without it.
func (b *Batch) Want(key string) []byte {
	value, known := b.lookUp(key)
	if !known {
		b.wanted = append(b.wanted, key)
	}
	return value
}

// Fetch reads the wanted keys in one call, and reports whether that brought any value.
// One damaged record fails the whole call, so Fetch ignores a failure. Each command's
// Get then reads its own keys, and only the one with that record fails.
func (b *Batch) Fetch() (found bool) {
	if len(b.wanted) == 0 {
		return false
	}
	if values, err := b.store.Get(b.wanted...); err == nil {
		for i, value := range values {
			position := b.fetched.place(b.wanted[i])
			b.fetched.list[position].Value = value
			found = found || value != nil
		}
	}
	b.wanted = b.wanted[:0]
	return found
}

// Forget drops what was fetched, for a step that reads much and rereads none of it.
func (b *Batch) Forget() { b.fetched.reset() }

// Get implements store.Reader.
func (b *Batch) Get(keys ...string) (values [][]byte, err error) {
	if len(keys) > 1 {
		for _, key := range keys {
			b.Want(key)
		}
		b.Fetch()
	}
	values = make([][]byte, len(keys))
	for i, key := range keys {
		if values[i], err = b.GetOne(key); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// GetOne is Get for one key.
func (b *Batch) GetOne(key string) ([]byte, error) {
	if value, known := b.lookUp(key); known {
		return value, nil
	}
	stored, err := b.store.Get(key)
	if err != nil {
		return nil, err
	}
	return stored[0], nil
}

// Scan implements store.Reader.
func (b *Batch) Scan(from, to string, limit int) ([]store.Pair, error) {
	newer := map[string][]byte{}
	for _, layer := range []*Batch{b.previous, b} {
		if layer == nil {
			continue
		}
		for _, write := range layer.writes.list {
			if from <= write.Key && write.Key < to {
				newer[write.Key] = write.Value
			}
		}
	}
	// Each newer write can hide one stored pair.
	pairs, err := b.store.Scan(from, to, limit+len(newer))
	if err != nil || len(newer) == 0 {
		return pairs, err
	}
	pairs = slices.DeleteFunc(pairs, func(pair store.Pair) bool {
		_, hidden := newer[pair.Key]
		return hidden
	})
	for key, value := range newer {
		if value != nil {
			pairs = append(pairs, store.Pair{Key: key, Value: value})
		}
	}
	slices.SortFunc(pairs, func(a, b store.Pair) int { return strings.Compare(a.Key, b.Key) })
	return pairs[:min(limit, len(pairs))], nil
}

func (b *Batch) commandWrites() int { return len(b.writes.list) - b.timerWrites }

// sealAt is when the batch should go to the store, if nothing more joins it.
func (b *Batch) sealAt() int64 {
	switch {
	case len(b.writes.list) == 0 && len(b.callbacks) == 0 && len(b.finished) == 0:
		return Never
	case len(b.writes.list) >= lingerWrites || len(b.callbacks) > 0 || len(b.finished) == 0 ||
		slices.ContainsFunc(b.finished, func(command *Command) bool { return !command.Unhurried }):
		return 0
	case b.lingersUntil == 0:
		b.lingersUntil = b.Now() + int64(lingerFor)
	}
	return b.lingersUntil
}

func (b *Batch) seal() {
	for position, record := range b.encoders {
		if record != nil {
			b.writes.list[position].Value = record.Encode()
		}
	}
}

// reset keeps the allocations for the next use. The callbacks and commands
// belong to the goroutine that runs them.
func (b *Batch) reset() {
	b.writes.reset()
	clear(b.encoders)
	b.encoders = b.encoders[:0]
	b.Forget()
	b.bytes, b.timerWrites, b.callbacks, b.finished, b.lingersUntil = 0, 0, nil, nil, 0
}
