package suites

import (
	"fmt"
	"strings"
	"time"

	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/bench/internal/site"
)

// shortTime is the usual length of a trial.
const shortTime = 5 * time.Second

// A trial is one line of a table. Each round runs it on a new site.
type trial struct {
	name, title string
	run         func(*site.Site) (report.Figures, error)
}

// rounds runs every trial once a round, so that a slow spell of the machine falls on all alike.
func rounds(s *site.Site, trials []trial, columns []report.Metric) (report.Results, error) {
	results := report.Results{}
	for round := 1; round <= s.Options.Rounds; round++ {
		for _, t := range trials {
			err := s.Within(func(s *site.Site) error {
				figures, err := t.run(s)
				results[t.name] = append(results[t.name], figures)
				return err
			})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", t.title, err)
			}
			report.Progress("round %d of %d: %s: %s", round, s.Options.Rounds, t.title, describe(results[t.name][round-1], columns))
		}
	}
	return results, nil
}

// compare runs the rounds and prints their medians.
func compare(s *site.Site, title string, trials []trial, columns []report.Metric) (report.Results, error) {
	results, err := rounds(s, trials, columns)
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
	report.PrintTable(title, append([]string{fmt.Sprintf("Median of %d", s.Options.Rounds)}, headings(columns)...), lines)
	return results, nil
}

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

func loadTitle(title string, sh load.Shape) string {
	return fmt.Sprintf("%s: %s, %s a round", title, sh, sh.Duration)
}
