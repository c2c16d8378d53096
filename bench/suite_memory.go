package main

import (
	"fmt"
	"time"

	"github.com/halfway/halfway/bench/internal/report"
)

const settlingTime = time.Second

var (
	memoryBefore = report.Metric{Heading: "RssAnon MiB without", Decimals: 1}
	memoryAfter  = report.Metric{Heading: "RssAnon MiB with", Decimals: 1}
	bytesEach    = report.Metric{Heading: "Bytes each", Spread: true}
)

func memorySuite(s *site) error {
	sockets, halves := whole(s.opts.Sockets), whole(s.opts.Undecided)
	results, err := s.compare("Memory", []trial{
		{"tails", sockets + " idle tails", idleSockets("topic=idle")},
		{"members", sockets + " idle group members", idleSockets("topic=idle&group=" + groupName)},
		{"halves", halves + " undecided halves, as they came", undecidedHalves(false)},
		{"reloaded", halves + " undecided halves, after a restart", undecidedHalves(true)},
	}, []report.Metric{memoryBefore, memoryAfter, bytesEach})
	if err != nil {
		return err
	}
	printTargets(
		report.Under("KiB an idle tail", results.Median("tails", bytesEach)/1024, 40),
		report.Under("KiB an idle group member", results.Median("members", bytesEach)/1024, 40),
		report.Under("Bytes an undecided half, as they came", results.Median("halves", bytesEach), 300),
		report.Under("Bytes an undecided half, after a restart", results.Median("reloaded", bytesEach), 300),
	)
	return nil
}

func memoryFigures(before, after float64, count int) report.Figures {
	figures := report.Figures{memoryBefore: before / mebibyte, memoryAfter: after / mebibyte}
	if after > before { // or else noise has drowned it, and there is no figure to claim
		figures[bytesEach] = (after - before) / float64(count)
	}
	return figures
}

func (g *gateway) settledAnonBytes() (float64, error) {
	if err := sleep(g.site.ctx, settlingTime); err != nil {
		return 0, err
	}
	return g.anonBytes()
}

func idleSockets(query string) func(*site) (report.Figures, error) {
	return func(s *site) (report.Figures, error) {
		g, err := startGateway(s)
		if err != nil {
			return nil, err
		}
		before, err := g.settledAnonBytes()
		if err != nil {
			return nil, err
		}
		for range s.opts.Sockets {
			socket, err := g.subscribe(s.ctx, query)
			if err != nil {
				return nil, err
			}
			// Reading answers the gateway's pings.
			go func() {
				s.fail(readFrames(socket, func(frame []byte) error { return fmt.Errorf("an idle socket got %.500s", frame) }))
			}()
		}
		after, err := g.settledAnonBytes()
		return memoryFigures(before, after, s.opts.Sockets), err
	}
}

// undecidedHalves compares with a gateway that rolled as many halves back. The store's own
// buffers fill in both, and cancel out.
func undecidedHalves(restart bool) func(*site) (report.Figures, error) {
	return func(s *site) (report.Figures, error) {
		var memory [2]float64
		for i, decision := range []string{"rollback", ""} {
			err := s.within(func(s *site) (err error) {
				memory[i], err = memoryAfterHalves(s, decision, restart)
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		return memoryFigures(memory[0], memory[1], s.opts.Undecided), nil
	}
}

func memoryAfterHalves(s *site, decision string, restart bool) (float64, error) {
	g, err := startGateway(s)
	if err != nil {
		return 0, err
	}
	sh := s.opts.shape()
	sh.decision = func(uint64) string { return decision }
	if err := g.fill(s, sh, s.opts.Undecided); err != nil {
		return 0, err
	}
	if restart {
		if err := g.restart(); err != nil {
			return 0, err
		}
	}
	return g.settledAnonBytes()
}
