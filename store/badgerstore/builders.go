package badgerstore

import (
	"reflect"

	"github.com/dgraph-io/ristretto/v2/z"
)

// pooledBuilders is how many table builders' buffers Badger keeps for reuse.
const pooledBuilders = 8

// dropBuilderMemory empties that pool. Flushes take the buffers in turn, so under
// load each grows to the size of a memtable: over 200 MiB in all. Badger has no
// setting for it and does not export it, but the pool's own methods are safe on any goroutine.
func (s *Store) dropBuilderMemory() {
	for range pooledBuilders {
		s.builderPool().Get(0, "").Release()
	}
}

func (s *Store) builderPool() *z.AllocatorPool {
	return (*z.AllocatorPool)(reflect.ValueOf(s.db).Elem().FieldByName("allocPool").UnsafePointer())
}
