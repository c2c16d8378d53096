package record_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/record"
)

func FuzzValueIsReadWholeOrNotAtAll(f *testing.F) {
	f.Add(uint64(0), int64(0), "", false)
	f.Add(uint64(math.MaxUint64), int64(math.MinInt64), "naïve\x00", true)
	f.Add(uint64(128), int64(math.MaxInt64), "orders", true)
	f.Fuzz(func(t *testing.T, unsigned uint64, signed int64, text string, flag bool) {
		read := func(value []byte) ([]any, error) {
			fields := record.Read(value)
			got := []any{fields.Uint(), fields.Int(), fields.Text(), fields.Bool()}
			return got, fields.Close("a record", "key")
		}
		value := record.NewValue(0).Uint(unsigned).Int(signed).Text(text).Bool(flag)
		got, err := read(value)
		require.NoError(t, err)
		require.Equal(t, []any{unsigned, signed, text, flag}, got)

		damaged := [][]byte{nil, append(value[:len(value):len(value)], 0)}
		for size := range value {
			damaged = append(damaged, value[:size])
		}
		for _, value := range damaged {
			_, err := read(value)
			require.ErrorIs(t, err, store.ErrCorrupt)
		}
	})
}

func TestACountOverItsBoundIsDamage(t *testing.T) {
	fields := record.Read(record.NewValue(0).Count(101))
	require.Zero(t, fields.Count(100))
	require.ErrorIs(t, fields.Close("a count", "key"), store.ErrCorrupt)
}

func TestRangeReadsNumbersInOrderAcrossPages(t *testing.T) {
	disk, numbers := memstore.New(), []uint64{0, 1, 255, 256, 1 << 32, math.MaxUint64}
	for _, n := range numbers {
		require.NoError(t, disk.Apply([]store.Write{{Key: record.Key("a", n), Value: record.Number(n)}, {Key: record.Key("b", n), Value: record.Number(n)}}))
	}
	for pageSize := 1; pageSize <= len(numbers)+1; pageSize++ {
		var got []uint64
		for pair, err := range record.Range(disk, "a", "b", pageSize) {
			require.NoError(t, err)
			got = append(got, record.LastNumber(pair.Key))
		}
		require.Equal(t, numbers, got)
	}
}

func TestAFailedReadIsNotAnAbsentRecord(t *testing.T) {
	disk := memstore.New()
	require.NoError(t, disk.Close())
	_, err := record.GetNumber(disk, "a")
	require.ErrorIs(t, err, store.ErrClosed)
	require.ErrorIs(t, record.Each(disk, "a", func(store.Pair) error { return nil }), store.ErrClosed)
}
