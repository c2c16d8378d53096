// Package storetest holds every store.Store to one contract.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
)

// Run runs the suite. newDisk makes empty storage and returns a function that
// opens a store on it. The suite closes each store before it opens the next.
func Run(t *testing.T, newDisk func(*testing.T) func() store.Store) {
	for name, test := range map[string]func(*testing.T, func() store.Store){
		"random work matches a map":         matchesModel,
		"scan keeps to its bounds":          scanBounds,
		"slices are not shared":             slicesAreNotShared,
		"the largest batches fit":           largestBatches,
		"a bad batch stops all writing":     badBatch,
		"readers see whole batches":         wholeBatches,
		"a closed store answers with error": useAfterClose,
	} {
		t.Run(name, func(t *testing.T) {
			open := newDisk(t)
			test(t, func() store.Store {
				s := open()
				t.Cleanup(func() { assert.NoError(t, s.Close()) })
				return s
			})
		})
	}
}

// Get returns the value of one key, or nil.
func Get(t testing.TB, r store.Reader, key string) []byte {
	t.Helper()
	values, err := r.Get(key)
	require.NoError(t, err)
	return values[0]
}

// Value returns size incompressible bytes that depend only on seed.
func Value(seed, size int) []byte {
	var key [32]byte
	copy(key[:], fmt.Sprint(seed))
	value := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(value)
	return value
}

// Model is what a store should hold.
type Model map[string][]byte

// Apply applies writes to both s and the model.
func (m Model) Apply(t testing.TB, s store.Store, writes ...store.Write) {
	t.Helper()
	require.NoError(t, s.Apply(writes))
	m.Note(writes...)
}

// Note applies writes to the model alone.
func (m Model) Note(writes ...store.Write) {
	for _, w := range writes {
		if w.Value == nil {
			delete(m, w.Key)
		} else {
			m[w.Key] = w.Value
		}
	}
}

// diff reads all of r by Scan and by Get, and describes the first difference.
func (m Model) diff(r store.Reader) (difference string, err error) {
	keys := slices.Sorted(maps.Keys(m))
	pairs, err := r.Scan("", store.EndKey, len(m)+1)
	if err != nil {
		return "", err
	}
	if len(pairs) != len(keys) {
		return fmt.Sprintf("Scan found %d keys, not %d", len(pairs), len(keys)), nil
	}
	values, err := r.Get(keys...)
	if err != nil {
		return "", err
	}
	for i, key := range keys {
		if pairs[i].Key != key || !bytes.Equal(pairs[i].Value, m[key]) || !bytes.Equal(values[i], m[key]) {
			return fmt.Sprintf("key %q is wrong", key), nil
		}
	}
	return "", nil
}

// Check fails the test unless r holds exactly the model.
func (m Model) Check(t testing.TB, r store.Reader) {
	t.Helper()
	difference, err := m.diff(r)
	require.NoError(t, err)
	require.Empty(t, difference)
}

func matchesModel(t *testing.T, open func() store.Store) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Seeded, so that a failure repeats.
	key := func(n int) string { return fmt.Sprintf("key/%03d", n) }
	model := Model{}
	for range 3 {
		s := open()
		model.Check(t, s)
		snapshots := map[store.Snapshot]Model{}
		for step := range 40 {
			var writes []store.Write
			for _, n := range random.Perm(200)[:random.IntN(90)] {
				w := store.Write{Key: key(n)}
				if size := []int{0, 1, 60, 600, 5000}[random.IntN(5)]; size > 0 {
					w.Value = Value(random.Int(), size)
				}
				writes = append(writes, w)
			}
			model.Apply(t, s, writes...)

			keys, want := []string{}, [][]byte{}
			for n := random.IntN(100); n < 220; n += random.IntN(step + 2) {
				asked := key(n)
				if step%3 == 0 {
					asked = key(random.IntN(220))
				}
				keys, want = append(keys, asked), append(want, model[asked])
			}
			got, err := s.Get(keys...)
			require.NoError(t, err)
			require.Equal(t, want, got)

			if step%8 == 0 {
				snapshot, err := s.Snapshot()
				require.NoError(t, err)
				snapshots[snapshot] = maps.Clone(model)
			}
		}
		model.Check(t, s)
		for snapshot, then := range snapshots {
			then.Check(t, snapshot)
			snapshot.Close()
		}
		require.NoError(t, s.Close())
	}
}

