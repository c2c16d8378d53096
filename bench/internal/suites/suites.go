// Package suites says what is compared with what, and to which targets.
package suites

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/halfway/halfway/bench/internal/calls"
	"github.com/halfway/halfway/bench/internal/options"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

type suite struct {
	name string
	run  func(*site.Site) error
}

var suites = []suite{
	{"standard", standardSuite},
	{"sustained", sustainedSuite},
	{"delivery", deliverySuite},
	{"shapes", shapesSuite},
	{"orders", ordersSuite},
	{"baseline", baselineSuite},
	{"backlog", backlogSuite},
	{"ordering", orderingSuite},
	{"fence-recheck", fenceRecheckSuite},
	{"fence-relay", fenceRelaySuite},
	{"fence-idle", fenceIdleSuite},
	{"push", pushSuite},
	{"keyed-tails", keyedTailsSuite},
	{"filter", filterSuite},
	{"calls", calls.Run},
	{"soak", soakSuite},
}

// Names are what the command line takes.
func Names() (names []string) {
	for _, s := range suites {
		names = append(names, s.name)
	}
	return names
}

// Run runs those that the options name, each on a site of its own. One that fails does not stop the rest.
func Run(ctx context.Context, opts *options.Options) (failures error) {
	root := site.New(ctx, opts)
	for _, s := range suites {
		if !slices.Contains(opts.Suites, s.name) && (!slices.Contains(opts.Suites, "all") || s.name == "baseline" && opts.Baseline == "") {
			continue
		}
		if err := root.Within(s.run); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
			report.Progress("%s failed", s.name)
		}
		if ctx.Err() != nil {
			break
		}
	}
	return failures
}
