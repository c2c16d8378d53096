package main

// onBadger starts a gateway that is fed by produce and read by the lean WebSocket consumer.
func onBadger(produce func(*gateway, *load) error) func(*site, shape) (*system, error) {
	return func(s *site, sh shape) (*system, error) {
		g, err := openGateway(s, retentionFlags(sh)...)
		if err != nil {
			return nil, err
		}
		return g.systemFedBy(func(l *load) error { return produce(g, l) }), nil
	}
}

// onPostgres starts gateways on one database. The first owns the namespace, and the last takes the load.
func onPostgres(gateways int, produce func(*gateway, *load) error) func(*site, shape) (*system, error) {
	return func(s *site, sh shape) (*system, error) {
		db, err := startPostgres(s, "SELECT")
		if err != nil {
			return nil, err
		}
		var g *gateway
		pids := []int{db.pid}
		for range gateways {
			if g, err = startGateway(s, append(retentionFlags(sh), "--postgres", db.url)...); err != nil {
				return nil, err
			}
			pids = append(pids, g.pids...)
		}
		sys := g.systemFedBy(func(l *load) error { return produce(g, l) })
		sys.serverPIDs = pids
		return sys, nil
	}
}

func retentionFlags(sh shape) []string {
	if sh.retention == 0 {
		return nil
	}
	return []string{"--retention=" + sh.retention.String()}
}

// system drives the gateway by single calls.
func (g *gateway) system() *system { return g.systemFedBy(g.produceSingly) }

func (g *gateway) systemFedBy(produce func(*load) error) *system {
	return &system{
		consume:    g.consumeBySocket,
		produce:    produce,
		unacked:    func(l *load) (int64, error) { return g.lag(l.topicList, groupName) },
		serverPIDs: g.pids,
		expires:    true,
	}
}
