package broker

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/queue"
)

func TestTheBodyCacheGivesAMessagesOwnBodyOrNone(t *testing.T) {
	cache := new(bodyCache)
	keys := []cacheKey{{1, queue.Ref{Tx: 7}}, {1, queue.Ref{Tx: 7 + cacheSlots}}, {2, queue.Ref{Tx: 7}}, {1, queue.Ref{Tx: 7, Index: 1}}}
	cached := func() [][]byte {
		bodies := make([][]byte, len(keys))
		cache.fill(bodies, func(i int) cacheKey { return keys[i] })
		return bodies
	}
	for i, key := range keys {
		cache.put(key, []byte{byte(i)})
	}
	require.Equal(t, [][]byte{nil, {1}, {2}, {3}}, cached(), "the first two share a slot")

	cache.put(cacheKey{3, queue.Ref{Tx: 1}}, make([]byte, cacheBytes-3*cacheOverhead-64))
	require.Equal(t, [][]byte{nil, nil, {2}, {3}}, cached(), "the oldest make room")
}
