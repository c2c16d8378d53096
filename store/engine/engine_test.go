package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/engine"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/storetest"
)

const segmentBytes = 64 << 10

// volume is an engine.Volume in memory.
type volume struct {
	sync.Mutex
	log     []engine.Batch
	blocks  map[engine.Address][]byte
	appends int
	copied  int
	// hook runs before and after each change. An error fails that change, and all later ones.
	hook   func() error
	failed error
}

func newVolume() *volume { return &volume{blocks: map[engine.Address][]byte{}} }

func (v *volume) change(do func()) error {
	v.Lock()
	defer v.Unlock()
	for _, step := range []func(){do, func() {}} {
		if v.failed == nil && v.hook != nil {
			v.failed = v.hook()
		}
		if v.failed != nil {
			return v.failed
		}
		step()
	}
	return nil
}

func (v *volume) Log() ([]engine.Batch, error) { return slices.Clone(v.log), nil }

func (v *volume) Append(batch engine.Batch) error {
	return v.change(func() {
		if len(batch.Data) > 0 {
			v.blocks[batch.Address] = bytes.Clone(batch.Data)
		}
		v.appends, v.copied, batch.Data = v.appends+1, v.copied+len(batch.Data), nil
		v.log = append(v.log, batch)
	})
}

func (v *volume) Read(extents []engine.Extent) (read [][]byte, err error) {
	v.Lock()
	defer v.Unlock()
	for _, extent := range extents {
		if v.blocks[extent.Address] == nil {
			return nil, record.Damaged("no block %v", extent.Address)
		}
		read = append(read, bytes.Clone(v.blocks[extent.Address][extent.Offset:][:extent.Length]))
	}
	return read, nil
}

func (v *volume) Release(logBefore uint64, segments []uint32) error {
	return v.change(func() {
		v.log = slices.DeleteFunc(v.log, func(batch engine.Batch) bool { return batch.Number < logBefore })
		maps.DeleteFunc(v.blocks, func(at engine.Address, _ []byte) bool { return slices.Contains(segments, at.Segment) })
	})
}

func (v *volume) size() (size int) {
	v.Lock()
	defer v.Unlock()
	for _, block := range v.blocks {
		size += len(block)
	}
	return size
}

func open(t testing.TB, v *volume) *engine.Engine {
	v.failed, v.hook = nil, nil
	e, err := engine.Open(v, engine.Options{SegmentBytes: segmentBytes, CheckpointBytes: 16 << 10})
	require.NoError(t, err)
	return e
}

// settle lets the engine finish its own work. It needs a fake clock.
func settle() {
	time.Sleep(time.Minute)
	synctest.Wait()
}

func key(n int) string { return fmt.Sprintf("key/%06d", n) }

func randomWrites(random *rand.Rand, keys int) (writes []store.Write) {
	start, deleting := random.IntN(keys), random.IntN(3) == 0
	for n := start; n < start+random.IntN(600); n += 1 + random.IntN(3) {
		write := store.Write{Key: key(n)}
		if !deleting && random.IntN(8) > 0 {
			write.Value = storetest.Value(random.Int(), []int{1, 40, 200, 512, 513, 2000}[random.IntN(6)])
		}
		writes = append(writes, write)
	}
	return writes
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() store.Store {
		v := newVolume()
		return func() store.Store { return open(t, v) }
	})
}

// The crashes land before and after every kind of change: a batch, a part of a
// checkpoint, the end of one, and the release of the log and of segments.
func TestACrashAtAnyStepLosesNothingAndLeaksNothing(t *testing.T) {
	for seed := range uint64(6) {
		synctest.Test(t, func(t *testing.T) {
			random, v, model := rand.New(rand.NewPCG(seed, 0)), newVolume(), storetest.Model{}
			for range 25 {
				e, left := open(t, v), random.IntN(60)
				v.Lock()
				v.hook = func() error {
					if left--; left < 0 {
						return errors.New("crash")
					}
					return nil
				}
				v.Unlock()
				var unanswered []store.Write
				for unanswered == nil {
					if writes := append(randomWrites(random, 4000), store.Write{Key: "last", Value: storetest.Value(random.Int(), 8)}); e.Apply(writes) == nil {
						model.Note(writes...)
					} else {
						unanswered = writes
					}
					if random.IntN(10) == 0 {
						settle()
					}
				}
				e.Abandon()
				e = open(t, v)
				if bytes.Equal(storetest.Get(t, e, "last"), unanswered[len(unanswered)-1].Value) {
					model.Note(unanswered...)
				}
				model.Check(t, e)
				e.Abandon()
			}
			e := open(t, v)
			for keys := range slices.Chunk(slices.Collect(maps.Keys(model)), 500) {
				var writes []store.Write
				for _, key := range keys {
					writes = append(writes, store.Write{Key: key})
				}
				model.Apply(t, e, writes...)
			}
			settle()
			require.NoError(t, e.Close())
			assert.Less(t, v.size(), segmentBytes/4)
			assert.Len(t, v.log, 1)
		})
	}
}

