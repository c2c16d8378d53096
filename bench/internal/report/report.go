// Package report turns rounds of measurements into Markdown tables.
package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// Metric is a column: something measured, named with its unit.
type Metric struct {
	Heading  string
	Decimals int
	// Spread also shows the lowest and highest round.
	Spread bool
}

// Figures are what one trial measured in one round.
type Figures map[Metric]float64

// Results holds every round of every trial, by the trial's name.
type Results map[string][]Figures

// Median is over the trial's rounds. It is NaN if the trial did not run or did not measure this.
func (r Results) Median(trial string, m Metric) float64 { return Median(r.values(trial, m)) }

// Ratio divides the median of one trial by that of another.
func (r Results) Ratio(trial, base string, m Metric) float64 {
	return r.Median(trial, m) / r.Median(base, m)
}

// Cell shows a median, or nothing if there is none.
func (r Results) Cell(trial string, m Metric) string {
	values := r.values(trial, m)
	cell := Number(Median(values), m.Decimals)
	if m.Spread && len(values) > 1 {
		cell += fmt.Sprintf(" (%s to %s)", Number(slices.Min(values), m.Decimals), Number(slices.Max(values), m.Decimals))
	}
	return cell
}

func (r Results) values(trial string, m Metric) (values []float64) {
	for _, round := range r[trial] {
		if value, measured := round[m]; measured {
			values = append(values, value)
		}
	}
	return values
}

// Median is NaN for no values.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Number groups thousands, and shows NaN as nothing.
func Number(value float64, decimals int) string {
	if math.IsNaN(value) {
		return ""
	}
	return humanize.FormatFloat("#,###."+strings.Repeat("#", decimals), value)
}

// Table prints lines under their headings, padded so that it also reads well in a terminal.
func Table(w io.Writer, headings []string, lines [][]string) {
	widths := make([]int, len(headings))
	for _, line := range append(lines, headings) {
		for i, cell := range line {
			widths[i] = max(widths[i], len([]rune(cell)), 3)
		}
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", width)
	}
	for _, line := range append([][]string{headings, rule}, lines...) {
		for i, cell := range line {
			fmt.Fprintf(w, "| %-*s ", widths[i], cell)
		}
		fmt.Fprintln(w, "|")
	}
	fmt.Fprintln(w)
}
