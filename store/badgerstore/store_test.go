package badgerstore

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/storetest"
)

var quiet = slog.New(slog.DiscardHandler)

// openStill opens a store whose background work is left to the test.
func openStill(t *testing.T, dir string) *Store {
	s, err := Open(dir, quiet)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	s.stopTending()
	s.tending.Wait()
	return s
}

func reopen(t *testing.T, s *Store) *Store {
	require.NoError(t, s.Close())
	return openStill(t, s.dir)
}

func key(i int) string { return fmt.Sprintf("k%08d", i) }

// put and remove return once Badger holds their writes.
func put(t *testing.T, s *Store, from, to, size int) {
	var writes []store.Write
	for i := from; i < to; i++ {
		writes = append(writes, store.Write{Key: key(i), Value: storetest.Value(i, size)})
	}
	require.NoError(t, s.Apply(writes))
	require.NoError(t, s.drain())
}

func remove(t *testing.T, s *Store, from, to int) {
	var writes []store.Write
	for i := from; i < to; i++ {
		writes = append(writes, store.Write{Key: key(i)})
	}
	require.NoError(t, s.Apply(writes))
	require.NoError(t, s.drain())
}

// crashCopy is the directory as a kill -9 would leave it.
func crashCopy(t *testing.T, dir string) string {
	copied := t.TempDir()
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		data := make([]byte, min(info.Size(), occupied(info)+1<<20, 8<<20)) // the rest of these tests' logs is a hole
		source, err := os.Open(filepath.Join(dir, file.Name()))
		require.NoError(t, err)
		_, err = source.ReadAt(data, 0)
		require.NoError(t, err)
		require.NoError(t, source.Close())
		require.NoError(t, os.WriteFile(filepath.Join(copied, file.Name()), data, 0o600))
		require.NoError(t, os.Truncate(filepath.Join(copied, file.Name()), info.Size()))
	}
	return copied
}

func only(t *testing.T, dir, pattern string) string {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	require.Len(t, paths, 1)
	return paths[0]
}

func head(t *testing.T, path string) []byte {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	data := make([]byte, 2<<20)
	size, _ := file.Read(data)
	return data[:size]
}

func flip(t *testing.T, path string, offset, bit int) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte{head(t, path)[offset] ^ 1<<bit}, int64(offset))
	require.NoError(t, err)
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() store.Store {
		dir := t.TempDir()
		return func() store.Store {
			s, err := Open(dir, quiet)
			require.NoError(t, err)
			return s
		}
	})
}

func TestWritesAreSynced(t *testing.T) {
	require.True(t, openStill(t, t.TempDir()).db.Opts().SyncWrites)
	require.Equal(t, syncEachWrite, journalSync())
}

func TestADirectoryInUseIsRefused(t *testing.T) {
	dir := t.TempDir()
	openStill(t, dir)
	_, err := Open(dir, quiet)
	require.ErrorIs(t, err, ErrLocked)
}

func TestEmptyLogsLeftByACrashAreRemoved(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 10, 500)
	dir := crashCopy(t, s.dir)
	for _, name := range []string{"00002.mem", "000002.vlog"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	require.Equal(t, storetest.Value(9, 500), storetest.Get(t, openStill(t, dir), key(9)))
}

func TestAnErrorThatBadgerOnlyLogsStopsAllWriting(t *testing.T) {
	s := openStill(t, t.TempDir())
	s.db.Opts().Logger.Errorf("Unable to read: Key: %v", "k")
	put(t, s, 0, 1, 10)
	s.db.Opts().Logger.Errorf("Error while curlf sync: %v\n", os.ErrInvalid)
	require.ErrorContains(t, s.Apply([]store.Write{{Key: "k", Value: []byte("v")}}), "curlf sync")
}

func TestARolledBackLogIsRefusedUntilTheLossIsAccepted(t *testing.T) {
	s := openStill(t, t.TempDir())
	for i := range 5 {
		put(t, s, i, i+1, 20)
	}
	dir := crashCopy(t, s.dir)
	log := only(t, dir, "*.mem")
	flip(t, log, bytes.Index(head(t, log), []byte(key(2))), 0)
	for range 2 {
		_, err := Open(dir, quiet)
		require.ErrorIs(t, err, store.ErrCorrupt)
		require.ErrorContains(t, err, "rolled back to commit 2, and 5 were acknowledged")
	}
	require.NoError(t, os.Remove(filepath.Join(dir, witnessFile)))
	accepted := openStill(t, dir)
	require.True(t, accepted.Unwitnessed)
	require.NotNil(t, storetest.Get(t, accepted, key(1)))
}

func TestCommitsLostFromAnOlderLogAreNoticed(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 1, 20)
	s.advance(s.timeline.commit + 1) // as if that commit's log had been cut short
	put(t, s, 1, 2, 20)
	dir := crashCopy(t, s.dir)
	for range 2 {
		_, err := Open(dir, quiet)
		require.ErrorContains(t, err, "commits are missing")
	}
}

