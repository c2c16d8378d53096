package broker

import (
	"slices"
	"sync"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/txn"
)

const (
	cacheBytes    = 16 << 20
	cacheOverhead = 96 // what an entry costs beyond its body
)

type cacheKey struct {
	broker uint64
	queue.Ref
}

// bodyCache holds the newest bodies, which consumers that keep up are about to
// want. A body never changes, so nothing here goes stale.
type bodyCache struct {
	mutex  sync.RWMutex
	bodies map[cacheKey][]byte
	order  []cacheKey
	bytes  int
}

func (c *bodyCache) put(message cacheKey, body []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.bodies == nil {
		c.bodies = map[cacheKey][]byte{}
	}
	c.bodies[message], c.order = body, append(c.order, message)
	for c.bytes += cap(body) + cacheOverhead; c.bytes > cacheBytes; c.order = c.order[1:] {
		c.bytes -= cap(c.bodies[c.order[0]]) + cacheOverhead
		delete(c.bodies, c.order[0])
	}
}

// bodies reads stored messages, with nil for one that is not there.
func (b *Broker) bodies(messages []queue.Ref) ([][]byte, error) {
	return b.bodiesOf(len(messages), func(i int) queue.Ref { return messages[i] })
}

// leadingBodies reads messages up to the first that cannot be read, and fails only if that is the first.
func (b *Broker) leadingBodies(count int, message func(i int) queue.Ref) ([][]byte, error) {
	bodies, err := b.bodiesOf(count, message)
	if err != nil && count > 1 {
		bodies, err = b.bodiesOf(1, message) // the fault may lie further on
	}
	switch missing := slices.IndexFunc(bodies, func(body []byte) bool { return body == nil }); {
	case missing == 0:
		return nil, missingBody(message(0))
	case missing > 0:
		return bodies[:missing], nil
	}
	return bodies, err
}

func (b *Broker) bodiesOf(count int, message func(i int) queue.Ref) ([][]byte, error) {
	bodies := make([][]byte, count)
	var keys []string
	b.shared.cache.mutex.RLock()
	for i := range count {
		bodies[i] = b.shared.cache.bodies[cacheKey{b.number, message(i)}]
	}
	b.shared.cache.mutex.RUnlock()
	for i := range count {
		if bodies[i] == nil {
			keys = append(keys, txn.BodyKey(message(i)))
		}
	}
	if keys == nil {
		return bodies, nil
	}
	stored, err := b.store.Get(keys...)
	if err != nil {
		return nil, err
	}
	for i := range bodies {
		if bodies[i] == nil {
			bodies[i], stored = stored[0], stored[1:]
		}
	}
	return bodies, nil
}
