package main

var (
	singleRow = addRow(row{
		name: "single", title: "Halfway, single calls",
		start: gatewayWith((*gateway).produceSingly),
	})
	batchRow = addRow(row{
		name: "batch", title: "Halfway, `/batch`", producers: batchProducers, batches: true,
		start: gatewayWith((*gateway).produceInBatches),
	})
)

// gatewayWith starts a gateway that is fed by produce and read by the lean WebSocket consumer.
func gatewayWith(produce func(*gateway, *load) error) func(*site) (*system, error) {
	return func(s *site) (*system, error) {
		g, err := openGateway(s)
		if err != nil {
			return nil, err
		}
		return g.systemFedBy(produce), nil
	}
}

// system drives the gateway as the standard load does.
func (g *gateway) system() *system { return g.systemFedBy((*gateway).produceSingly) }

func (g *gateway) systemFedBy(produce func(*gateway, *load) error) *system {
	return &system{
		consume:    g.consumeBySocket,
		produce:    func(l *load) error { return produce(g, l) },
		unacked:    func(l *load) (int64, error) { return g.lag(l.topicList, groupName) },
		serverPIDs: g.pids,
	}
}
