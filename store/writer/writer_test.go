package writer_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/writer"
)

// rig is a writer whose every store write waits for the test.
type rig struct {
	*writer.Writer
	disk     *countingStore
	outcomes chan error
	held     atomic.Pointer[[]store.Write]
}

type countingStore struct {
	*memstore.Store
	gets atomic.Int64
}

func (s *countingStore) Get(keys ...string) ([][]byte, error) {
	s.gets.Add(1)
	return s.Store.Get(keys...)
}

func withRig(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{disk: &countingStore{Store: memstore.New()}, outcomes: make(chan error)}
		r.disk.SetHook(func(stage memstore.Stage, writes []store.Write) error {
			if stage == memstore.After {
				return nil
			}
			r.held.Store(&writes)
			defer r.held.Store(nil)
			return <-r.outcomes
		})
		r.Writer = writer.Start(r.disk, nil)
		defer r.Close()
		defer close(r.outcomes)
		test(t, r)
	})
}

// submit returns once the writer has done what it can. The channel gets the command's outcome.
func (r *rig) submit(command writer.Command) chan error {
	done := make(chan error, 1)
	command.Done = func(err error) { done <- err }
	r.Submit(&command)
	synctest.Wait()
	return done
}

func (r *rig) run(step func(*writer.Batch)) chan error {
	return r.submit(writer.Command{Run: func(b *writer.Batch) bool { step(b); return true }})
}

func (r *rig) put(key string) chan error {
	return r.run(func(b *writer.Batch) { b.Put(key, []byte(key)) })
}

// finish ends the held write, and returns its keys.
func (r *rig) finish(outcome error) (keys []string) {
	for _, write := range *r.held.Load() {
		keys = append(keys, write.Key)
	}
	r.outcomes <- outcome
	synctest.Wait()
	return keys
}

func TestTheNextBatchFillsWhileOneSyncs(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		a, b, c := r.put("a"), r.put("b"), r.put("c")
		require.Empty(t, a)
		require.Equal(t, []string{"a"}, r.finish(nil), "a lone command goes at once")
		require.NoError(t, <-a)
		require.Empty(t, b)
		require.Equal(t, []string{"b", "c"}, r.finish(nil))
		require.NoError(t, errors.Join(<-b, <-c))
	})
}

func TestAReadIsNotToldBeforeWhatItSawIsDurable(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.put("a")
		told := make(chan bool, 1)
		read := r.run(func(b *writer.Batch) { b.AfterDurable(func() { told <- true }) })
		require.Empty(t, read)
		require.Empty(t, told)
		r.finish(nil)
		require.NoError(t, <-read)
		require.Len(t, told, 1)
	})
}

func TestABatchReadsThroughEveryNewerWrite(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		random, model := rand.New(rand.NewPCG(1, 2)), map[string][]byte{}
		keys := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
		anyKey := func() string { return keys[random.IntN(len(keys))] }
		for step := range 3000 {
			if r.held.Load() != nil && random.IntN(4) == 0 {
				r.finish(nil)
			}
			r.submit(writer.Command{Want: func(b *writer.Batch) { b.Want(anyKey()) }, Run: func(b *writer.Batch) bool {
				if key := anyKey(); random.IntN(2) == 0 {
					model[key] = fmt.Append(nil, step)
					b.Put(key, model[key])
				} else {
					delete(model, key)
					b.Delete(key)
				}
				from, to, limit := anyKey(), anyKey(), 1+random.IntN(4)
				values, err := b.Get(from, to)
				assert.NoError(t, err)
				assert.Equal(t, [][]byte{model[from], model[to]}, values)

				want := []store.Pair{}
				for _, key := range keys {
					if from <= key && key < to && model[key] != nil && len(want) < limit {
						want = append(want, store.Pair{Key: key, Value: model[key]})
					}
				}
				got, err := b.Scan(from, to, limit)
				assert.NoError(t, err)
				assert.Equal(t, want, append([]store.Pair{}, got...))
				return true
			}})
			require.False(t, t.Failed(), "at step %d", step)
		}
	})
}

