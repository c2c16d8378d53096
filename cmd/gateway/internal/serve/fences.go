package serve

import (
	"context"
	"maps"
	"slices"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/cluster"
	"github.com/halfway/halfway/internal/fencedb"
	"github.com/halfway/halfway/store"
)

// fencedHost refuses to delete a namespace that a --fence names. The flag goes by name, so
// the next tenant with that name would get the last one's table, and the messages in its rows.
type fencedHost struct {
	cluster.Host
	fences map[string]map[string]fencedb.Database
}

func (h fencedHost) Delete(ctx context.Context, namespace string) error {
	if producers := slices.Sorted(maps.Keys(h.fences[namespace])); len(producers) > 0 {
		return api.Invalidf("name", "is used by --fence %s/%s: take that away from every gateway first, "+
			"or a new namespace with this name would read that database", namespace, producers[0])
	}
	return h.Host.Delete(ctx, namespace)
}

// warnOfIdleFences catches a mistyped namespace, whose table nothing would ever read.
func (g *gateway) warnOfIdleFences(host cluster.Host) {
	listed, err := host.List()
	for namespace := range g.Fences {
		exists := slices.Contains(listed, api.ListedNamespace{Name: namespace}) || namespace == store.DefaultNamespace
		if err == nil && !exists {
			g.Log.Warn("a --fence names a namespace that does not exist, and does nothing until it is created", "namespace", namespace)
		}
	}
}
