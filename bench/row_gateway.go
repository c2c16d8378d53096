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
		sys := g.system()
		sys.produce = func(l *load) error { return produce(g, l) }
		return sys, nil
	}
}

// system drives the gateway as the standard load does.
func (g *gateway) system() *system {
	return &system{consume: g.consumeBySocket, produce: g.produceSingly, unacked: g.lag, serverPIDs: g.pids}
}