func scanBounds(t *testing.T, open func() store.Store) {
	s := open()
	for round := range 20 {
		for _, key := range []string{"a", "a\x00", "a\xff", "b", "bb", "c"} {
			require.NoError(t, s.Apply([]store.Write{{Key: key, Value: Value(round, 8)}}))
		}
	}
	require.NoError(t, s.Apply([]store.Write{{Key: "b"}, {Key: "never there"}}))
	for _, c := range []struct {
		from, to string
		limit    int
		want     []string
	}{
		{"", store.EndKey, 9, []string{"a", "a\x00", "a\xff", "bb", "c"}},
		{"a", store.PrefixEnd("a"), 9, []string{"a", "a\x00", "a\xff"}},
		{"a\x00", "c", 9, []string{"a\x00", "a\xff", "bb"}},
		{"a\x01", "d", 2, []string{"a\xff", "bb"}},
		{"b", "bb", 9, nil},
		{"a", "a", 9, nil},
		{"c", "a", 9, nil},
		{"a", "", 9, nil},
		{"a", "z", 0, nil},
	} {
		pairs, err := s.Scan(c.from, c.to, c.limit)
		require.NoError(t, err)
		var got []string
		for _, p := range pairs {
			got = append(got, p.Key)
			require.Equal(t, Value(19, 8), p.Value)
		}
		require.Equal(t, c.want, got, "%q to %q", c.from, c.to)
	}
	require.Nil(t, Get(t, s, ""))
}

func slicesAreNotShared(t *testing.T, open func() store.Store) {
	s := open()
	batch := func() []store.Write {
		return []store.Write{{Key: "d", Value: Value(1, 40_000)}, {Key: "c", Value: Value(2, 900)}, {Key: "b", Value: Value(3, 9)}, {Key: "a", Value: Value(4, 9)}}
	}
	writes := batch()
	require.NoError(t, s.Apply(writes))
	require.Equal(t, batch(), writes)
	clear(writes)
	for range 2 {
		values, err := s.Get("d", "c", "b", "a", "d")
		require.NoError(t, err)
		for i, w := range append(batch(), batch()[0]) {
			require.Equal(t, w.Value, values[i])
			clear(values[i][:cap(values[i])])
		}
	}
}

func largestBatches(t *testing.T, open func() store.Store) {
	s, model := open(), Model{}
	require.GreaterOrEqual(t, s.MaxWrites(), 8000)
	for _, size := range []int{8, 500, 1000} {
		writes := make([]store.Write, s.MaxWrites())
		for i := range writes {
			writes[i] = store.Write{Key: fmt.Sprintf("%0*d", store.MaxKeyBytes, i), Value: Value(i, size)}
		}
		if size == 1000 {
			for i := range 4 {
				writes[i].Value = Value(i, 6<<20)
			}
		}
		model.Apply(t, s, writes...)
	}
	require.NoError(t, s.Close())
	model.Check(t, open())
}

func badBatch(t *testing.T, open func() store.Store) {
	good := store.Write{Key: "good", Value: []byte("1")}
	for _, bad := range []store.Write{
		{Key: "", Value: good.Value},
		{Key: "\x00own", Value: good.Value},
		{Key: strings.Repeat("k", store.MaxKeyBytes+1)},
		{Key: "empty", Value: []byte{}},
	} {
		s := open()
		require.Error(t, s.Apply([]store.Write{good, bad}))
		require.Error(t, s.Apply([]store.Write{good}))
		require.Nil(t, Get(t, s, good.Key))
		require.NoError(t, s.Close())
	}
}

// wholeBatches also closes the store under its readers.
func wholeBatches(t *testing.T, open func() store.Store) {
	s := open()
	write := func(n int) {
		value := Value(n, 1+n%2*20_000)
		assert.NoError(t, s.Apply([]store.Write{{Key: "a", Value: value}, {Key: "z", Value: value}}))
	}
	write(0)
	read := func() error {
		values, err := s.Get("a", "z")
		if err != nil {
			return err
		}
		pairs, err := s.Scan("a", "zz", 2)
		if err == nil && (!bytes.Equal(values[0], values[1]) || !bytes.Equal(pairs[0].Value, pairs[1].Value)) {
			return errors.New("read half of a batch")
		}
		return err
	}
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			err := read()
			for err == nil {
				err = read()
			}
			assert.ErrorIs(t, err, store.ErrClosed)
		})
	}
	for n := range 30 {
		write(n)
	}
	assert.NoError(t, s.Close())
	readers.Wait()
}

func useAfterClose(t *testing.T, open func() store.Store) {
	s := open()
	wantClosed := func(r store.Reader) {
		_, err := r.Get("a")
		require.ErrorIs(t, err, store.ErrClosed)
		_, err = r.Scan("a", "b", 1)
		require.ErrorIs(t, err, store.ErrClosed)
	}
	early, err := s.Snapshot()
	require.NoError(t, err)
	late, err := s.Snapshot()
	require.NoError(t, err)
	early.Close()
	early.Close()
	wantClosed(early)
	require.Nil(t, Get(t, late, "a"))

	require.NoError(t, s.Close())
	wantClosed(s)
	wantClosed(late)
	late.Close()
	_, err = s.Snapshot()
	require.ErrorIs(t, err, store.ErrClosed)
	require.ErrorIs(t, s.Apply([]store.Write{{Key: "a"}}), store.ErrClosed)
}
