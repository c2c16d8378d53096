package report

import (
	"fmt"
	"io"
	"math"
)

// Target is a figure held to a bound.
type Target struct {
	What     string
	Figure   float64
	relation string
	bound    float64
	met      bool
}

// AtLeast is met at the bound or above.
func AtLeast(what string, figure, bound float64) Target {
	return Target{what, figure, "at least", bound, figure >= bound}
}

// AtMost is met at the bound or below.
func AtMost(what string, figure, bound float64) Target {
	return Target{what, figure, "at most", bound, figure <= bound}
}

// Under is met only below the bound.
func Under(what string, figure, bound float64) Target {
	return Target{what, figure, "under", bound, figure < bound}
}

// Verdict claims nothing for a figure that is missing.
func (t Target) Verdict() string {
	switch {
	case math.IsNaN(t.Figure):
		return "not measured"
	case t.met:
		return "met"
	default:
		return "**lost**"
	}
}

// Targets prints each target with its verdict.
func Targets(w io.Writer, targets ...Target) {
	if len(targets) == 0 {
		return
	}
	var lines [][]string
	for _, t := range targets {
		lines = append(lines, []string{t.What, Number(t.Figure, 2), fmt.Sprint(t.relation, " ", t.bound), t.Verdict()})
	}
	Table(w, []string{"Target", "Measured", "Wanted", "Verdict"}, lines)
}
