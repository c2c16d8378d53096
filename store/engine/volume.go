// Package engine turns write-once storage, a Volume, into an ordered store.Store.
// It is the same code above Badger and above PostgreSQL.
//
// A batch of writes is stored as one unit. Its long values become one block of
// data, where they stay. Its keys and short values go to a log, and into a table
// in memory. A checkpoint merges that table into a tree of pages, which are
// written as data too, and then the log before it is let go.
//
// Every pointer carries the checksum of what it points at. So a key is absent only
// if a sound page says so, and copying data never gives damage a new checksum.
package engine

// Address names a block of data. Segments are numbered from 1 and filled in
// order, and each is removed whole.
type Address struct{ Segment, Block uint32 }

// Extent is a part of a block.
type Extent struct {
	Address
	Offset, Length uint32
}

// Batch is what becomes durable at once.
type Batch struct {
	// Number counts a volume's batches from 1, with no gap.
	Number uint64
	Address
	// Changes is the batch's entry in the log.
	Changes []byte
	// Data is the block at Address. It may be empty.
	Data []byte
}

// Volume is durable storage in which nothing is ever changed.
type Volume interface {
	// Log returns the batches that have not been released, in order and without
	// their Data. Some earlier ones may come with them. It is called once, first.
	Log() ([]Batch, error)
	// Append makes all of a batch durable, or none of it. Calls do not overlap,
	// and the first after Log starts a new segment. It does not keep Data.
	Append(Batch) error
	// Read returns the bytes of each extent, which then belong to the caller.
	// One that is not there is a store.ErrCorrupt.
	Read(extents []Extent) ([][]byte, error)
	// Release lets go of the log before a batch, and removes whole segments,
	// which lie before that batch too. Removing one twice is harmless.
	Release(logBefore uint64, segments []uint32) error
}
