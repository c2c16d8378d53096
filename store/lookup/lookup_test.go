package lookup_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/lookup"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// world keeps records beside an index. A record is its id and its keys.
type world struct {
	t       *testing.T
	disk    *memstore.Store
	writer  *writer.Writer
	index   *lookup.Index
	records []*lookup.Names // by number; nil once removed
	reads   int             // of records, by the index
	damaged string          // a key that cannot be read
}

// faultyDisk is the world's disk as its writer sees it.
type faultyDisk struct {
	*memstore.Store
	damaged string
}

func (d faultyDisk) Get(keys ...string) ([][]byte, error) {
	if slices.Contains(keys, d.damaged) {
		return nil, store.ErrCorrupt
	}
	return d.Store.Get(keys...)
}

func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, disk: memstore.New(), records: []*lookup.Names{nil}}
		w.start()
		defer func() { require.NoError(t, w.writer.Close()) }()
		test(w)
	})
}

func (w *world) source(_ store.Reader, first, end uint64, limit int, visit func(lookup.Names)) error {
	for number := end; number > first && limit > 0; number-- {
		if names := w.records[number-1]; names != nil {
			visit(*names)
			limit, w.reads = limit-1, w.reads+1
		}
	}
	return nil
}

func (w *world) do(step func(*writer.Batch)) {
	require.NoError(w.t, w.writer.Do(writer.Command{Run: func(b *writer.Batch) bool { step(b); return true }}))
}

func (w *world) start() {
	w.writer = writer.Start(faultyDisk{w.disk, w.damaged}, nil)
	w.do(func(b *writer.Batch) {
		var err error
		w.index, err = lookup.Load(b, w.source, uint64(len(w.records)), slog.New(slog.DiscardHandler))
		require.NoError(w.t, err)
	})
}

func (w *world) restart() {
	require.NoError(w.t, w.writer.Close())
	w.start()
}

func namesOf(number int) *lookup.Names {
	return &lookup.Names{Number: uint64(number), ID: fmt.Sprint("id-", number), Keys: []string{fmt.Sprint("customer-", number%1000), "all"}[:number%3]}
}

func (w *world) add(count int) {
	w.do(func(b *writer.Batch) {
		for range count {
			w.records = append(w.records, namesOf(len(w.records)))
			w.index.Add(b, *w.records[len(w.records)-1])
		}
	})
}

func (w *world) remove(gone func(number int) bool) {
	w.do(func(b *writer.Batch) {
		for number, names := range w.records {
			if names != nil && gone(number) {
				w.index.Remove(b, *names)
				w.records[number] = nil
			}
		}
	})
}

func (w *world) stored(prefix string) (count, bytes int) {
	require.NoError(w.t, record.Each(w.disk, prefix, func(pair store.Pair) error {
		count, bytes = count+1, bytes+len(pair.Value)
		return nil
	}))
	return count, bytes
}

// check looks for every nth record by its id, and for all that have a key.
func (w *world) check(every int, key string) {
	var search *lookup.KeySearch
	var want, got []uint64
	w.do(func(b *writer.Batch) {
		for number, names := range slices.Backward(w.records) {
			if names != nil && number%every == 0 {
				candidates, err := w.index.Find(b, names.ID)
				require.NoError(w.t, err)
				require.Contains(w.t, candidates, names.Number)
			}
			if names != nil && slices.Contains(names.Keys, key) {
				want = append(want, names.Number)
			}
		}
		search = w.index.SearchKey(key)
	})
	snapshot, err := w.disk.Snapshot()
	require.NoError(w.t, err)
	defer snapshot.Close()
	require.NoError(w.t, search.Open(snapshot))
	for n := uint64(len(w.records)); n > 0; n-- {
		n, err = search.AtMost(n)
		require.NoError(w.t, err)
		if n == 0 {
			break
		}
		if names := w.records[n]; names != nil && slices.Contains(names.Keys, key) {
			got = append(got, n)
		}
	}
	require.Equal(w.t, want, got)
}

func TestEveryRecordIsFoundThroughFlushesMergesRemovalsAndRestarts(t *testing.T) {
	inWorld(t, func(w *world) {
		random := rand.New(rand.NewPCG(3, 4))
		for round := range 120 {
			switch w.add(1 + random.IntN(2500)); random.IntN(8) {
			case 0:
				w.restart()
			case 1:
				oldest := random.IntN(len(w.records))
				w.remove(func(number int) bool { return number < oldest && number%97 != 0 })
			case 2, 3:
				time.Sleep(5 * time.Second)
			case 4: // long enough to start on a run, and not to finish it
				time.Sleep(3*time.Second + time.Duration(random.IntN(4)))
				w.restart()
			}
			w.check(53, []string{"all", "customer-97"}[round%2])
		}
		w.check(1, "all")

		w.add(300)
		time.Sleep(time.Minute)
		w.remove(func(int) bool { return true })
		time.Sleep(time.Minute)
		for _, prefix := range []string{record.LookupRun, record.LookupPage} {
			count, _ := w.stored(prefix)
			require.Zero(t, count, prefix)
		}
	})
}

func TestRunsStayFewAndShrinkWithTheirRecords(t *testing.T) {
	inWorld(t, func(w *world) {
		for range 300 {
			w.add(400)
			time.Sleep(5 * time.Second)
		}
		runs, _ := w.stored(record.LookupRun)
		require.Less(t, runs, 20)
		_, before := w.stored(record.LookupPage)

		w.remove(func(number int) bool { return number%1000 != 0 })
		time.Sleep(time.Minute)
		_, after := w.stored(record.LookupPage)
		require.Less(t, after, before/100)
		w.check(1, "all")
	})
}

