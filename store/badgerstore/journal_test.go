package badgerstore

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/storetest"
)

// journalOnly writes each key in a batch of its own, too little to reach Badger.
func journalOnly(t *testing.T, s *Store, from, to int) {
	for i := from; i < to; i++ {
		require.NoError(t, s.Apply([]store.Write{{Key: key(i), Value: storetest.Value(i, 20)}}))
	}
}

// stallSinking starts a new layer, as if Badger never got to commit the last.
func stallSinking(s *Store) {
	s.timeline.sink()
	s.journal.turn()
}

func keysOf(t *testing.T, s *Store) (keys []string) {
	pairs, err := s.Scan(store.FirstKey, store.EndKey, 100)
	require.NoError(t, err)
	for _, pair := range pairs {
		keys = append(keys, pair.Key)
	}
	return keys
}

func TestReadsAndCrashesAgreeWhereverABatchIs(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	s, model := openStill(t, t.TempDir()), storetest.Model{}
	apply := func(size int) {
		var writes []store.Write
		for _, n := range random.Perm(40)[:1+random.IntN(10)] {
			writes = append(writes, store.Write{Key: key(n)})
			if len(writes) == 1 || random.IntN(3) > 0 {
				writes[len(writes)-1].Value, size = storetest.Value(random.Int(), size), 1+random.IntN(400)
			}
		}
		model.Apply(t, s, writes...)
	}
	check := func(r store.Reader, model storetest.Model) {
		model.Check(t, r)
		from, to, limit := key(random.IntN(20)), key(20+random.IntN(20)), 1+random.IntN(12)
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool { return k < from || k >= to })
		pairs, err := r.Scan(from, to, limit)
		require.NoError(t, err)
		require.Len(t, pairs, min(limit, len(want)))
		for i, pair := range pairs {
			require.Equal(t, store.Pair{Key: want[i], Value: model[want[i]]}, pair)
		}
	}
	for round := range 8 {
		snapshots := map[store.Snapshot]storetest.Model{}
		for step := range 30 {
			switch {
			case step == 10 && round%2 == 0:
				require.NoError(t, s.drain())
			case step == 10 && round == 3:
				apply(directBytes)
			case step == 20:
				stallSinking(s)
			}
			apply(30)
			check(s, model)
			if step%7 == 0 {
				snapshot, err := s.Snapshot()
				require.NoError(t, err)
				snapshots[snapshot] = maps.Clone(model)
			}
		}
		for snapshot, then := range snapshots {
			check(snapshot, then)
			check(snapshot, then)
			snapshot.Close()
		}
		s = openStill(t, crashCopy(t, s.dir))
		check(s, model)
	}
}

func TestTheJournalStaysSmall(t *testing.T) {
	s := openStill(t, t.TempDir())
	for i := range 400 {
		require.NoError(t, s.Apply([]store.Write{{Key: "k", Value: storetest.Value(i, 100<<10)}}))
	}
	for _, file := range s.journal.files {
		info, err := file.Stat()
		require.NoError(t, err)
		require.Less(t, info.Size(), int64(maxBytes+1<<20))
	}
	require.NoError(t, s.Close())
	require.Empty(t, head(t, only(t, s.dir, "0.journal")))
}

func TestATornBatchIsDroppedWhole(t *testing.T) {
	s := openStill(t, t.TempDir())
	journalOnly(t, s, 0, 2)
	witnessed := head(t, only(t, s.dir, witnessFile))
	require.NoError(t, s.Apply([]store.Write{{Key: key(0)}, {Key: key(2), Value: []byte("torn")}}))
	dir := crashCopy(t, s.dir)
	require.NoError(t, os.WriteFile(filepath.Join(dir, witnessFile), witnessed, 0o600))
	journal := only(t, dir, "0.journal")
	require.NoError(t, os.Truncate(journal, int64(bytes.Index(head(t, journal), []byte("torn")))))
	require.Equal(t, []string{key(0), key(1)}, keysOf(t, openStill(t, dir)))
}

