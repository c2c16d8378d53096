package main

import (
	"fmt"
	"os"
	"strings"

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