func TestWaitingCommandsShareOneRead(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		resume := make(chan struct{})
		r.run(func(*writer.Batch) { <-resume })
		for i := range 100 {
			key := fmt.Sprint(i)
			r.submit(writer.Command{Want: func(b *writer.Batch) { b.Want(key) }, Run: func(b *writer.Batch) bool {
				_, err := b.Get(key)
				return assert.NoError(t, err)
			}})
		}
		close(resume)
		synctest.Wait()
		require.EqualValues(t, 1, r.disk.gets.Load())
	})
}

type counter struct{ n byte }

func (c *counter) Encode() []byte { return []byte{c.n} }

func TestPutLatestStoresARecordAsItIsAtTheSeal(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		c := &counter{}
		r.run(func(b *writer.Batch) {
			b.PutLatest("kept", c)
			b.PutLatest("deleted", c)
			b.Delete("deleted")
			c.n = 1
		})
		r.run(func(*writer.Batch) { c.n = 2 })
		r.finish(nil)
		values, err := r.disk.Get("kept", "deleted")
		require.NoError(t, err)
		require.Equal(t, [][]byte{{1}, nil}, values)
	})
}

func TestALongJobResumesAndStarvesNoOne(t *testing.T) {
	const steps, largestStep = 16, 2500
	withRig(t, func(t *testing.T, r *rig) {
		fill := func(b *writer.Batch, name string, done *int) bool {
			for ; *done < steps && !b.Full(); *done++ {
				for i := range largestStep {
					b.Put(fmt.Sprint(name, *done, "-", i), []byte{1})
				}
			}
			return *done == steps
		}
		var commanded, timed int
		timer := &writer.Timer{}
		timer.Fire = func(b *writer.Batch) {
			if !fill(b, "timer", &timed) {
				b.Soon(timer)
			}
		}
		long := r.submit(writer.Command{Run: func(b *writer.Batch) bool {
			if commanded == 0 {
				b.Soon(timer)
			}
			return fill(b, "command", &commanded)
		}})
		short := r.put("short")

		first := r.finish(nil)
		require.True(t, slices.Contains(first, "timer0-0"), "timers have room beside a full load of commands")
		written := len(first)
		for len(short) == 0 {
			written += len(r.finish(nil))
		}
		require.Empty(t, long, "the short command did not wait for all of the long one")
		for r.held.Load() != nil {
			written += len(r.finish(nil))
		}
		require.NoError(t, errors.Join(<-long, <-short), "the store refuses a batch over its limit")
		require.Equal(t, 2*steps*largestStep+1, written)
	})
}

func TestABatchIsBoundedInBytes(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.put("first")
		value := make([]byte, 4<<20)
		for i := range 6 {
			r.run(func(b *writer.Batch) { b.Put(fmt.Sprint(i), value) })
		}
		r.finish(nil)
		require.Len(t, r.finish(nil), 4)
		require.Len(t, r.finish(nil), 2)
	})
}

func TestTimersFireInOrderAndOnTime(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		fired, began := make(chan string, 10), time.Now()
		r.run(func(b *writer.Batch) {
			in := func(seconds int64) int64 { return b.Now() + seconds*int64(time.Second) }
			set := func(name string, at int64) *writer.Timer {
				timer := &writer.Timer{Fire: func(*writer.Batch) { fired <- fmt.Sprint(name, " at ", time.Since(began)) }}
				b.Set(timer, at)
				return timer
			}
			b.Set(set("moved", in(1)), in(4))
			b.Set(set("stopped", in(1)), writer.Never)
			b.SetBy(set("hastened", in(9)), in(2))
			b.SetBy(set("not put off", in(3)), in(9))
		})
		time.Sleep(time.Minute)
		require.Len(t, fired, 3)
		require.Equal(t, []string{"hastened at 2s", "not put off at 3s", "moved at 4s"}, []string{<-fired, <-fired, <-fired})
	})
}

func TestAChoreWorksWhileABatchSyncsAndJoinsTheNext(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		fired := make(chan struct{}, 1)
		done := r.run(func(b *writer.Batch) {
			b.Put("command", []byte("x"))
			b.Soon(&writer.Timer{Fire: func(b *writer.Batch) { b.Put("timer", []byte("x")) }})
			b.Soon(&writer.Timer{Chore: true, Fire: func(b *writer.Batch) {
				b.Put("chore", []byte("x"))
				fired <- struct{}{}
			}})
		})
		require.Len(t, fired, 1)
		require.Equal(t, []string{"command", "timer"}, r.finish(nil))
		require.NoError(t, <-done)
		require.Equal(t, []string{"chore"}, r.finish(nil))
	})
}

