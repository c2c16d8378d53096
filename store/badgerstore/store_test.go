package badgerstore

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/engine"
	"github.com/halfway/halfway/store/storetest"
)

var quiet = slog.New(slog.DiscardHandler)

func openSmall(dir string) (*Store, error) {
	return open(dir, engine.Options{Log: quiet, SegmentBytes: 256 << 10, CheckpointBytes: 64 << 10})
}

func mustOpen(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := openSmall(dir)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// crash stops a store with no last checkpoint, and with its open segment unfinished.
func (s *Store) crash() {
	s.Abandon()
	s.volume.end(store.ErrClosed)
	_ = s.Close()
}

func (s *Store) feedBadger() {
	fed := make(chan struct{})
	s.volume.feeder.flush()
	s.volume.later(func() error {
		close(fed)
		return nil
	})
	<-fed
}

func fill(t *testing.T, s *Store, model storetest.Model, batches, size int) {
	for range batches {
		model.Apply(t, s, store.Write{Key: fmt.Sprintf("key/%05d", len(model)), Value: storetest.Value(len(model), size)})
	}
}

func flip(t *testing.T, path string, at int64) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	defer file.Close()
	one := make([]byte, 1)
	_, err = file.ReadAt(one, at)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte{one[0] ^ 4}, at)
	require.NoError(t, err)
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() store.Store {
		dir := t.TempDir()
		return func() store.Store { return mustOpen(t, dir) }
	})
}

func TestAnUnfinishedSegmentIsBuiltAgainWhateverIsLeftOfIt(t *testing.T) {
	dir, model := t.TempDir(), storetest.Model{}
	for _, spoil := range []func(segment string){
		func(string) {},
		func(segment string) { require.NoError(t, os.RemoveAll(segment)) },
		func(segment string) { flip(t, filepath.Join(segment, "000001.vlog"), 100) },
		func(segment string) {
			require.NoError(t, os.WriteFile(filepath.Join(segment, "00002.mem"), nil, 0o600))
		},
	} {
		s := mustOpen(t, dir)
		model.Check(t, s)
		fill(t, s, model, 3, 5000)
		s.feedBadger()
		s.crash()
		spoil(s.volume.feeder.writing.dir)
	}
	model.Check(t, mustOpen(t, dir))
}

func TestBatchesAreAnsweredReadAndRecoveredWhileBadgerStalls(t *testing.T) {
	dir, model := t.TempDir(), storetest.Model{}
	s := mustOpen(t, dir)
	s.volume.feeder.jobs.add(func() error {
		<-s.volume.alive.Done()
		return nil
	})
	fill(t, s, model, 8, 100_000) // several segments
	model.Check(t, s)
	require.Empty(t, s.volume.segments.beingWritten())
	s.crash()
	model.Check(t, mustOpen(t, dir))
}

func TestBlocksLeaveMemoryOnceBadgerHasThem(t *testing.T) {
	s, model := mustOpen(t, t.TempDir()), storetest.Model{}
	fill(t, s, model, 8, 100_000)
	s.Abandon() // so that no checkpoint adds any
	s.feedBadger()
	require.Empty(t, s.volume.feeder.blocks)
	require.True(t, s.volume.feeder.room.TryAcquire(mostWaitingBytes))
}

func TestACleanStopLeavesAllInBadgerAndFewFilesOpen(t *testing.T) {
	dir, model := t.TempDir(), storetest.Model{}
	s := mustOpen(t, dir)
	fill(t, s, model, 5*openSegments, 100_000)
	require.NoError(t, s.Close())
	require.Less(t, sizeOf(filepath.Join(dir, JournalDir)), int64(8<<10))

	s = mustOpen(t, dir)
	require.Zero(t, s.volume.segments.sealed.Len(), "a start opens no segment")
	model.Check(t, s)
	require.Equal(t, openSegments, s.volume.segments.sealed.Len())
}

// crashedWithThreeBatches returns the journal, and where each of its entries ends.
func crashedWithThreeBatches(t *testing.T, dir string) (journal string, ends []int64) {
	s, model := mustOpen(t, dir), storetest.Model{}
	for range 3 {
		fill(t, s, model, 1, 1000)
		ends = append(ends, s.volume.journal.end)
	}
	s.crash()
	return s.volume.journals.path(1), ends
}

func count(t *testing.T, s *Store) int {
	pairs, err := s.Scan(store.FirstKey, store.EndKey, 100)
	require.NoError(t, err)
	return len(pairs)
}

func setWitness(t *testing.T, dir string, number uint64) {
	w, err := openWitness(filepath.Join(dir, WitnessFile))
	require.NoError(t, err)
	require.NoError(t, w.note(number))
	require.NoError(t, w.close())
}

func TestATornLastBatchIsDropped(t *testing.T) {
	dir := t.TempDir()
	journal, ends := crashedWithThreeBatches(t, dir)
	flip(t, journal, ends[2]-10)
	setWitness(t, dir, 2)
	s := mustOpen(t, dir)
	require.Equal(t, 2, count(t, s))
	require.False(t, s.Unwitnessed)
}

