//go:build unix

package lookup_test

import (
	"log/slog"
	"runtime"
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
	for before := -1; before != h.reads; { // until the last merge has ended
		h.do(t, func(*writer.Batch) { before = h.reads })
		for range 100 {
			h.do(t, func(*writer.Batch) {})
		}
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
func BenchmarkNewID(b *testing.B) {
	for _, millions := range []uint64{2, 20} {
		b.Run(strconv.FormatUint(millions, 10)+"M", func(b *testing.B) {
			h := newHistory(b, millions*1e6)
			runs, err := h.disk.Scan(record.LookupRun, store.PrefixEnd(record.LookupRun), 1000)
			require.NoError(b, err)
			ids := make([]string, 1<<20)
			for i := range ids {
				ids[i] = "new-" + strconv.Itoa(i)
			}
			runtime.GC()
			for _, inCommand := range []int{1, 128} {
				b.Run(strconv.Itoa(inCommand)+"-at-once", func(b *testing.B) {
					began := cpuTime(b)
					h.do(b, func(batch *writer.Batch) {
						for done := 0; done < b.N && err == nil; done += inCommand {
							err = h.lookUp(batch, ids[done%len(ids):][:inCommand])
						}
					})
					require.NoError(b, err)
					b.ReportMetric((cpuTime(b)-began)/float64(b.N), "cpu-ns/op")
					b.ReportMetric(float64(len(runs)), "runs")
					b.ReportMetric(float64(h.reads)/float64(millions*1e6), "reads/record")
				})
			}
		})
	}
}

func (h *history) lookUp(b *writer.Batch, ids []string) error {
	for _, id := range ids {
		h.index.Want(b, id)
	}
	if b.Fetch() {
		defer b.Forget()
	}
	for _, id := range ids {
		if _, err := h.index.Find(b, id); err != nil {
			return err
		}
	}
	return nil
}
