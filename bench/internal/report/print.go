package report

import (
	"fmt"
	"os"
)

// PrintTable writes a table to stdout, under its title.
func PrintTable(title string, headings []string, lines [][]string) {
	fmt.Printf("## %s\n\n", title)
	Table(os.Stdout, headings, lines)
}

// PrintTargets writes targets to stdout.
func PrintTargets(targets ...Target) { Targets(os.Stdout, targets...) }

// Whole groups the thousands of a count.
func Whole(count int) string { return Number(float64(count), 0) }

// Progress writes a line to stderr.
func Progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
