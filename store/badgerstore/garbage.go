package badgerstore

import (
	"math/rand/v2"

	"github.com/dgraph-io/badger/v4"
)

const (
	// One delete in weighEvery is weighed, and stands for the rest.
	weighEvery = 16
	// Garbage is worth a compaction from half the size of the tables that it would
	// rewrite, within these bounds.
	leastGarbage = 16 << 20
	mostGarbage  = 1 << 30
)

// garbage estimates the bytes that deletes have let go, and no compaction has
// yet met. It is stored with each commit, so that a restart owes the same.
type garbage struct {
	bytes     uint64
	deletedAt uint64 // the latest commit that added to it
}

// weigh counts one of a batch's deletes. Nearly every batch has a few small ones.
func (g *garbage) weigh(txn *badger.Txn, key []byte, earlierDeletes int) {
	standsFor := uint64(1)
	if earlierDeletes >= weighEvery {
		if standsFor = weighEvery; rand.IntN(weighEvery) != 0 { //nolint:gosec // A sample; a fixed stride could fall in step with the keys.
			return
		}
	}
	if item, err := txn.Get(key); err == nil && (standsFor > 1 || item.ValueSize() >= valueThreshold) {
		g.bytes, g.deletedAt = g.bytes+standsFor*uint64(item.EstimatedSize()), txn.ReadTs()+1
	}
}

func (g *garbage) worthCompacting(tableBytes int64) bool {
	return g.bytes >= uint64(min(max(tableBytes/2, leastGarbage), mostGarbage))
}
