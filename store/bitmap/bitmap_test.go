package bitmap_test

import (
	"flag"
	"maps"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/bitmap"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/writer"
)

func init() { _ = flag.Set("rapid.seed", "1") }

type change struct {
	Add bool
	N   uint64
}

// A few numbers at the edges of bytes and pages, so that changes meet.
var numbers = rapid.SampledFrom([]uint64{0, 1, 7, 8, 511, 512, 513, 1023, 1024, 1 << 40})

var changes = rapid.SliceOf(rapid.Custom(func(t *rapid.T) change {
	return change{Add: rapid.Bool().Draw(t, "add"), N: numbers.Draw(t, "n")}
}))

// Each batch is changed while the one before is still syncing, and must not disturb it.
func TestSetAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			disk, release := memstore.New(), make(chan struct{})
			disk.SetHook(func(stage memstore.Stage, _ []store.Write) error {
				if stage == memstore.Before {
					<-release
				}
				return nil
			})
			w := writer.Start(disk, nil)
			defer w.Close()
			defer close(release)

			set, model := bitmap.New("s"), map[uint64]bool{}
			var syncing []uint64
			for i, batch := range rapid.SliceOfN(changes, 2, 10).Draw(t, "batches") {
				w.Submit(&writer.Command{Done: func(error) {}, Run: func(b *writer.Batch) bool {
					b.Put("always", []byte{1})
					for _, c := range batch {
						if c.Add {
							set.Add(b, c.N)
							model[c.N] = true
						} else {
							set.Remove(b, c.N)
							delete(model, c.N)
						}
					}
					return true
				}})
				synctest.Wait()
				members, floor := slices.Sorted(maps.Keys(model)), numbers.Draw(t, "floor")
				require.Equal(t, len(members), set.Len())
				place, _ := slices.BinarySearch(members, floor)
				least, found := set.Least(floor)
				require.Equal(t, place < len(members), found)
				require.True(t, !found || least == members[place])

				if i > 0 {
					release <- struct{}{}
					synctest.Wait()
					require.Equal(t, syncing, stored(t, disk))
				}
				syncing = members
			}
		})
	})
}

func stored(t require.TestingT, disk store.Reader) []uint64 {
	_, members, err := bitmap.Load(disk, "s")
	require.NoError(t, err)
	return members
}

func TestClearEmptiesASetThatIsOnlyStored(t *testing.T) {
	disk := memstore.New()
	w := writer.Start(disk, nil)
	defer w.Close()
	each := func(do func(*writer.Batch, uint64), numbers ...uint64) {
		require.NoError(t, w.Do(writer.Command{Run: func(b *writer.Batch) bool {
			for _, n := range numbers {
				do(b, n)
			}
			return true
		}}))
	}
	remove := func(b *writer.Batch, n uint64) {
		page, err := bitmap.LoadPage(b, "s", n)
		require.NoError(t, err)
		page.Remove(b, n)
	}

	each(bitmap.New("s").Add, 1, 2, 3, 600)
	each(remove, 1, 1, 3, 4, 5000)
	require.Equal(t, []uint64{2, 600}, stored(t, disk))
	each(remove, 2, 600)
	pages, err := disk.Scan("s", "t", 1)
	require.NoError(t, err)
	require.Empty(t, pages)
}

func TestASinglePageHoldsItsOneNumber(t *testing.T) {
	require.Equal(t, []uint64{700}, slices.Collect(bitmap.Members(store.Pair{Key: bitmap.SingleKey("s", 700), Value: bitmap.Single})))
}

func TestAShortPageIsDamage(t *testing.T) {
	disk := memstore.New()
	require.NoError(t, disk.Apply([]store.Write{{Key: bitmap.SingleKey("s", bitmap.Top(1)), Value: []byte{1}}}))
	_, _, err := bitmap.Load(disk, "s")
	require.ErrorIs(t, err, store.ErrCorrupt)
}
