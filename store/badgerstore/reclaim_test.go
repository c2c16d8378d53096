package badgerstore

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/storetest"
)

func TestDeletedValuesFreeTheDiskAndStayDeleted(t *testing.T) {
	const size, perBatch, total = 64 << 10, 256, 2304 // over two files of the value log
	s := openStill(t, t.TempDir())
	r := newReclaimer(s)
	reclaim := func(need urgency) int64 {
		_, err := r.pass(t.Context(), need)
		require.NoError(t, err)
		require.NoError(t, s.countFiles())
		return s.files.Load().usedBytes
	}
	for i := 0; i < total; i += perBatch {
		put(t, s, i, i+perBatch, size)
	}
	full := reclaim(tight)

	// The first file is not collected while tombstones hide some of the rest of it.
	remove(t, s, 0, 700)
	require.NoError(t, r.flush())
	remove(t, s, 700, 900)
	stuck, err := r.collect(t.Context())
	require.NoError(t, err)
	require.True(t, stuck)
	require.Zero(t, r.copied)
	reclaim(idle)
	require.NotZero(t, r.copied)
	remove(t, s, 900, total-1)
	require.Less(t, reclaim(idle), full/2)

	require.NoError(t, s.Close())
	left, err := openStill(t, s.dir).Scan(store.FirstKey, store.EndKey, total)
	require.NoError(t, err)
	require.Equal(t, 1, len(left))
	require.True(t, bytes.Equal(storetest.Value(total-1, size), left[0].Value))
}

func TestGarbageIsLeftUntilThereIsEnoughEvenAcrossARestart(t *testing.T) {
	const size = 1 << 20
	s := openStill(t, t.TempDir())
	put(t, s, 0, 20, size)
	remove(t, s, 0, 10)
	compacted, err := newReclaimer(s).pass(t.Context(), idle)
	require.NoError(t, err)
	require.Zero(t, compacted)

	require.NoError(t, s.Close())
	s = openStill(t, s.dir)
	remove(t, s, 10, 20)
	compacted, err = newReclaimer(s).pass(t.Context(), idle)
	require.NoError(t, err)
	require.NotZero(t, compacted)
	require.Zero(t, s.garbage.bytes)
}

// This rests on the wording of Badger's log, so it is what an upgrade would break.
func TestCompactionWaitsItsTurn(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 10, 20)
	require.NoError(t, newReclaimer(s).flush())
	require.NotZero(t, s.log.turns)
}

// withFullFile returns a store whose values are in a file that is no longer being written.
func withFullFile(t *testing.T) *Store {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 30, 1<<20)
	require.NoError(t, newReclaimer(s).flush())
	return reopen(t, s)
}

func usedBytes(t *testing.T, s *Store) int64 {
	require.NoError(t, s.countFiles())
	return s.files.Load().usedBytes
}

func TestADeleteThatASlowReaderHeldBackIsNotUndone(t *testing.T) {
	s := withFullFile(t)
	r := newReclaimer(s)
	remove(t, s, 0, 10)
	remove(t, s, 10, 20)
	slowRead := s.timeline.hold()
	remove(t, s, 20, 27)
	_, err := r.pass(t.Context(), idle)
	require.NoError(t, err)
	require.Zero(t, r.copied)
	slowRead.release()
	remove(t, s, 29, 30)
	for range 2 {
		_, err = r.pass(t.Context(), tight)
		require.NoError(t, err)
	}
	require.Equal(t, []string{key(27), key(28)}, keysOf(t, s))
	require.Less(t, usedBytes(t, s), int64(10<<20))
}

func TestAFileOfGarbageGoesWhileWritesGoOn(t *testing.T) {
	s := withFullFile(t)
	remove(t, s, 0, 15)
	remove(t, s, 15, 30)
	require.NoError(t, newReclaimer(s).flush()) // the deletes meet their values, and the collector has not run
	s.garbage = garbage{}
	for i := range levelZeroLimit - 2 {
		put(t, s, 100+i, 101+i, 20)
		s = reopen(t, s)
	}
	require.Greater(t, usedBytes(t, s), int64(30<<20))
	compacted, err := newReclaimer(s).pass(t.Context(), patient)
	require.NoError(t, err)
	require.Zero(t, compacted)
	require.Less(t, usedBytes(t, s), int64(10<<20))
}

func TestReclaimingDoesNotVouchForALoss(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 3, 1000)
	remove(t, s, 0, 1)
	require.NoError(t, s.Close())
	require.NoError(t, os.Remove(filepath.Join(s.dir, witnessFile)))
	s = openStill(t, s.dir)
	_, err := newReclaimer(s).pass(t.Context(), tight)
	require.NoError(t, err)
	require.True(t, reopen(t, s).Unwitnessed)
}

// This too rests on the wording of Badger's log.
func TestTheCollectorRewritesOnlyTheFileThatWasSurveyed(t *testing.T) {
	s := withFullFile(t)
	r := newReclaimer(s)
	remove(t, s, 0, 20)
	require.NoError(t, r.flush())
	file, err := dirtiestFile(s.dir)
	require.NoError(t, err)
	require.ErrorIs(t, r.rewrite(dirtyFile{id: file.id + 1}), errInterrupted)
	require.FileExists(t, file.path(s.dir))
	require.NoError(t, r.rewrite(file))
	require.NoFileExists(t, file.path(s.dir))
}

func TestAValueThatWasWrittenOverDoesNotBlockTheCollector(t *testing.T) {
	s := withFullFile(t)
	r := newReclaimer(s)
	remove(t, s, 0, 20)
	require.NoError(t, r.flush())
	s.garbage = garbage{}
	put(t, s, 20, 21, 10)
	_, err := r.pass(t.Context(), idle)
	require.NoError(t, err)
	require.NoFileExists(t, dirtyFile{id: 1}.path(s.dir))
	require.Len(t, keysOf(t, s), 10)
}

// So does this.
func TestFlatteningEndsWhenTheStoreCloses(t *testing.T) {
	s := withFullFile(t)
	put(t, s, 100, 101, 20)
	s = reopen(t, s)
	closing, stop := context.WithCancel(t.Context())
	stop()
	require.ErrorIs(t, newReclaimer(s).flatten(closing), errInterrupted)
	require.NoError(t, newReclaimer(s).flatten(t.Context()))
	require.Zero(t, s.db.Levels()[0].NumTables)
}

func TestTornCopiesDoNotStopAStart(t *testing.T) {
	s := openStill(t, t.TempDir())
	put(t, s, 0, 10, 64<<10)
	require.NoError(t, s.Close())
	flip(t, only(t, s.dir, "*.vlog"), 96<<10, 0)
	require.Error(t, verifyNewestValues(s.dir, 1))
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, collectingFile), nil, 0o600))
	openStill(t, s.dir)
	require.NoFileExists(t, filepath.Join(s.dir, collectingFile))
}
