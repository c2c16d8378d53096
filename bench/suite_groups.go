package main

import (
	"fmt"
	"math"
	"strconv"

	"github.com/halfway/halfway/bench/internal/report"
)

const (
	idleGroups   = 100
	orderingKeys = 1000
)

// gatewayTrial measures the standard load on a gateway that prepare has set up.
func gatewayTrial(name, title string, sh shape, prepare func(*gateway, *load) error) trial {
	return trial{name, title, func(s *site) (report.Figures, error) {
		g, err := openGateway(s)
		if err != nil {
			return nil, err
		}
		sys := g.system()
		sys.consume = func(l *load) error {
			if err := prepare(g, l); err != nil {
				return err
			}
			return g.consumeBySocket(l)
		}
		return sys.measure(s, sh)
	}}
}

func idleGroupsSuite(s *site) error {
	sh := s.opts.shape()
	withIdle := func(count int) func(*gateway, *load) error {
		return func(g *gateway, l *load) error {
			for i := range count {
				if err := g.putGroup(l.topicList, fmt.Sprint("idle-", i), object{}); err != nil {
					return err
				}
			}
			return nil
		}
	}
	results, err := s.compare("Idle groups: "+sh.String(), []trial{
		gatewayTrial("none", "One group acking", sh, withIdle(0)),
		gatewayTrial("idle", fmt.Sprintf("And %d groups with no member", idleGroups), sh, withIdle(idleGroups)),
	}, loadColumns)
	if err != nil {
		return err
	}
	printTargets(report.AtLeast("With idle groups / without", results.Ratio("idle", "none", throughput), 0.9))
	return nil
}

// stuckKeySuite never acknowledges the first message of one ordering key, so the rest of that key
// pile up behind it.
func stuckKeySuite(s *site) error {
	every := uint64(math.Round(100 / s.opts.StuckPercent))
	isHot := func(seq uint64) bool { return seq%every == 0 }
	flowing := s.opts.shape()
	flowing.fields = func(dst []byte, seq uint64) []byte {
		dst = append(dst, `"orderingKey":"`...)
		if isHot(seq) {
			return append(dst, `hot",`...)
		}
		return append(strconv.AppendUint(dst, seq%orderingKeys, 10), `",`...)
	}
	stuck := flowing
	stuck.stuck = isHot
	longLease := func(g *gateway, l *load) error {
		return g.putGroup(l.topicList, groupName, object{"ackTimeout": "24h"})
	}
	share := 1 / float64(every)
	title := fmt.Sprintf("One ordering key with %.3g%% of the traffic, and about %d others: %s", 100*share, orderingKeys, flowing)
	results, err := s.compare(title, []trial{
		gatewayTrial("flowing", "Every key flows", flowing, longLease),
		gatewayTrial("stuck", "That key is stuck", stuck, longLease),
	}, loadColumns)
	if err != nil {
		return err
	}
	others := results.Ratio("stuck", "flowing", throughput) / (1 - share)
	printTargets(report.AtLeast("The other keys' rate, stuck / flowing", others, 0.9))
	return nil
}
