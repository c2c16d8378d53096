package main

import (
	"fmt"
	"time"

	"github.com/halfway/halfway/bench/internal/report"
)

var deliveryRate = report.Metric{Heading: "Deliveries/s", Spread: true}

func fanoutSuite(s *site) error {
	sh := s.opts.shape()
	title := fmt.Sprintf("Fan-out of %s messages: %s", whole(s.opts.Broadcasts), sh)
	results, err := s.compare(title, []trial{
		singleRow.trial(sh),
		{"tails", fmt.Sprintf("Single calls to %s tails", whole(s.opts.Sockets)), fanOut},
	}, []report.Metric{throughput, deliveryRate, latencyP99, serverCPU, serverMemory, generatorCPU})
	if err != nil {
		return err
	}
	ratio := results.Median("tails", deliveryRate) / results.Median(singleRow.name, throughput)
	printTargets(report.AtLeast("Deliveries to tails / single calls", ratio, 20))
	return nil
}

// fanOut runs from the first half until the last tail has the last message.
func fanOut(s *site) (report.Figures, error) {
	g, err := openGateway(s)
	if err != nil {
		return nil, err
	}
	sh, tails := s.opts.shape(), s.opts.Sockets
	sh.topics, sh.total = 1, uint64(s.opts.Broadcasts)
	l := newLoad(s, sh)
	defer l.close()
	// The ledger awaits tails here, not messages: a tail arrives when it has had them all.
	l.committing(turn{end: uint64(tails)})
	l.unconsumed = true
	for tail := range tails {
		socket, err := g.subscribe(l.ctx, "topic="+l.topic(0))
		if err != nil {
			return nil, err
		}
		seen, missing := make([]bool, sh.total), sh.total
		l.spawn(func() error {
			return readFrames(socket, func(frame []byte) error {
				l.heard.Add(1)
				for seq, rest, found := nextSeq(frame); found; seq, rest, found = nextSeq(rest) {
					if seq >= sh.total || seen[seq] {
						return fmt.Errorf("a tail got message %d twice, or before it was sent", seq)
					}
					seen[seq], rest = true, rest[min(len(rest), l.noiseBytes()):]
					if missing--; missing == 0 {
						l.arrived(uint64(tail), now())
					}
				}
				return nil
			})
		})
	}
	var took time.Duration
	figures, err := g.system().observe(l, func() error {
		began := now()
		defer func() { took = now() - began }()
		if err := g.produceSingly(l); err != nil {
			return err
		}
		return l.awaitArrivals()
	})
	if err != nil {
		return nil, err
	}
	figures[deliveryRate] = float64(tails) * float64(sh.total) / took.Seconds()
	return figures, nil
}