func TestAFlippedBitGivesRightDataOrANamedError(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 300, 20)
	put(t, s, 300, 310, 600)
	require.NoError(t, newReclaimer(s).flush())
	s.noteHealth()
	put(t, s, 310, 320, 20)
	journalOnly(t, s, 320, 323)
	want, err := s.Scan(store.FirstKey, store.EndKey, 1000)
	require.NoError(t, err)

	for _, pattern := range []string{"*.sst", "*.vlog", "*.mem", "1.journal", soundFile, "MANIFEST", "KEYREGISTRY", "DISCARD", witnessFile} {
		t.Run(pattern, func(t *testing.T) {
			used := max(16, len(bytes.TrimRight(head(t, only(t, s.dir, pattern)), "\x00")))
			used = min(used, len(head(t, only(t, s.dir, pattern))))
			for _, offset := range []int{0, 11, used / 3, used / 2, used - 9, used - 1} {
				dir := crashCopy(t, s.dir)
				flip(t, only(t, dir, pattern), offset, offset%8)
				var got []store.Pair
				damaged, err := Open(dir, quiet)
				if err == nil {
					got, err = damaged.Scan(store.FirstKey, store.EndKey, 1000)
					require.NoError(t, damaged.Close())
				}
				if err != nil {
					require.ErrorIs(t, err, store.ErrCorrupt, "byte %d", offset)
				} else {
					require.True(t, reflect.DeepEqual(want, got), "byte %d: silent damage", offset)
				}
			}
		})
	}
}

func TestEveryFlippedBitInTheManifestIsNoticed(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 10, 20)
	require.NoError(t, newReclaimer(s).flush())
	require.NoError(t, s.Close())
	manifest := only(t, s.dir, "MANIFEST")
	for offset := range head(t, manifest) {
		for bit := range 8 {
			flip(t, manifest, offset, bit)
			_, err := verifyTables(s.dir, time.Time{})
			require.ErrorIs(t, err, store.ErrCorrupt, "byte %d, bit %d", offset, bit)
			flip(t, manifest, offset, bit)
		}
	}
}

func TestScrubFindsDamageThatComesLater(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 300, 20)
	require.NoError(t, newReclaimer(s).flush())
	require.NoError(t, s.scrub(t.Context()))
	flip(t, only(t, s.dir, "*.sst"), 5000, 3)
	require.ErrorIs(t, s.scrub(t.Context()), store.ErrCorrupt)
}

func TestACrashDuringASnapshotRevivesNothing(t *testing.T) {
	s := openStill(t, t.TempDir())
	r := newReclaimer(s)
	put(t, s, 0, 1, 20)
	_, err := s.Snapshot()
	require.NoError(t, err)
	require.NoError(t, r.flush())
	remove(t, s, 0, 1)
	require.NoError(t, r.flush())
	put(t, s, 1, 2, 20)

	after := openStill(t, crashCopy(t, s.dir))
	require.Nil(t, storetest.Get(t, after, key(0)))
	require.NotNil(t, storetest.Get(t, after, key(1)))
}

func TestADamagedValueCostsNoOther(t *testing.T) {
	const size = 64 << 10
	damage := func(t *testing.T, path string) { flip(t, path, 3*size/2, 0) }

	t.Run("in the newest file", func(t *testing.T) {
		s := openStill(t, t.TempDir())
		put(t, s, 0, 10, size)
		require.NoError(t, s.Close())
		damage(t, only(t, s.dir, "*.vlog"))
		_, err := Open(s.dir, quiet)
		require.ErrorContains(t, err, errValuesAtRisk.Error())
	})

	t.Run("in a file that is due to be collected", func(t *testing.T) {
		s := openStill(t, t.TempDir())
		for i := 0; i < 1280; i += 256 {
			put(t, s, i, i+256, size)
		}
		damage(t, filepath.Join(s.dir, "000001.vlog"))
		remove(t, s, 0, 900)
		_, err := newReclaimer(s).pass(t.Context(), tight)
		require.ErrorContains(t, err, errValuesAtRisk.Error())
		require.True(t, bytes.Equal(storetest.Value(1000, size), storetest.Get(t, s, key(1000))))
	})
}

// This reaches into Badger, so it is what an upgrade would break.
func TestBuilderMemoryIsDropped(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 10, 20)
	require.NoError(t, newReclaimer(s).flush())
	pooled := s.builderPool().Get(0, "")
	require.GreaterOrEqual(t, pooled.Allocated(), uint64(tableBytes))
	s.builderPool().Return(pooled)
	s.dropBuilderMemory()
	require.Less(t, s.builderPool().Get(0, "").Allocated(), uint64(tableBytes))
}

func TestDamageToATableIsFoundAtStartOrRightAfter(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 300, 20)
	require.NoError(t, s.Close())
	flip(t, only(t, s.dir, "*.sst"), 5000, 3)
	for range 2 {
		_, err := Open(s.dir, quiet)
		require.ErrorIs(t, err, store.ErrCorrupt, "the table has changed since the store was sound")
	}

	_, err := verifyTables(s.dir, time.Now().Add(time.Minute))
	require.NoError(t, err, "one that has not is left to the scrub")
	noteSound(s.dir, time.Now().Add(-shortStop))
	require.Zero(t, trustedUntil(s.dir), "unless the stop was long")
}

func TestAfterAScrubFindsDamageTheNextStartReadsEveryTable(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 300, 20)
	s = reopen(t, s)
	require.NotZero(t, trustedUntil(s.dir))
	flip(t, only(t, s.dir, "*.sst"), 5000, 3)
	s.scrubOften(t.Context(), true)
	require.ErrorIs(t, s.Apply(nil), store.ErrCorrupt)
	require.NoError(t, s.Close())
	require.Zero(t, trustedUntil(s.dir))
}

// Badger reuses the file's number, so old pointers lead into the middle of new values.
func TestALostValueLogGivesNamedErrorsAndNoHang(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 50, 300)
	require.NoError(t, s.Close())
	require.NoError(t, os.Remove(only(t, s.dir, "*.vlog")))
	s = openStill(t, s.dir)
	put(t, s, 100, 101, 50_000)
	for i := range 50 {
		_, err := s.Get(key(i))
		require.ErrorIs(t, err, store.ErrCorrupt)
	}
	require.NoError(t, s.Close())
}
