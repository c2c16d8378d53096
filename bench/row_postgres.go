package main

import "github.com/halfway/halfway/bench/internal/report"

const (
	postgresRowName  = "postgres"
	forwardedRowName = "postgres-forwarded"
)

var _ = addRow(row{
	name: postgresRowName, title: "Halfway on PostgreSQL, single calls", needsTools: true,
	start: onPostgres(1, (*gateway).produceSingly),
	targets: map[string]func(report.Results) []report.Target{
		"standard": func(results report.Results) []report.Target {
			return []report.Target{report.AtLeast("Single calls, PostgreSQL / Badger", results.Ratio(postgresRowName, singleRow.name, throughput), 0.5)}
		},
	},
})

var _ = addRow(row{
	name: forwardedRowName, title: "Halfway on PostgreSQL, single calls, forwarded", needsTools: true,
	start: onPostgres(2, (*gateway).produceSingly),
})

var postgresBatchRow = addRow(row{
	name: "postgres-batch", title: "Halfway on PostgreSQL, `/batch`", needsTools: true, producers: batchProducers,
	start: onPostgres(1, (*gateway).produceInBatches),
})

// onPostgres starts gateways on one database. The first owns the namespace, and
// the last takes the load.
func onPostgres(gateways int, produce func(*gateway, *load) error) func(*site) (*system, error) {
	return func(s *site) (*system, error) {
		url, pid, err := startPostgres(s, "SELECT")
		if err != nil {
			return nil, err
		}
		var g *gateway
		pids := []int{pid}
		for range gateways {
			if g, err = startGateway(s, "--postgres", url); err != nil {
				return nil, err
			}
			pids = append(pids, g.pids...)
		}
		sys := g.systemFedBy(produce)
		sys.serverPIDs = pids
		return sys, nil
	}
}
