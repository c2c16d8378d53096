package gateway

import (
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/postgres"
	"github.com/halfway/halfway/bench/internal/site"
)

// OnBadger starts a gateway that is fed by produce and read by the lean WebSocket consumer.
func OnBadger(produce func(*Gateway, *load.Load) error) func(*site.Site, load.Shape) (*load.System, error) {
	return func(s *site.Site, sh load.Shape) (*load.System, error) {
		g, err := Open(s, RetentionFlags(sh)...)
		if err != nil {
			return nil, err
		}
		return g.SystemFedBy(func(l *load.Load) error { return produce(g, l) }), nil
	}
}

// OnPostgres starts gateways on one database. The first owns the namespace, and the last takes the load.
func OnPostgres(gateways int, produce func(*Gateway, *load.Load) error) func(*site.Site, load.Shape) (*load.System, error) {
	return func(s *site.Site, sh load.Shape) (*load.System, error) {
		db, err := postgres.Start(s, "SELECT")
		if err != nil {
			return nil, err
		}
		var g *Gateway
		pids := []int{db.PID}
		for range gateways {
			if g, err = Start(s, append(RetentionFlags(sh), "--postgres", db.URL)...); err != nil {
				return nil, err
			}
			pids = append(pids, g.PIDs...)
		}
		sys := g.SystemFedBy(func(l *load.Load) error { return produce(g, l) })
		sys.ServerPIDs = pids
		return sys, nil
	}
}

// RetentionFlags make a gateway keep messages for as long as the shape says.
func RetentionFlags(sh load.Shape) []string {
	if sh.Retention == 0 {
		return nil
	}
	return []string{"--retention=" + sh.Retention.String()}
}

// System drives the gateway by single calls.
func (g *Gateway) System() *load.System { return g.SystemFedBy(g.ProduceSingly) }

// SystemFedBy has produce make the load, and one member on each topic acknowledge it.
func (g *Gateway) SystemFedBy(produce func(*load.Load) error) *load.System {
	return &load.System{
		Consume:    g.ConsumeBySocket,
		Produce:    produce,
		Unacked:    func(l *load.Load) (int64, error) { return g.Lag(l.TopicList, load.GroupName) },
		ServerPIDs: g.PIDs,
		Expires:    true,
	}
}