func TestALargeBatchIsSeenOnlyOnceItIsDurable(t *testing.T) {
	for _, outcome := range []error{nil, errors.New("the disk has failed")} {
		synctest.Test(t, func(t *testing.T) {
			v, model := newVolume(), storetest.Model{}
			e := open(t, v)
			defer e.Abandon()
			model.Apply(t, e, store.Write{Key: key(0), Value: []byte("replaced")}, store.Write{Key: key(1), Value: []byte("deleted")})
			writes := []store.Write{{Key: key(0), Value: []byte("new")}, {Key: key(1)}}
			for n := range 2 * engine.AheadBytes / 100 {
				writes = append(writes, store.Write{Key: key(2 + n), Value: storetest.Value(n, 100)})
			}
			check := func(r store.Reader) {
				model.Check(t, r)
				for _, write := range writes {
					require.Equal(t, model[write.Key], storetest.Get(t, r, write.Key))
				}
			}
			synced, applied := make(chan struct{}), make(chan error, 1)
			finishSync := sync.OnceFunc(func() { close(synced) })
			defer finishSync() // or a failed check would leave Abandon waiting
			v.hook = func() error {
				<-synced
				return outcome
			}
			go func() { applied <- e.Apply(writes) }()
			synctest.Wait()
			check(e)
			during, err := e.Snapshot()
			require.NoError(t, err)
			defer during.Close()

			finishSync()
			require.ErrorIs(t, <-applied, outcome)
			check(during)
			if outcome == nil {
				model.Note(writes...)
			}
			check(e)
		})
	}
}

func TestScansMatchTheModelThroughEveryLayer(t *testing.T) {
	random, model, e := rand.New(rand.NewPCG(7, 0)), storetest.Model{}, open(t, newVolume())
	defer e.Abandon()
	for range 150 {
		model.Apply(t, e, randomWrites(random, 6000)...)
		from, limit := random.IntN(6000), 1+random.IntN(400)
		to := from + random.IntN(1500)
		var want []store.Pair
		for n := from; n < to && len(want) < limit; n++ {
			if value := model[key(n)]; value != nil {
				want = append(want, store.Pair{Key: key(n), Value: value})
			}
		}
		got, err := e.Scan(key(from), key(to), limit)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

// queue writes messages and removes the old ones, but for those that keep says to.
func queue(t *testing.T, e *engine.Engine, count, retained int, keep func(n int) bool) (model storetest.Model, live int) {
	model = storetest.Model{}
	for n := 0; n < count; n += 10 {
		var writes []store.Write
		for i := n; i < n+10; i++ {
			if writes = append(writes, store.Write{Key: key(i), Value: storetest.Value(i, 1000)}); i >= retained && !keep(i-retained) {
				writes = append(writes, store.Write{Key: key(i - retained)})
			}
		}
		model.Apply(t, e, writes...)
		synctest.Wait()
	}
	return model, 1000 * len(model)
}

func TestRetentionFreesSegmentsWithoutCopyingThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVolume()
		e := open(t, v)
		defer e.Abandon()
		model, live := queue(t, e, 10_000, 2000, func(int) bool { return false })
		assert.Less(t, v.size(), live*13/10)
		assert.Less(t, v.copied, 10_000*1000*14/10, "pages are all that is written besides")
		model.Check(t, e)
	})
}