func TestAnEndlessChoreStarvesNoCommandAndFitsEveryBatch(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		made, chore := 0, &writer.Timer{Chore: true}
		chore.Fire = func(b *writer.Batch) {
			for range 500 {
				made++
				b.Put(fmt.Sprint(made), []byte("x"))
			}
			b.Soon(chore)
		}
		r.run(func(b *writer.Batch) { b.Soon(chore) })
		for i := range 5 {
			key := fmt.Sprint("command ", i)
			r.put(key)
			both := r.finish(nil)
			require.LessOrEqual(t, len(both), r.disk.MaxWrites())
			require.Contains(t, append(both, r.finish(nil)...), key)
		}
	})
}

func TestAFailedWriteFailsEverythingAfterIt(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		tell := func(b *writer.Batch) { b.AfterDurable(func() { t.Error("a callback ran") }) }
		syncing := r.run(func(b *writer.Batch) { b.Put("a", []byte{1}); tell(b) })
		filling := r.run(tell)
		unfinished := r.submit(writer.Command{Run: func(*writer.Batch) bool { return false }})

		cause := errors.New("the disk failed")
		r.finish(cause)
		<-r.Stopped()
		for _, done := range []chan error{syncing, filling, unfinished, r.put("late")} {
			require.ErrorIs(t, <-done, writer.ErrStopped)
		}
		require.ErrorIs(t, r.Close(), cause)
	})
}

func TestCloseFinishesWhatWasSubmitted(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		a, b, closed := r.put("a"), r.put("b"), make(chan error, 1)
		go func() { closed <- r.Close() }()
		synctest.Wait()
		require.ErrorIs(t, <-r.put("late"), writer.ErrStopped)

		r.finish(nil)
		require.Empty(t, closed)
		r.finish(nil)
		require.NoError(t, errors.Join(<-a, <-b, <-closed))
	})
}

func TestABatchWaitsBrieflyForManyCallersAndNeverForAFew(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		next := 0
		arrive := func(callers int) {
			for range callers {
				key := fmt.Sprint("k", next)
				next++
				r.submit(writer.Command{Run: func(b *writer.Batch) bool { b.Put(key, []byte{1}); return true }})
			}
		}
		syncing := func() int {
			synctest.Wait()
			if held := r.held.Load(); held != nil {
				return len(*held)
			}
			return 0
		}
		answer := func() { r.outcomes <- nil; synctest.Wait() }

		arrive(1)
		require.Equal(t, 1, syncing())
		arrive(39)
		answer()
		answer()
		arrive(1)
		require.Equal(t, 1, syncing(), "one burst is not waited for")
		for range 2 { // the callers keep coming
			arrive(39)
			answer()
			arrive(1)
			answer()
		}
		arrive(39)
		answer()
		require.Equal(t, 39, syncing(), "nearly all of the callers have sent again")
		answer()
		arrive(34)
		require.Zero(t, syncing())
		arrive(1)
		require.Equal(t, 35, syncing())

		answer()
		arrive(1)
		require.Zero(t, syncing())
		time.Sleep(2 * time.Millisecond)
		require.Equal(t, 1, syncing(), "the callers did not send again")
		arrive(39)
		answer()
		answer()
		arrive(1)
		require.Equal(t, 1, syncing(), "so it is not waited for again")
	})
}

func TestAnUnhurriedCommandSharesTheNextSyncOrGoesSoon(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		set := func(key string) chan error {
			return r.submit(writer.Command{Unhurried: true, Run: func(b *writer.Batch) bool {
				b.Put(key, []byte{1})
				return true
			}})
		}
		ack := set("ack")
		require.Nil(t, r.held.Load())
		r.put("half")
		require.Equal(t, []string{"ack", "half"}, r.finish(nil))
		require.NoError(t, <-ack)

		ack, started := set("ack"), time.Now()
		r.outcomes <- nil
		require.NoError(t, <-ack)
		require.Equal(t, 2*time.Millisecond, time.Since(started))
	})
}