func TestANewIDRarelyCostsARead(t *testing.T) {
	inWorld(t, func(w *world) {
		for range 20 {
			w.add(2500)
			time.Sleep(5 * time.Second)
		}
		w.restart()
		reads := 0
		w.do(func(b *writer.Batch) {
			for n := range 20_000 {
				require.Empty(t, w.index.Want(b, fmt.Sprint("new-", n)))
				if b.Fetch() {
					reads++
				}
			}
		})
		require.Less(t, reads, 20)
	})
}

func TestAnIDThatIsUsedAgainIsFoundAtItsNewRecord(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(1)
		w.remove(func(int) bool { return true })
		w.do(func(b *writer.Batch) {
			w.records = append(w.records, &lookup.Names{Number: 2, ID: "id-1"})
			w.index.Add(b, *w.records[2])
		})
		w.check(1, "all")
		w.restart()
		w.check(1, "all")
	})
}

func TestAnIDThatWasAbsentIsFoundOnceItIsAdded(t *testing.T) {
	inWorld(t, func(w *world) {
		w.do(func(b *writer.Batch) {
			for number := 1; number <= 1000; number++ {
				require.Empty(t, w.index.Want(b, namesOf(number).ID))
			}
		})
		w.add(1000)
		time.Sleep(time.Minute)
		w.do(func(b *writer.Batch) {
			for _, names := range w.records[1:] {
				require.Empty(t, w.index.Want(b, names.ID), "its page has not been fetched")
			}
		})
		w.check(1, "all")
	})
}

func TestRunsAreWrittenAndJoinedWithoutReadingRecords(t *testing.T) {
	inWorld(t, func(w *world) {
		const flushes = 60
		for range flushes {
			w.add(2500)
			w.remove(func(number int) bool { return number%10 == 0 })
			time.Sleep(5 * time.Second)
		}
		runs, _ := w.stored(record.LookupRun)
		require.Less(t, runs, flushes/5)
		w.do(func(*writer.Batch) { require.Zero(t, w.reads) })
		_, bytes := w.stored(record.LookupPage)
		require.Less(t, bytes/len(w.records), 8+8+3, "an id, a key on average, and the filter")
		w.restart()
		w.check(7, "all")

		w.remove(func(int) bool { return true })
		time.Sleep(time.Minute)
		pages, _ := w.stored(record.LookupPage)
		require.Zero(t, pages)
	})
}

func TestARunTakesIDsThatWereUsedManyTimes(t *testing.T) {
	inWorld(t, func(w *world) {
		for range 200 {
			w.add(400)
			w.do(func(b *writer.Batch) {
				for n := range 100 {
					names := lookup.Names{Number: uint64(len(w.records)), ID: fmt.Sprint("again-", n%50)}
					w.records = append(w.records, nil)
					w.index.Add(b, names)
					w.index.Remove(b, names)
				}
			})
		}
		time.Sleep(time.Minute)
		covered, err := record.GetNumber(w.disk, record.LookupEndKey)
		require.NoError(t, err)
		require.EqualValues(t, len(w.records), covered)
		w.check(7, "all")
	})
}

func TestAJoinThatMeetsADamagedPageReadsTheRecords(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(1000)
		time.Sleep(time.Minute)
		pages, err := w.disk.Scan(record.LookupPage, store.PrefixEnd(record.LookupPage), 1)
		require.NoError(t, err)
		w.damaged = pages[0].Key
		w.restart()
		for range 10 {
			w.add(1000)
			time.Sleep(time.Minute)
		}
		w.check(1, "all")
	})
}

func TestADamagedFilterIsNamedAndBuiltAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(1000)
		time.Sleep(time.Minute)
		pages, err := w.disk.Scan(record.LookupPage, store.PrefixEnd(record.LookupPage), 10)
		require.NoError(t, err)
		require.NoError(t, w.disk.Apply([]store.Write{{Key: pages[len(pages)-1].Key, Value: []byte("?")}}))
		w.restart()
		w.do(func(b *writer.Batch) { _, err = w.index.Find(b, "id-7") })
		require.ErrorIs(t, err, store.ErrCorrupt)
		time.Sleep(time.Second)
		w.check(1, "all")
	})
}

func TestRebuildIndexesRecordsThatHadNoIndex(t *testing.T) {
	inWorld(t, func(w *world) {
		require.NoError(t, w.writer.Close())
		for number := 1; number < 150_000; number++ {
			if w.records = append(w.records, nil); number > 40_000 {
				w.records[number] = namesOf(number)
			}
		}
		w.writer = writer.Start(w.disk, nil)
		var step func(*writer.Batch) (bool, error)
		var err error
		w.do(func(b *writer.Batch) { step, err = lookup.Rebuild(b, w.source, uint64(len(w.records))) })
		for done := false; !done; {
			require.NoError(t, err)
			w.do(func(b *writer.Batch) { done, err = step(b) })
		}
		require.NoError(t, err)
		covered, err := record.GetNumber(w.disk, record.LookupEndKey)
		require.NoError(t, err)
		require.EqualValues(t, len(w.records), covered)
		w.restart()
		w.check(7, "customer-1")
	})
}