func TestWhatOutlivesItsNeighboursDoesNotKeepThemOnTheDisk(t *testing.T) {
	for _, every := range []int{2, 50} {
		synctest.Test(t, func(t *testing.T) {
			v := newVolume()
			e := open(t, v)
			defer e.Abandon()
			model, live := queue(t, e, 10_000, 1000, func(n int) bool { return n%every == 0 })
			assert.Less(t, v.size(), live*15/10)
			model.Check(t, e)
		})
	}
}

func TestASnapshotKeepsItsSegmentsUntilItIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVolume()
		e := open(t, v)
		defer e.Abandon()
		model, live := queue(t, e, 1000, 1000, nil)
		snapshot, err := e.Snapshot()
		require.NoError(t, err)
		for key := range model {
			require.NoError(t, e.Apply([]store.Write{{Key: key}}))
		}
		settle()
		model.Check(t, snapshot)
		require.Greater(t, v.size(), live)
		snapshot.Close()
		settle()
		require.Less(t, v.size(), live/20)
	})
}

func TestDamageIsNeverReadAsAbsenceNorGivenANewChecksum(t *testing.T) {
	named := 0
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			random, v := rand.New(rand.NewPCG(seed, 1)), newVolume()
			e := open(t, v)
			model, _ := queue(t, e, 400, 400, nil)
			require.NoError(t, e.Close())
			for _, at := range slices.SortedFunc(maps.Keys(v.blocks), func(a, b engine.Address) int { return int(a.Segment<<8+a.Block) - int(b.Segment<<8+b.Block) }) {
				if random.IntN(12) == 0 {
					v.blocks[at][random.IntN(len(v.blocks[at]))] ^= 1 << random.IntN(8)
				}
			}
			// Deleting most of the keys has the engine copy the rest.
			e = open(t, v)
			defer e.Abandon()
			for n := range 400 {
				if n%4 != 0 && e.Apply([]store.Write{{Key: key(n)}}) == nil {
					delete(model, key(n))
				}
			}
			settle()
			for key, want := range model {
				if got, err := e.Get(key); err != nil {
					require.ErrorIs(t, err, store.ErrCorrupt)
					named++
				} else {
					require.Equal(t, want, got[0])
				}
			}
		})
	}
	require.Positive(t, named)
}

func TestAGapOrDamageInTheLogIsRefused(t *testing.T) {
	for name, damage := range map[string]func(log []engine.Batch) []engine.Batch{
		"the first is gone":  func(log []engine.Batch) []engine.Batch { return log[1:] },
		"the second is gone": func(log []engine.Batch) []engine.Batch { return slices.Delete(log, 1, 2) },
		"a bit has flipped":  func(log []engine.Batch) []engine.Batch { log[2].Changes[3] ^= 1; return log },
	} {
		synctest.Test(t, func(t *testing.T) {
			v := newVolume()
			e := open(t, v)
			for n := range 3 {
				require.NoError(t, e.Apply([]store.Write{{Key: key(n), Value: []byte("1")}}))
			}
			e.Abandon()
			v.log = damage(v.log)
			_, err := engine.Open(v, engine.Options{})
			require.ErrorIs(t, err, store.ErrCorrupt, name)
		})
	}
}

func TestWritersThatWaitShareASync(t *testing.T) {
	const writers = 20
	v := newVolume()
	e := open(t, v)
	defer e.Abandon()
	v.Lock()
	v.hook = func() error { // the first sync lasts until all the others wait
		for v.appends == 0 && e.Waiting() < writers-1 {
			runtime.Gosched()
		}
		return nil
	}
	v.Unlock()
	var running sync.WaitGroup
	apply := func(n int) { assert.NoError(t, e.Apply([]store.Write{{Key: key(n), Value: []byte("1")}})) }
	running.Go(func() { apply(0) })
	for v.TryLock() {
		v.Unlock()
		runtime.Gosched()
	}
	for n := 1; n < writers; n++ {
		running.Go(func() { apply(n) })
	}
	running.Wait()
	e.Abandon()
	require.LessOrEqual(t, v.appends, 3, "two batches, and perhaps a checkpoint")
	pairs, err := open(t, v).Scan("key", "kez", 100)
	require.NoError(t, err)
	require.Len(t, pairs, writers)
}
