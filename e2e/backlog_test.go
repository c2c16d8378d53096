package e2e

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/api"
	gt "github.com/halfway/halfway/e2e/harness/gatewaytest"
)

func TestAHangingEndpointWithAHugeBacklogDelaysNobodyElse(t *testing.T) {
	t.Parallel()
	halves := 100_000
	if gt.Racing() {
		halves = 5000
	}
	g := startChecking(t)
	gauge := func(name string) float64 {
		found := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(g.Do("GET", "/metrics", nil).Expect(200).Body)
		require.NotNil(t, found, name)
		value, err := strconv.ParseFloat(string(found[1]), 64)
		require.NoError(t, err)
		return value
	}
	stuck := g.Producer("stuck", gt.Hangs)
	g.Producer("healthy", gt.Says("commit"))
	member, _ := g.Subscribe(stockQuery)
	goroutines, heap := gauge("go_goroutines"), gauge("go_memstats_heap_alloc_bytes")
	g.PrepareAll(gt.Names("stuck", halves), `"producer":"stuck"`)
	stuck.AwaitCalls(16)

	// No hanging call ends before the test does, so these waited for none.
	g.Prepare("checked", `"producer":"healthy"`)
	member.Take("checked")
	g.Commit("stuck-4999")
	member.Take("stuck-4999")

	assert.Len(t, stuck.Calls(), 16, "one socket for each of checkConcurrency")
	assert.Equal(t, halves-1, gt.Get[api.Producer](g, "/producers/stuck").Pending)
	assert.Less(t, gauge("go_goroutines"), goroutines+200)
	assert.Less(t, gauge("go_memstats_heap_alloc_bytes"), heap+(512<<20), "garbage and the store's tables included")
}
