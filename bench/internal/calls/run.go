package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

const (
	repeatsPerRound = 15
	slowCallTime    = 200 * time.Millisecond // a round, for all the stages together
	// largeScale is the second size, as a multiple of the usual one.
	largeScale = 10
)

// A timing is one call's median milliseconds on each stage, or NaN. Each store has two stages: usual, then large.
type timing struct {
	call         call
	milliseconds []float64
}

// Run times everything that a user can ask of the gateway, one call at a time.
func Run(s *site.Site) error {
	stages, err := setStages(s)
	if err != nil {
		return err
	}
	help, err := exec.CommandContext(s.Ctx, stages[0].Binary(), "--help").Output()
	if err != nil {
		return err
	}
	// One call's failure does not cost the others their figures.
	failures := checkCoverage(calls, string(help))
	var timings []timing
	report.Progress("timing %d calls", len(calls))
	for _, c := range calls {
		milliseconds, err := timeCall(s, stages, c)
		if s.Ctx.Err() != nil {
			return context.Cause(s.Ctx)
		}
		if failures = errors.Join(failures, err); err == nil {
			timings = append(timings, timing{c, milliseconds})
		}
	}
	printGrowth(stages, timings, s.Options.Stored)
	return failures
}

func timeCall(s *site.Site, stages []*stage, c call) ([]float64, error) {
	ctx, cancel := context.WithCancel(s.Ctx)
	defer cancel()
	// A stage that hangs would otherwise hold the run for ever.
	defer time.AfterFunc(s.Options.Patience*time.Duration(len(stages)), cancel).Stop()
	timers := make([]timer, len(stages))
	for i, st := range stages {
		timers[i] = st.timer(ctx, c)
	}
	return inTurn(timers, repeatsPerRound*s.Options.Rounds, slowCallTime*time.Duration(s.Options.Rounds))
}

// growth is that of the store whose usual stage is the given one.
func (t timing) growth(usual int) float64 { return t.milliseconds[usual+1] / t.milliseconds[usual] }

func (t timing) allowedGrowth() float64 {
	if t.call.is(readsAll) {
		return largeScale
	}
	return 1
}

// excess is the worst store's growth, over what the call's job explains.
func (t timing) excess() (worst float64) {
	for usual := 0; usual < len(t.milliseconds); usual += 2 {
		if growth := t.growth(usual); growth > worst { // never for NaN
			worst = growth
		}
	}
	return worst / t.allowedGrowth()
}

func printGrowth(stages []*stage, timings []timing, stored int) {
	headings := []string{"Median ms"}
	for usual := 0; usual < len(stages); usual += 2 {
		headings = append(headings, stages[usual].title, stages[usual+1].title, "Growth")
	}
	slices.SortStableFunc(timings, func(a, b timing) int { return cmp.Compare(b.excess(), a.excess()) })
	var lines [][]string
	for _, t := range timings {
		line := []string{"`" + t.call.name + "`"}
		for usual := 0; usual < len(stages); usual += 2 {
			line = append(line, report.Number(t.milliseconds[usual], 2), report.Number(t.milliseconds[usual+1], 2), report.Number(t.growth(usual), 1))
		}
		lines = append(lines, append(line, report.Number(t.allowedGrowth(), 0)))
	}
	title := fmt.Sprintf("One call at a time, with %s transactions and with %d times as much: the worst growth first", report.Whole(stored), largeScale)
	report.PrintTable(title, append(headings, "Expected growth"), lines)
}
