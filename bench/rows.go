package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/halfway/halfway/bench/internal/report"
)

type rowKind int

const (
	ours    rowKind = iota // the gateway, driven in some way
	ceiling                // does no work, so it is a yardstick and not a rival
	peer
)

// A row is a system and a way to drive it. A file adds one with `var _ = addRow(row{...})`.
type row struct {
	name, title string
	kind        rowKind
	start       func(*site) (*system, error)
	// producers is its transactions in flight on the standard load, if that is not 64.
	producers int
	// batches marks a row that merges transactions into calls, which is held to twice the best peer.
	batches bool
	// needsTools keeps a row that takes more than Go out of a run that does not name it.
	needsTools bool
	// targets are more targets for the suite of that name.
	targets map[string]func(report.Results) []report.Target
}

var rows []row

func addRow(r row) row {
	rows = append(rows, r)
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.kind, b.kind) })
	return r
}

func rowNames() (names []string) {
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}

// chosenRows are those that --rows names, or else those of the suite's usual ones that need only Go.
func (o *options) chosenRows(usual func(row) bool) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		if slices.Contains(o.Rows, r.name) {
			return false
		}
		return !usual(r) || !slices.Contains(o.Rows, "all") && (len(o.Rows) > 0 || r.needsTools)
	})
}

// trial starts the row's system afresh and measures it under a load.
func (r row) trial(sh shape) trial {
	sh.producers = cmp.Or(sh.producers, r.producers)
	return trial{r.name, r.title, func(s *site) (report.Figures, error) {
		if sh.secured {
			s = s.secured()
		}
		sh := sh
		if sh.retention > 0 && r.kind != ceiling {
			sh.warmup += sh.retention + 2*time.Second
			s = s.with(func(o *options) {
				o.GatewayArg = append([]string{"--retention=" + sh.retention.String()}, o.GatewayArg...)
			})
		}
		sys, err := r.start(s)
		if err != nil {
			return nil, err
		}
		return sys.measure(s, sh)
	}}
}

func trialsOf(chosen []row, sh shape) (trials []trial) {
	for _, r := range chosen {
		trials = append(trials, r.trial(sh))
	}
	return trials
}

// rowTargets gathers what the rows themselves ask of a suite.
func rowTargets(chosen []row, suite string, results report.Results) (targets []report.Target) {
	for _, r := range chosen {
		if more := r.targets[suite]; more != nil {
			targets = append(targets, more(results)...)
		}
	}
	return targets
}
