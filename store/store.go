// Package store is the contract for durable, ordered key-value storage. It
// knows nothing of transactions or topics.
package store

import "errors"

// MaxKeyBytes is the longest key that a store must take.
const MaxKeyBytes = 320

// ErrCorrupt marks a record that is damaged, or missing where it must exist.
var ErrCorrupt = errors.New("stored data is damaged")

// Write sets Key to Value, or deletes Key if Value is nil. A value is never empty.
type Write struct {
	Key   string
	Value []byte
}

// Pair is a stored key and its value.
type Pair struct {
	Key   string
	Value []byte
}

// Reader sees only what is durable, never waits for a write in progress, and
// is safe for concurrent use. The values it returns belong to the caller.
type Reader interface {
	// Get returns one value for each key, nil where the key is absent.
	Get(keys ...string) ([][]byte, error)
	// Scan returns the first limit pairs with from <= key < to, in byte order.
	// Fewer than limit means that the range holds no more.
	Scan(from, to string, limit int) ([]Pair, error)
}

// Snapshot is a Reader fixed at one moment between two writes.
type Snapshot interface {
	Reader
	// ScanBytes is Scan, but ends with the pair that takes the values past
	// maxBytes. Only an empty result means that the range holds no more.
	ScanBytes(from, to string, limit, maxBytes int) ([]Pair, error)
	Close()
}

// Store is durable storage for one writer and any number of readers.
type Store interface {
	Reader
	Snapshot() (Snapshot, error)
	// Apply makes all of the writes durable, or none. Each key appears once. It
	// changes nothing that it is given, and may keep the values, so the caller must
	// not change them. After an error the outcome is unknown, and every later Apply fails.
	Apply(writes []Write) error
	// MaxWrites is the most writes that one Apply takes, whatever their size.
	// It is at least 8,000.
	MaxWrites() int
	Close() error
}

// PrefixEnd returns the first key after all those that start with prefix,
// which must hold a byte other than 0xff.
func PrefixEnd(prefix string) string {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return string(end)
}
