package broker_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/broker"
)

func TestRaisingTheRetentionMakesNothingLookLost(t *testing.T) {
	withRig(t, broker.Config{Retention: time.Hour}, func(t *testing.T, r *rig) {
		remembers := func() time.Duration { return time.Duration(must(r.LookUp(nil, "")).RemembersMs) * time.Millisecond }
		require.NoError(t, r.ReportFenceWork(t.Context(), "default", api.FenceReport{})) // which attaches a fence
		require.Equal(t, time.Hour, remembers())

		r.config.Retention = 5 * time.Hour
		require.NoError(t, r.reopen())
		require.Equal(t, time.Hour, remembers())
		r.wait(time.Hour)
		require.NoError(t, r.reopen())
		require.Equal(t, 2*time.Hour, remembers())
		r.wait(4 * time.Hour)
		require.Equal(t, 5*time.Hour, remembers())

		// A change that comes with a restore hides nothing that the restore lost.
		require.NoError(t, r.Close())
		require.NoError(t, broker.NoteRestore(r.disk, time.Now().Add(-8*time.Hour)))
		r.config.Retention = 24 * time.Hour
		require.NoError(t, r.open())
		require.Equal(t, 8*time.Hour, remembers())
	})
}
