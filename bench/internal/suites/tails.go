package suites

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

func keyedTailsSuite(s *site.Site) error {
	sh := load.NewShape(s.Options, shortTime)
	sh.Topics, sh.Keys = 1, true
	beside := func(name string, tails int) trial {
		return row{name: name, title: report.Whole(tails) + " tails by key", start: func(s *site.Site, sh load.Shape) (*load.System, error) {
			g, err := gateway.Open(s, gateway.RetentionFlags(sh)...)
			if err != nil {
				return nil, err
			}
			sys := g.System()
			sys.Consume = func(l *load.Load) error { return cmp.Or(openTails(g, l, tails), g.ConsumeBySocket(l)) }
			return sys, nil
		}}.trial(sh)
	}
	results, err := compare(s, "Commits that match no tail: "+sh.String(),
		[]trial{beside("few", max(1, s.Options.Sockets/100)), beside("many", s.Options.Sockets)}, load.LoadColumns)
	if err != nil {
		return err
	}
	report.PrintTargets(report.AtMost("Cost of a commit, many tails / few", results.Ratio("few", "many", load.Throughput), 2))
	return nil
}

// openTails follows keys that no message has.
func openTails(g *gateway.Gateway, l *load.Load, count int) error {
	for tail := range count {
		socket, err := g.Subscribe(l.Ctx, fmt.Sprintf("topic=%s&key=customer-%d", l.Topic(0), tail))
		if err != nil {
			return err
		}
		l.Spawn(func() error {
			return gateway.ReadFrames(socket, func(frame []byte) error {
				if _, _, found := load.NextSeq(frame); found {
					return errors.New("a tail got another key's message")
				}
				return nil
			})
		})
	}
	return nil
}
