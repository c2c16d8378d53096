package cluster

import (
	"cmp"
	"slices"

	"github.com/halfway/halfway/store/pgstore"
)

// plan says who should own each namespace: an even spread, with the fewest
// moves. Every node works it out from the same view, and does its own part.
func plan(view pgstore.View) map[string]string {
	owners := map[string]string{}
	if len(view.Nodes) == 0 {
		return owners
	}
	owned := map[string]int{}
	for _, lease := range view.Leases {
		owned[lease.Owner]++
	}
	// Those that own most keep the remainder. Among equals the newest does, since
	// in a rolling restart it has had its turn.
	nodes := slices.DeleteFunc(slices.Clone(view.Nodes), func(node pgstore.Node) bool { return node.Leaving })
	if len(nodes) == 0 { // the last ones serve until they stop
		nodes = slices.Clone(view.Nodes)
	}
	slices.SortStableFunc(nodes, func(a, b pgstore.Node) int {
		return cmp.Or(cmp.Compare(owned[b.ID], owned[a.ID]), b.StartedAt.Compare(a.StartedAt))
	})
	room := map[string]int{}
	for i, node := range nodes {
		if room[node.ID] = len(view.Leases) / len(nodes); i < len(view.Leases)%len(nodes) {
			room[node.ID]++
		}
	}
	var unassigned []string
	for _, lease := range view.Leases {
		if room[lease.Owner] > 0 {
			room[lease.Owner]--
			owners[lease.Namespace] = lease.Owner
		} else {
			unassigned = append(unassigned, lease.Namespace)
		}
	}
	for _, node := range nodes {
		for ; room[node.ID] > 0; room[node.ID]-- {
			owners[unassigned[0]], unassigned = node.ID, unassigned[1:]
		}
	}
	return owners
}
