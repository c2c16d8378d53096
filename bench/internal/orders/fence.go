package orders

import (
	"net/http"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/site"
)

// ByFence has the gateway purge fence rows as soon as it lets messages expire.
func ByFence(order func(gateway.Fenced, *load.Load, *shop) error) func(*site.Site, load.Shape) (*load.System, error) {
	return func(s *site.Site, sh load.Shape) (*load.System, error) {
		p, err := openShop(s)
		if err != nil {
			return nil, err
		}
		flags := gateway.RetentionFlags(sh)
		if sh.Retention > 0 {
			flags = append(flags, "--fence-keep="+sh.Retention.String())
		}
		f, err := gateway.StartFenced(s, "default", p.Database, flags...)
		if err != nil {
			return nil, err
		}
		sys := f.SystemFedBy(func(l *load.Load) error { return order(f, l, p) })
		sys.Counters = p.counters
		return sys, nil
	}
}

// Singly is what a producer in any language does: a half, its transaction, and a recheck.
func Singly(f gateway.Fenced, l *load.Load, p *shop) error {
	return f.ProduceAround(l, func(t load.Turn, txID string) error { return p.place(l, t, gateway.FenceInsert, txID) }, http.MethodPost, "/recheck", nil)
}

// ByClient merges calls. Send tells the gateway of the commit, and the fence stands behind it.
func ByClient(f gateway.Fenced, l *load.Load, p *shop) error {
	return f.SendByClient(l, func(t load.Turn, txID string) error { return p.place(l, t, gateway.FenceInsert, txID) })
}
