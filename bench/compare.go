package main

import (
	"fmt"
	"os"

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
			line, last := "", report.Results{t.name: results[t.name][round-1:]}
			for _, column := range columns {
				if cell := last.Cell(t.name, column); cell != "" {
					line += fmt.Sprintf("; %s %s", column.Heading, cell)
				}
			}
			progress("round %d of %d: %s%s", round, s.opts.Rounds, t.title, line)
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
	headings := []string{fmt.Sprintf("Median of %d", s.opts.Rounds)}
	for _, column := range columns {
		headings = append(headings, column.Heading)
	}
	var lines [][]string
	for _, t := range trials {
		line := []string{t.title}
		for _, column := range columns {
			line = append(line, results.Cell(t.name, column))
		}
		lines = append(lines, line)
	}
	printTable(title, headings, lines)
	return results, nil
}

func printTable(title string, headings []string, lines [][]string) {
	fmt.Printf("## %s\n\n", title)
	report.Table(os.Stdout, headings, lines)
}

func printTargets(targets ...report.Target) { report.Targets(os.Stdout, targets...) }
