package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/halfway/halfway/api"
)

// WatchCluster adds what a gateway on PostgreSQL knows of the others.
func (m *Metrics) WatchCluster(describe func() (api.Cluster, error)) {
	const gauge = prometheus.GaugeValue
	var database family[bool]
	var cluster family[api.Cluster]
	database.add(gauge, "database_reachable", "1 if PostgreSQL answered the latest heartbeat.", flag)
	cluster.add(gauge, "cluster_nodes", "Gateways that hold a lease.", func(c api.Cluster) float64 { return float64(len(c.Nodes)) })
	cluster.add(gauge, "cluster_namespaces_owned", "Namespaces that this gateway owns.", func(c api.Cluster) float64 {
		self := slices.IndexFunc(c.Nodes, func(node api.Node) bool { return node.Self })
		if self < 0 {
			return 0
		}
		return ownedBy(c, c.Nodes[self].ID)
	})
	cluster.add(gauge, "cluster_namespaces_unowned", "Namespaces that no gateway owns.", func(c api.Cluster) float64 { return ownedBy(c, "") })
	cluster.add(gauge, "cluster_last_rewind_timestamp_seconds", "When the database was last found to have lost writes, or 0.", func(c api.Cluster) (latest float64) {
		for _, namespace := range c.Namespaces {
			latest = max(latest, float64(namespace.RewoundAt.Unix()))
		}
		return latest
	})
	m.registry.MustRegister(collector(func(out chan<- prometheus.Metric) {
		described, err := describe()
		if database.collect(out, err == nil); err == nil {
			cluster.collect(out, described)
		}
	}))
}

func ownedBy(cluster api.Cluster, owner string) (count float64) {
	for _, namespace := range cluster.Namespaces {
		count += flag(namespace.Owner == owner)
	}
	return count
}