func TestADamagedJournalIsRefusedUntilTheLossIsAccepted(t *testing.T) {
	for file, damaged := range map[string]int{"0.journal": 1, "1.journal": 4} {
		s := openStill(t, t.TempDir())
		journalOnly(t, s, 0, 3)
		stallSinking(s)
		journalOnly(t, s, 3, 6)
		dir := crashCopy(t, s.dir)
		flip(t, only(t, dir, file), bytes.Index(head(t, only(t, dir, file)), []byte(key(damaged))), 0)
		for range 2 {
			_, err := Open(dir, quiet)
			require.ErrorIs(t, err, store.ErrCorrupt)
		}
		require.NoError(t, os.Remove(filepath.Join(dir, witnessFile)))
		accepted := openStill(t, dir)
		require.True(t, accepted.Unwitnessed)
		require.Len(t, keysOf(t, accepted), damaged, "nothing after the damage is kept")

		journalOnly(t, accepted, 10, 12)
		require.Len(t, keysOf(t, openStill(t, crashCopy(t, dir))), damaged+2, "and it does not come back")
	}
}

func TestWhatAFileHeldBeforeIsNotReadAsABatch(t *testing.T) {
	forger, err := openJournal(t.TempDir())
	require.NoError(t, err)
	defer forger.close()
	require.NoError(t, forger.append(numbered{4, []store.Write{{Key: "forged", Value: []byte{1}}}}))

	s := openStill(t, t.TempDir())
	short := store.Write{Key: "k", Value: []byte{1}}
	// The forged entry lies where the entry of a short batch ends.
	require.NoError(t, s.Apply([]store.Write{{Key: "k", Value: slices.Concat(make([]byte, 1+store.SealBytes), forger.buffer)}}))
	require.NoError(t, s.drain())
	require.NoError(t, s.Apply([]store.Write{short}))
	require.NoError(t, s.drain())
	require.NoError(t, s.Apply([]store.Write{short}))
	require.Equal(t, []string{"k"}, keysOf(t, openStill(t, crashCopy(t, s.dir))))
}

func TestABatchOutlivesAFailureOfBadger(t *testing.T) {
	s := openStill(t, t.TempDir())
	journalOnly(t, s, 0, 2)
	stallSinking(s)
	journalOnly(t, s, 2, 3)
	s.db.Opts().Logger.Errorf("Error while curlf sync: %v\n", os.ErrInvalid)
	require.Error(t, s.drain())
	require.Error(t, s.Apply([]store.Write{{Key: "k", Value: []byte{1}}}))
	require.Len(t, keysOf(t, s), 3)
	require.NoError(t, s.Close())
	require.Len(t, keysOf(t, openStill(t, s.dir)), 3)
}

func TestValuesThatBadgerFailedToSyncComeBackFromTheJournal(t *testing.T) {
	s, body := openStill(t, t.TempDir()), storetest.Value(1, 1000)
	require.NoError(t, s.Apply([]store.Write{{Key: "body", Value: body}}))
	before := crashCopy(t, s.dir)
	require.NoError(t, s.drain())
	dir := crashCopy(t, s.dir)
	for _, unwritten := range []string{"*.vlog", witnessFile} {
		require.NoError(t, os.WriteFile(only(t, dir, unwritten), head(t, only(t, before, unwritten)), 0o600))
	}
	require.Equal(t, body, storetest.Get(t, openStill(t, dir), "body"))
}

// A gateway that was killed leaves this to whichever version starts next.
func TestTheJournalKeepsItsFormat(t *testing.T) {
	const stored = "\x00\x00\x00\x11\x01\x01\x61\x03\x6f\x6e\x65\x01\x62\x03\x74\x77\x6f\xdf\x9e\xd1\xc2" + // a=one, b=two
		"\x00\x00\x00\x08\x02\x01\x61\x00\x06\x43\xd9\x36\x00\x00\x00\x00" // a is deleted
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "1.journal"), []byte(stored), 0o600))
	pairs, err := openStill(t, dir).Scan(store.FirstKey, store.EndKey, 10)
	require.NoError(t, err)
	require.Equal(t, []store.Pair{{Key: "b", Value: []byte("two")}}, pairs)
}
