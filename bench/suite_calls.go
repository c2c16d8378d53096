package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/halfway/halfway/bench/internal/report"
)

const (
	callsPerRound = 5
	slowCallTime  = 100 * time.Millisecond // a round, for all the columns together
	slowestShown  = 10
)

var bodySizes = []int{100, 16 << 10, 1 << 20}

// A timing is one call with one size of body: its median milliseconds on each stage, or NaN.
type timing struct {
	call         call
	bodyBytes    int
	milliseconds []float64
}

// callsSuite times everything that a user can ask of the gateway, one call at a time.
func callsSuite(s *site) error {
	if err := checkCoverage(calls); err != nil {
		return err
	}
	stages, err := setStages(s)
	if err != nil {
		return err
	}
	var timings []timing
	// Size by size, so that large bodies do not swell the store under the other calls.
	for i, bodyBytes := range bodySizes {
		progress("timing calls with bodies of %s", byteSize(bodyBytes))
		for _, c := range calls {
			if i > 0 && !c.is(sized) || c.is(fenced) && stages[0].fence == nil {
				continue
			}
			t := timing{call: c, bodyBytes: bodyBytes}
			if t.milliseconds, err = timeCall(s, stages, c, bodyBytes); err != nil {
				return err
			}
			timings = append(timings, t)
		}
	}
	printCalls(stages, timings, s.opts.Stored/100)
	printSlowest(stages, timings)
	return nil
}

func timeCall(s *site, stages []*stage, c call, bodyBytes int) ([]float64, error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.opts.Patience)
	defer cancel()
	timers := make([]timer, len(stages))
	for i, st := range stages {
		timers[i] = st.timer(ctx, c, bodyBytes)
	}
	return inTurn(timers, callsPerRound*s.opts.Rounds, slowCallTime*time.Duration(s.opts.Rounds))
}

func printCalls(stages []*stage, timings []timing, stored int) {
	headings := []string{"Median ms; three are for bodies of 100 B / 16 KiB / 1 MiB"}
	for _, st := range stages {
		headings = append(headings, st.title)
	}
	var lines [][]string
	for _, t := range timings {
		name := "`" + t.call.name + "`"
		at := slices.IndexFunc(lines, func(line []string) bool { return line[0] == name })
		if at < 0 {
			at, lines = len(lines), append(lines, append([]string{name}, make([]string, len(stages))...))
		}
		for i, milliseconds := range t.milliseconds {
			cell := &lines[at][i+1]
			*cell = strings.TrimPrefix(*cell+" / "+report.Number(milliseconds, 2), " / ")
		}
	}
	printTable(fmt.Sprintf("One call at a time, with %s transactions stored", whole(stored)), headings, lines)
}

// printSlowest ranks each call by its worst cell. Starting a process costs more than most calls,
// so subcommands are ranked apart.
func printSlowest(stages []*stage, timings []timing) {
	halves := map[int]float64{}
	for _, t := range timings {
		if t.call.name == plainHalf {
			halves[t.bodyBytes] = t.milliseconds[0]
		}
	}
	worst := func(t timing) float64 { return slices.MaxFunc(t.milliseconds, cmp.Compare) } // NaN compares low
	ratio := func(t timing) float64 { return worst(t) / halves[t.bodyBytes] }
	timings = slices.SortedStableFunc(slices.Values(timings), func(a, b timing) int { return cmp.Compare(ratio(b), ratio(a)) })
	for _, kind := range []string{"calls", "subcommands"} {
		var lines [][]string
		for _, t := range timings {
			if len(lines) == slowestShown || strings.HasPrefix(t.call.name, "gateway ") != (kind == "subcommands") {
				continue
			}
			name := "`" + t.call.name + "`"
			if t.call.is(sized) {
				name += ", " + byteSize(t.bodyBytes).String()
			}
			where := stages[slices.Index(t.milliseconds, worst(t))].title
			lines = append(lines, []string{name, where, report.Number(worst(t), 2), report.Number(ratio(t), 1)})
		}
		printTable("The slowest "+kind, []string{"Call", "Worst on", "ms", "Times `" + plainHalf + "` of that size, on " + stages[0].title}, lines)
	}
}
