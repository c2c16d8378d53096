package calls

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryOperationFrameAndClientMethodIsTimed(t *testing.T) {
	require.NoError(t, checkCoverage(calls, "  tx list    Search."))

	fewer := slices.DeleteFunc(slices.Clone(calls), func(c call) bool {
		return strings.HasPrefix(c.name, "frame drain") || c.name == "GET /me" || c.name == "Client.Stats"
	})
	require.EqualError(t, checkCoverage(fewer, "  tx forget  Forget."), "no call times Client.Stats, GET /me, frame drain, gateway tx forget")
}

func TestCallsRankByTheGrowthThatTheirJobDoesNotExplain(t *testing.T) {
	require.InDelta(t, 3, timing{call{}, []float64{1, 2, 2, 6}}.excess(), 0.001)
	require.InDelta(t, 0.9, timing{call{traits: readsAll | badgerOnly}, []float64{10, 90, math.NaN(), math.NaN()}}.excess(), 0.001)
}
