package writer

import (
	"hash/maphash"

	"github.com/halfway/halfway/store"
)

const leastSlots = 256

var keySeed = maphash.MakeSeed()

func hashOf(key string) uint32 { return uint32(maphash.String(keySeed, key)) }

// writeTable is a list of writes, each with its own key, and a hash table to find them.
// A Go map would take a sixth of the writer's time: it hashes a key anew for each
// layer that is asked, and stays as large as the largest batch that it ever held.
type writeTable struct {
	list  []store.Write
	slots []keySlot // a power of two of them, at most half in use
}

type keySlot struct {
	hash     uint32
	position int32 // in the list, plus one; zero marks a free slot
}

// slot returns the one that has the key, or else the free one where it belongs.
func (k *writeTable) slot(key string, hash uint32) *keySlot {
	mask := uint32(len(k.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		if slot := &k.slots[at]; slot.position == 0 || slot.hash == hash && k.list[slot.position-1].Key == key {
			return slot
		}
	}
}

func (k *writeTable) get(key string, hash uint32) (value []byte, found bool) {
	if len(k.list) == 0 {
		return nil, false
	}
	if slot := k.slot(key, hash); slot.position != 0 {
		return k.list[slot.position-1].Value, true
	}
	return nil, false
}

// place returns a key's position in the list, to whose end it adds a new one.
func (k *writeTable) place(key string) int {
	if 2*len(k.list) >= len(k.slots) {
		k.grow()
	}
	hash := hashOf(key)
	slot := k.slot(key, hash)
	if slot.position == 0 {
		k.list = append(k.list, store.Write{Key: key})
		*slot = keySlot{hash, int32(len(k.list))}
	}
	return int(slot.position - 1)
}

func (k *writeTable) grow() {
	old := k.slots
	k.slots = make([]keySlot, max(leastSlots, 4*len(old)))
	for _, slot := range old {
		if slot.position != 0 {
			*k.slot(k.list[slot.position-1].Key, slot.hash) = slot
		}
	}
}

// reset empties it. A table that was nearly empty shrinks, so that small batches stay cheap after a large one.
func (k *writeTable) reset() {
	if len(k.list) == 0 {
		return
	}
	if len(k.slots) > max(leastSlots, 64*len(k.list)) {
		k.slots = k.slots[:len(k.slots)/2]
	}
	clear(k.slots)
	clear(k.list)
	k.list = k.list[:0]
}
