package engine

import (
	"bytes"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
)

const cachedPages = 3072

// Cache holds recently read pages. The engines of one process share it, so that
// memory does not grow with their number.
type Cache struct {
	pages  *lru.Cache[cacheKey, *page]
	owners atomic.Uint64
}

type cacheKey struct {
	owner uint64
	pointer
}

// NewCache makes an empty cache of at most about 14 MiB.
func NewCache() *Cache {
	pages, _ := lru.New[cacheKey, *page](cachedPages) // it fails only for a size below one
	return &Cache{pages: pages}
}

// pages reads those that are not cached in one call to the volume.
func (e *Engine) pages(pointers ...pointer) ([]*page, error) {
	pages := make([]*page, len(pointers))
	var missing []pointer
	for i, at := range pointers {
		if pages[i], _ = e.Cache.pages.Get(cacheKey{e.cacheOwner, at}); pages[i] == nil {
			missing = append(missing, at)
		}
	}
	stored, err := e.follow(missing...)
	for i := 0; i < len(pages) && err == nil; i++ {
		if pages[i] != nil {
			continue
		}
		// The copy keeps one cached page from holding the memory of all that were read with it.
		if len(missing) > 1 {
			stored[0] = bytes.Clone(stored[0])
		}
		if pages[i], err = decodePage(stored[0]); err == nil {
			e.Cache.pages.Add(cacheKey{e.cacheOwner, pointers[i]}, pages[i])
		}
		stored = stored[1:]
	}
	return pages, err
}
