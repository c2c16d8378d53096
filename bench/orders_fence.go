package main

import "net/http"

// ordersByFence has the gateway purge fence rows as soon as it lets messages expire.
func ordersByFence(order func(fencedGateway, *load, *shop) error) func(*site, shape) (*system, error) {
	return func(s *site, sh shape) (*system, error) {
		p, err := openShop(s)
		if err != nil {
			return nil, err
		}
		flags := retentionFlags(sh)
		if sh.retention > 0 {
			flags = append(flags, "--fence-keep="+sh.retention.String())
		}
		f, err := startFenced(s, p.database, flags...)
		if err != nil {
			return nil, err
		}
		sys := f.systemFedBy(func(l *load) error { return order(f, l, p) })
		sys.counters = p.counters
		return sys, nil
	}
}

// orderSingly is what a producer in any language does: a half, its transaction, and a recheck.
func (f fencedGateway) orderSingly(l *load, p *shop) error {
	return f.produceAround(l, func(t turn, txID string) error { return p.place(l, t, fenceInsert, txID) }, http.MethodPost, "/recheck", nil)
}

// orderByClient merges calls. Send tells the gateway of the commit, and the fence stands behind it.
func (f fencedGateway) orderByClient(l *load, p *shop) error {
	return f.sendByClient(l, func(t turn, txID string) error { return p.place(l, t, fenceInsert, txID) })
}
