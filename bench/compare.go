package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/halfway/halfway/bench/internal/report"
)

// A trial is one line of a table. Each round runs it on a new site.
type trial struct {
	name, title string
	run         func(*site) (report.Figures, error)
}

// rounds runs every trial once a round, so that a slow spell of the machine falls on all alike.
func (s *site) rounds(trials []trial, columns []report.Metric) (report.Results, error) {
	results := report.Results{}
	for round := 1; round <= s.opts.Rounds; round++ {
		for _, t := range trials {
			err := s.within(func(s *site) error {
				figures, err := t.run(s)
				results[t.name] = append(results[t.name], figures)
				return err
			})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", t.title, err)
			}
			progress("round %d of %d: %s: %s", round, s.opts.Rounds, t.title, describe(results[t.name][round-1], columns))
		}
	}
	return results, nil
}

// compare runs the rounds and prints their medians.
func (s *site) compare(title string, trials []trial, columns []report.Metric) (report.Results, error) {
	results, err := s.rounds(trials, columns)
	if err != nil {
		return nil, err
	}
	var lines [][]string
	for _, t := range trials {
		line := []string{t.title}
		for _, column := range columns {
			line = append(line, results.Cell(t.name, column))
		}
		lines = append(lines, line)
	}
	printTable(title, append([]string{fmt.Sprintf("Median of %d", s.opts.Rounds)}, headings(columns)...), lines)
	return results, nil
}

// A timer makes one call, and says how long it took.
type timer func() (time.Duration, error)

const leastRepeats = 3

// inTurn gives each timer's median in milliseconds, or NaN for a nil one. After a pass that does
// not count, they take turns at going first, until they have had their repeats or their time.
func inTurn(timers []timer, repeats int, limit time.Duration) (medians []float64, err error) {
	milliseconds := make([][]float64, len(timers))
	for pass, began := 0, now(); pass <= leastRepeats || pass <= repeats && now()-began < limit; pass++ {
		for turn := range timers {
			i := (pass + turn) % len(timers)
			if timers[i] == nil {
				continue
			}
			took, err := timers[i]()
			if err != nil {
				return nil, err
			}
			if pass > 0 {
				milliseconds[i] = append(milliseconds[i], took.Seconds()*1000)
			}
		}
	}
	for _, values := range milliseconds {
		medians = append(medians, report.Median(values))
	}
	return medians, nil
}

func printTable(title string, headings []string, lines [][]string) {
	fmt.Printf("## %s\n\n", title)
	report.Table(os.Stdout, headings, lines)
}

func printTargets(targets ...report.Target) { report.Targets(os.Stdout, targets...) }

func headings(columns []report.Metric) (texts []string) {
	for _, column := range columns {
		texts = append(texts, column.Heading)
	}
	return texts
}

func cells(figures report.Figures, columns []report.Metric) (texts []string) {
	for _, column := range columns {
		texts = append(texts, report.Results{"": {figures}}.Cell("", column))
	}
	return texts
}

// describe puts figures on one line.
func describe(figures report.Figures, columns []report.Metric) string {
	var parts []string
	for i, cell := range cells(figures, columns) {
		if cell != "" {
			parts = append(parts, columns[i].Heading+" "+cell)
		}
	}
	return strings.Join(parts, "; ")
}

func whole(count int) string { return report.Number(float64(count), 0) }
