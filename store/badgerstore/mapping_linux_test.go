package badgerstore

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store/engine"
)

func TestOnlyTheValueLogIsReleasedAndOnlyWhileItIsMapped(t *testing.T) {
	linked := filepath.Join(t.TempDir(), "linked")
	require.NoError(t, os.Symlink(t.TempDir(), linked))
	all := newSegments(t.Context(), linked, func(err error) { t.Error(err) })
	s, err := all.create(1)
	require.NoError(t, err)
	at := engine.Address{Segment: 1, Block: 1}
	require.NoError(t, s.put([]engine.Batch{{Address: at, Data: []byte("not yet synced")}}))

	require.True(t, s.valueLog.release())
	var read []byte
	require.NoError(t, all.visit(engine.Extent{Address: at, Length: 14}, func(piece []byte) { read = append(read, piece...) }))
	require.Equal(t, "not yet synced", string(read))

	require.NoError(t, all.closeWritten(s))
	require.False(t, s.valueLog.release())
}