func TestALossInTheJournalIsRefusedUntilTheOperatorAcceptsIt(t *testing.T) {
	for name, c := range map[string]struct {
		entry   int
		witness uint64
	}{
		"the last batch, which was acknowledged":                {2, 3},
		"an earlier one, though the witness was not synced yet": {1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			journal, ends := crashedWithThreeBatches(t, dir)
			flip(t, journal, ends[c.entry]-10)
			setWitness(t, dir, c.witness)
			for range 2 {
				_, err := openSmall(dir)
				require.ErrorIs(t, err, store.ErrCorrupt)
				require.ErrorContains(t, err, WitnessFile)
			}
			require.NoError(t, os.Remove(filepath.Join(dir, WitnessFile)))
			s := mustOpen(t, dir)
			require.True(t, s.Unwitnessed)
			require.Equal(t, c.entry, count(t, s))
		})
	}
}

func TestAStoreWithoutItsJournalIsNotTakenForAnEmptyOne(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	fill(t, s, storetest.Model{}, 1, 1000)
	require.NoError(t, s.Close())
	require.NoError(t, os.RemoveAll(filepath.Join(dir, JournalDir)))
	require.NoError(t, os.Remove(filepath.Join(dir, WitnessFile)))
	_, err := openSmall(dir)
	require.ErrorIs(t, err, store.ErrCorrupt)
	require.DirExists(t, s.volume.segments.path(1))
}

func TestDamageToASealedSegmentGivesRightDataOrIsNamed(t *testing.T) {
	dir, model := t.TempDir(), storetest.Model{}
	s := mustOpen(t, dir)
	fill(t, s, model, 3, 600)
	require.NoError(t, s.Close())
	s = mustOpen(t, dir)
	files, err := filepath.Glob(filepath.Join(s.volume.segments.path(1), "*"))
	require.NoError(t, err)
	for _, path := range files {
		info, err := os.Stat(path)
		require.NoError(t, err)
		for at := int64(0); at < min(info.Size(), 400); at += 3 {
			flip(t, path, at)
			s.volume.segments.forget(1)
			for key, want := range model {
				if got, err := s.Get(key); err != nil {
					require.ErrorIs(t, err, store.ErrCorrupt, "byte %d of %s", at, path)
				} else {
					require.Equal(t, want, got[0])
				}
			}
			flip(t, path, at)
		}
	}
	s.volume.segments.forget(1)
	model.Check(t, s)
}

func TestAStoreWhoseOnlyJournalIsUnreadableIsNotTakenForAnEmptyOne(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	fill(t, s, storetest.Model{}, 1, 1000)
	require.NoError(t, s.Close())
	flip(t, s.volume.journals.path(2), 0)
	require.NoError(t, os.Remove(filepath.Join(dir, WitnessFile)))
	_, err := openSmall(dir)
	require.ErrorIs(t, err, store.ErrCorrupt)
	require.DirExists(t, s.volume.segments.path(1))
}

// Badger maps its files, so it sees damage to an open segment that the seal would have kept from it.
func TestDamageToAnOpenSegmentGivesRightDataOrIsNamed(t *testing.T) {
	dir, model := t.TempDir(), storetest.Model{}
	s := mustOpen(t, dir)
	fill(t, s, model, 6, 600)
	require.NoError(t, s.Close())
	s = mustOpen(t, dir)
	model.Check(t, s)
	first, err := s.volume.segments.find(1)
	require.NoError(t, err)
	// The table's index is left out. For some bits of it Badger ends the process, and then the seal takes over.
	for name, bytes := range map[string]int64{"000001.sst": int64(first.db.Tables()[0].UncompressedSize), "000001.vlog": 100} {
		path := filepath.Join(s.volume.segments.path(1), name)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		require.NoError(t, err)
		for bit := range 8 * bytes {
			at := bit / 8
			_, err = file.WriteAt([]byte{content[at] ^ 1<<(bit%8)}, at)
			require.NoError(t, err)
			for key, want := range model {
				if got, err := s.Get(key); err != nil {
					require.ErrorIs(t, err, store.ErrCorrupt, "bit %d of %s", bit, name)
				} else {
					require.Equal(t, want, got[0])
				}
			}
			_, err = file.WriteAt(content[at:at+1], at)
			require.NoError(t, err)
		}
		require.NoError(t, file.Close())
	}
	model.Check(t, s)
}

func TestADirectoryTakesOneProcessAndOneFormat(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	_, err := openSmall(dir)
	require.ErrorIs(t, err, ErrLocked)
	require.NoError(t, s.Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, FormatFile), fmt.Appendf(nil, formatLayout, 3), 0o600))
	_, err = openSmall(dir)
	require.ErrorContains(t, err, "format 3")
}
