//go:build unix

package badgerstore

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store"
)

func limit(t *testing.T, resource int, to uint64) {
	var before syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(resource, &before))
	require.NoError(t, syscall.Setrlimit(resource, &syscall.Rlimit{Cur: to, Max: before.Max}))
	t.Cleanup(func() { require.NoError(t, syscall.Setrlimit(resource, &before)) })
}

func TestALimitOnFileSizeIsRefused(t *testing.T) {
	limit(t, syscall.RLIMIT_FSIZE, 1<<40)
	_, err := Open(t.TempDir(), quiet)
	require.ErrorContains(t, err, "ulimit -f")
}

func TestShortOfDescriptorsItWarnsAndThenStopsWriting(t *testing.T) {
	s := openStill(t, t.TempDir())
	open, err := os.ReadDir("/dev/fd")
	require.NoError(t, err)
	leave := func(free int) store.Space {
		limit(t, syscall.RLIMIT_NOFILE, uint64(len(open)+free))
		require.NoError(t, s.countFiles())
		space, err := s.Space()
		require.NoError(t, err)
		return space
	}
	require.False(t, leave(spareFiles+8).FewDescriptors)
	require.True(t, leave(spareFiles-8).FewDescriptors)
	put(t, s, 0, 1, 10)
	leave(spareFiles / 2)
	require.ErrorIs(t, s.Apply([]store.Write{{Key: "k", Value: []byte("v")}}), store.ErrFull)
}
