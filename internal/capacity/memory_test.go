package capacity

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheMemoryLimitFollowsWhatIsLive(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	before := debug.SetMemoryLimit(-1)
	NewBodies()
	require.Equal(t, before, debug.SetMemoryLimit(-1), "budgets leave the process alone")

	LimitGarbage()
	await := func(reached func(limit int64) bool) {
		require.Eventually(t, func() bool {
			runtime.GC()
			return reached(debug.SetMemoryLimit(-1))
		}, time.Minute, time.Millisecond)
	}
	held := make([]byte, softMemory)
	await(func(limit int64) bool { return limit >= softMemory*9/8 })
	runtime.KeepAlive(held)
	await(func(limit int64) bool { return limit == softMemory })
}
