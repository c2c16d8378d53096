package store

import (
	"errors"
	"fmt"
)

// FirstKey and EndKey bound every key: FirstKey <= key < EndKey.
const (
	FirstKey = "\x01"
	EndKey   = "\xff"
)

// MaxValueBytes is the longest value that a store must take.
const MaxValueBytes = 16 << 20

var (
	// ErrClosed is the answer of a store or snapshot that has been closed.
	ErrClosed = errors.New("the store is closed")
	// ErrFull means that a write was refused, with nothing written, for want of
	// disk space or inodes.
	ErrFull = errors.New("the store has no room")
)

// Space describes the disk under a store.
type Space struct {
	// UsedBytes is what the store's files occupy. Holes in them do not count.
	UsedBytes int64
	FreeBytes int64
	// FreeInodes is math.MaxInt64 where the file system sets no limit.
	FreeInodes int64
	// ReserveBytes and ReserveInodes are what the store's own work may take. Turn
	// new work away before less is free.
	ReserveBytes  int64
	ReserveInodes int64
}

// ValidKey reports whether a store takes key.
func ValidKey(key string) bool {
	return key >= FirstKey && key < EndKey && len(key) <= MaxKeyBytes
}

// CheckWrites refuses a batch that is outside the limits of Apply.
func CheckWrites(writes []Write, maxWrites int) error {
	if len(writes) > maxWrites {
		return fmt.Errorf("a batch of %d writes is over the limit of %d", len(writes), maxWrites)
	}
	for _, w := range writes {
		if !ValidKey(w.Key) {
			return fmt.Errorf("key %.64q must be 1 to %d bytes, and start with neither 0x00 nor 0xff", w.Key, MaxKeyBytes)
		}
		if w.Value != nil && (len(w.Value) == 0 || len(w.Value) > MaxValueBytes) {
			return fmt.Errorf("the value of key %q has %d bytes, not 1 to %d", w.Key, len(w.Value), MaxValueBytes)
		}
	}
	return nil
}
