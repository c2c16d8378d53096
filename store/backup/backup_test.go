package backup_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/backup"
	"github.com/halfway/halfway/store/memstore"
	"github.com/halfway/halfway/store/storetest"
)

func filled(t testing.TB, sizes ...int) *memstore.Store {
	source := memstore.New()
	for i, size := range sizes {
		require.NoError(t, source.Apply([]store.Write{{Key: fmt.Sprintf("k%06d", i), Value: storetest.Value(i, size)}}))
	}
	return source
}

func take(t testing.TB, source store.Store, from, to string) []byte {
	snapshot, err := source.Snapshot()
	require.NoError(t, err)
	defer snapshot.Close()
	var file bytes.Buffer
	_, err = backup.Write(&file, snapshot, from, to)
	require.NoError(t, err)
	return file.Bytes()
}

func contents(t testing.TB, from store.Reader) []store.Pair {
	pairs, err := from.Scan(store.FirstKey, store.EndKey, 1<<20)
	require.NoError(t, err)
	return pairs
}

func TestLoadGivesBackEveryRecord(t *testing.T) {
	sizes := []int{6 << 20, 1, 3 << 20, 3 << 20}
	for range 15_000 {
		sizes = append(sizes, 20)
	}
	for _, source := range []*memstore.Store{filled(t), filled(t, sizes...)} {
		target := memstore.New()
		summary, err := backup.Load(bytes.NewReader(take(t, source, store.FirstKey, store.EndKey)), target)
		require.NoError(t, err)
		require.Len(t, contents(t, source), int(summary.Records))
		require.Equal(t, contents(t, source), contents(t, target))
	}
}

func TestEveryCutAndEveryFlippedBitIsRefused(t *testing.T) {
	file := take(t, filled(t, 3, 200, 1), store.FirstKey, store.EndKey)
	refused := func(altered []byte) {
		_, err := backup.Verify(bytes.NewReader(altered))
		require.ErrorIs(t, err, backup.ErrInvalid)
	}
	refused(append(bytes.Clone(file), 0))
	for i := range file {
		refused(file[:i])
		for bit := range 8 {
			altered := bytes.Clone(file)
			altered[i] ^= 1 << bit
			refused(altered)
		}
	}
}

func TestANewerFormatIsRefusedByNumber(t *testing.T) {
	_, err := backup.Verify(bytes.NewReader([]byte("halfway backup 3\n")))
	require.ErrorContains(t, err, "format 3")
}

func FuzzLoad(f *testing.F) {
	f.Add(take(f, filled(f), store.FirstKey, store.EndKey))
	f.Add(take(f, filled(f, 3, 200, 1), store.FirstKey, store.EndKey))
	f.Add([]byte("halfway backup 1\n\x01k\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, file []byte) {
		target := memstore.New()
		summary, err := backup.Load(bytes.NewReader(file), target)
		if err != nil {
			require.ErrorIs(t, err, backup.ErrInvalid)
			return
		}
		require.Len(t, contents(t, target), int(summary.Records))
	})
}
