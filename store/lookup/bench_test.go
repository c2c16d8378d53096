//go:build unix

package lookup_test

import (
	"cmp"
	"log/slog"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/lookup"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/record"
	"github.com/halfway/halfway/store/writer"
)

// history is an index of records that take no memory: each one's id is its number.
type history struct {
	disk   *memstore.Store
	writer *writer.Writer
	index  *lookup.Index
	reads  int // of records, to build runs
}

func numbered(number uint64) lookup.Names {
	return lookup.Names{Number: number, ID: strconv.FormatUint(number, 36)}
}

func (h *history) source(_ store.Reader, first, end uint64, limit int, visit func(lookup.Names)) error {
	for number := end; number > first && limit > 0; number, limit = number-1, limit-1 {
		visit(numbered(number - 1))
		h.reads++
	}
	return nil
}

func (h *history) do(t testing.TB, step func(*writer.Batch)) {
	require.NoError(t, h.writer.Do(writer.Command{Run: func(b *writer.Batch) bool { step(b); return true }}))
}

func newHistory(t testing.TB, records uint64) *history {
	const inBatch = 500
	h := &history{disk: memstore.New()}
	h.writer = writer.Start(h.disk, nil)
	t.Cleanup(func() { require.NoError(t, h.writer.Close()) })
	var err error
	h.do(t, func(b *writer.Batch) { h.index, err = lookup.Load(b, h.source, 0, slog.New(slog.DiscardHandler)) })
	require.NoError(t, err)
	for first := uint64(0); first < records; first += inBatch {
		h.do(t, func(b *writer.Batch) {
			for number := first; number < first+inBatch; number++ {
				h.index.Add(b, numbered(number))
			}
		})
	}
	for range 1000 { // batches in which the last merge can end
		h.do(t, func(*writer.Batch) {})
	}
	return h
}

// cpuTime is in nanoseconds. Other work on the machine changes it less than the time that passes.
func cpuTime(t testing.TB) float64 {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkNewID times what the writer does for an id that is not stored: Want, and then Find.
// It also shows what the index cost to build, and how often a filter lets such an id through.
func BenchmarkNewID(b *testing.B) {
	const inBatch = 128
	ids := make([]string, 1<<20)
	for i := range ids {
		ids[i] = "new-" + strconv.Itoa(i)
	}
	for _, millions := range []uint64{2, 20} {
		b.Run(strconv.FormatUint(millions, 10)+"M", func(b *testing.B) {
			records, began := float64(millions*1e6), cpuTime(b)
			h := newHistory(b, millions*1e6)
			building := cpuTime(b) - began
			runs, err := h.disk.Scan(record.LookupRun, store.PrefixEnd(record.LookupRun), 1000)
			require.NoError(b, err)
			runtime.GC()

			sought, fetches := 0, 0
			began = cpuTime(b)
			for b.Loop() {
				h.do(b, func(batch *writer.Batch) {
					for chunk := range slices.Chunk(ids, inBatch) {
						for _, id := range chunk {
							h.index.Want(batch, id)
						}
						if batch.Fetch() {
							fetches++
						}
						for _, id := range chunk {
							_, failed := h.index.Find(batch, id)
							err = cmp.Or(err, failed)
						}
						batch.Forget()
					}
				})
				sought += len(ids)
			}
			require.NoError(b, err)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric((cpuTime(b)-began)/float64(sought), "cpu-ns/id")
			b.ReportMetric(float64(fetches)/float64(sought), "fetches/id")
			b.ReportMetric(float64(len(runs)), "runs")
			b.ReportMetric(building/records, "build-cpu-ns/record")
			b.ReportMetric(float64(h.reads)/records, "build-reads/record")
		})
	}
}
