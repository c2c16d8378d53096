package lookup

// absentIDs remembers the hashes of some ids that no record has, so that Find need not repeat
// the work of Want. Only a new record can make one wrong. A hash pushes out the one in its slot.
type absentIDs [4096]uint64

func (a *absentIDs) slot(hash uint64) *uint64 { return &a[hash%uint64(len(a))] }

// has never holds for zero, which marks an empty slot.
func (a *absentIDs) has(hash uint64) bool { return *a.slot(hash) == hash && hash != 0 }

func (a *absentIDs) add(hash uint64) { *a.slot(hash) = hash }

func (a *absentIDs) remove(hash uint64) {
	if a.has(hash) {
		*a.slot(hash) = 0
	}
}
