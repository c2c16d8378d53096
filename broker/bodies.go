package broker

import (
	"slices"

	"github.com/halfway/halfway/queue"
	"github.com/halfway/halfway/txn"
)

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
	b.shared.cache.fill(bodies, func(i int) cacheKey { return cacheKey{b.number, message(i)} })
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
