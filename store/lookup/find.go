package lookup

import (
	"github.com/cespare/xxhash/v2"

	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// Want has the batch fetch what Find will read, and returns the candidates that are already known.
func (x *Index) Want(b *writer.Batch, id string) []uint64 {
	candidates, _ := x.find(b, id, func(key string) ([]byte, error) { return b.Want(key), nil }) // Find meets any error again
	return candidates
}

// Find returns the numbers of the records that may have an id. No other record has it.
func (x *Index) Find(b *writer.Batch, id string) ([]uint64, error) {
	return x.find(b, id, func(key string) ([]byte, error) { return record.Get(b, key) })
}

func (x *Index) find(b *writer.Batch, id string, get func(key string) ([]byte, error)) (candidates []uint64, err error) {
	hash := xxhash.Sum64String(id)
	if x.absent.has(hash) {
		return nil, nil
	}
	for _, names := range x.recent {
		candidates = names.withID(candidates, hash)
	}
	absent, mask := len(candidates) == 0, sieveMask(hash)
	for _, r := range x.runs {
		if r.sieve == nil {
			if err := r.loadFilter(b); err != nil {
				x.noteDamage(b, err, r)
				return nil, err
			}
		}
		if *r.sieveWord(hash)&mask != mask || !r.fuseHas(hash) {
			continue
		}
		page, err := get(r.key(idPages, r.pageOf(hash)))
		if err != nil {
			x.noteDamage(b, err, r)
			return nil, err
		}
		// Want may not have the page yet, so only the filters can say that an id is absent.
		candidates, absent = r.matches(candidates, page, hash), false
	}
	if absent {
		x.absent.add(hash)
	}
	return candidates, nil
}
