package cluster

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/store/pgstore"
)

func TestPlanSpreadsEvenlyAndThenMovesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var view pgstore.View
		for i := range 1 + random.IntN(6) {
			view.Nodes = append(view.Nodes, pgstore.Node{ID: fmt.Sprint("node", i)})
		}
		for i := range 1 + random.IntN(20) {
			lease := pgstore.Lease{Position: pgstore.Position{Namespace: fmt.Sprint("namespace", i)}}
			if random.IntN(4) > 0 {
				lease.Owner = view.Nodes[random.IntN(1+random.IntN(len(view.Nodes)))].ID
			}
			view.Leases = append(view.Leases, lease)
		}

		owners, before, after := plan(view), map[string]int{}, map[string]int{}
		moved := map[string]int{}
		for i, lease := range view.Leases {
			owner := owners[lease.Namespace]
			require.NotEmpty(t, owner)
			before[lease.Owner]++
			after[owner]++
			if owner != lease.Owner {
				moved[lease.Owner]++
			}
			view.Leases[i].Owner = owner
		}
		for _, node := range view.Nodes {
			require.InDelta(t, float64(len(view.Leases))/float64(len(view.Nodes)), after[node.ID], 0.999)
			require.Equal(t, max(0, before[node.ID]-after[node.ID]), moved[node.ID], "a node gives up only its excess")
		}
		require.Equal(t, owners, plan(view))
	}
}
