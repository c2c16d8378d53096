package broker

import (
	"sync"

	"github.com/halfway/halfway/queue"
)

const (
	cacheBytes    = 16 << 20
	cacheSlots    = 1 << 15
	cacheOverhead = 96 // what an entry costs beyond its body
)

type cacheKey struct {
	broker uint64
	queue.Ref
}

// slot puts consecutive transactions side by side, since they are written and read
// in that order. A map would miss the processor's cache for each of them.
func (k cacheKey) slot() uint64 {
	const brokerStride, indexStride = 20_251, 12_517
	return (k.Tx + k.broker*brokerStride + uint64(k.Index)*indexStride) % cacheSlots
}

type cachedBody struct {
	key  cacheKey
	body []byte
}

// bodyCache holds the newest bodies, which consumers that keep up are about to
// want. A body never changes, so nothing here goes stale. Of two that share a slot, the newer stays.
type bodyCache struct {
	mutex sync.RWMutex
	slots [cacheSlots]cachedBody
	order []cacheCharge // the oldest first
	bytes int
}

// cacheCharge is a body's share of cacheBytes.
type cacheCharge struct {
	key   cacheKey
	bytes int
}

func (c *bodyCache) put(key cacheKey, body []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	charge := cacheCharge{key, cap(body) + cacheOverhead}
	c.slots[key.slot()], c.order = cachedBody{key, body}, append(c.order, charge)
	for c.bytes += charge.bytes; c.bytes > cacheBytes; c.order = c.order[1:] {
		oldest := c.order[0]
		if slot := &c.slots[oldest.key.slot()]; slot.key == oldest.key {
			slot.body = nil
		}
		c.bytes -= oldest.bytes
	}
}

// fill sets those of the bodies that are cached.
func (c *bodyCache) fill(bodies [][]byte, key func(i int) cacheKey) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	for i := range bodies {
		wanted := key(i)
		if slot := &c.slots[wanted.slot()]; slot.key == wanted {
			bodies[i] = slot.body
		}
	}
}
