package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/halfway/halfway/bench/internal/report"
)

// filterSuite uses a filter that takes every message, which is the dearest case:
// each body is read once to be judged, and once more to be sent.
func filterSuite(s *site) error {
	sh, count := s.opts.shape(shortTime).withTopics(), s.opts.Drain
	sh.asOrder = true
	g, err := storeBacklog(s, sh, count)
	if err != nil {
		return err
	}
	drain := func(filter string) func(*site) (report.Figures, error) {
		return func(*site) (report.Figures, error) {
			return g.briefly(func(float64) (report.Figures, error) {
				figures, err := g.system().consumeStored(s, sh, count, func(l *load) error {
					if err := g.putGroup(l.topicList, groupName, object{"filter": filter}); err != nil {
						return err
					}
					return g.consumeBySocket(l)
				})
				if err != nil {
					return nil, err
				}
				return figures, g.deleteGroup(sh.topicNames(), groupName)
			})
		}
	}
	results, err := s.compare(fmt.Sprintf("Draining %s messages through a filter: %s", whole(count), sh), []trial{
		{"plain", "No filter", drain("")},
		{"filtered", "A filter on two fields", drain("body.amount > 100 && body.region == 'eu'")},
	}, rateColumns)
	if err != nil {
		return err
	}
	printTargets(report.AtLeast("Drain with a filter / without", results.Ratio("filtered", "plain", throughput), 0.334))
	return nil
}

func keyedTailsSuite(s *site) error {
	sh := s.opts.shape(shortTime)
	sh.topics, sh.keys = 1, true
	beside := func(name string, tails int) trial {
		return row{name: name, title: whole(tails) + " tails by key", start: func(s *site, sh shape) (*system, error) {
			g, err := openGateway(s, retentionFlags(sh)...)
			if err != nil {
				return nil, err
			}
			sys := g.system()
			sys.consume = func(l *load) error { return cmp.Or(openTails(g, l, tails), g.consumeBySocket(l)) }
			return sys, nil
		}}.trial(sh)
	}
	results, err := s.compare("Commits that match no tail: "+sh.String(),
		[]trial{beside("few", max(1, s.opts.Sockets/100)), beside("many", s.opts.Sockets)}, loadColumns)
	if err != nil {
		return err
	}
	printTargets(report.AtMost("Cost of a commit, many tails / few", results.Ratio("few", "many", throughput), 2))
	return nil
}

// openTails follows keys that no message has.
func openTails(g *gateway, l *load, count int) error {
	for tail := range count {
		socket, err := g.subscribe(l.ctx, fmt.Sprintf("topic=%s&key=customer-%d", l.topic(0), tail))
		if err != nil {
			return err
		}
		l.spawn(func() error {
			return readFrames(socket, func(frame []byte) error {
				if _, _, found := nextSeq(frame); found {
					return errors.New("a tail got another key's message")
				}
				return nil
			})
		})
	}
	return nil
}
