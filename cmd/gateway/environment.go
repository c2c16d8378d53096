package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

const (
	envPrefix = "HALFWAY"
	dataEnv   = "HALFWAY_DATA"
)

var (
	quoted     = regexp.MustCompile(`^(?s:"(.*)"|'(.*)')$`)
	comment    = regexp.MustCompile(`(^|\s)#(\s|$)|\s#`)
	unexpanded = regexp.MustCompile(`\$(\{\w+(:?-.*)?\}|\(\w+\))|^\$[A-Z_]+$`)
	// Kubernetes sets these for each Service whose name starts with "halfway".
	serviceLink = regexp.MustCompile(`_(SERVICE_(HOST|PORT(_\w+)?)|PORT_\d+_\w+)=|_PORT=\w+://`)
)

// neverEmpty are left empty, for their flags to refuse. If a script has failed to
// fill them in, their defaults would be a nasty surprise: no login, or an empty store.
var neverEmpty = []string{"HALFWAY_ADMIN_TOKEN", dataEnv}

// unknownVariables are the HALFWAY_ variables that no command reads, such as mistyped ones.
type unknownVariables []string

// cleanEnvironment makes the flags' variables what a shell would have made of an
// env file. Docker and Kubernetes pass on its quotes, line endings and BOM as they are.
func cleanEnvironment(commands *kong.Node) (unknown unknownVariables, err error) {
	known := variablesOf(commands)
	for _, entry := range os.Environ() {
		rawName, raw, _ := strings.Cut(entry, "=")
		name := trim(rawName)
		if !slices.Contains(known, name) {
			if strings.HasPrefix(strings.ToUpper(name), envPrefix+"_") && !serviceLink.MatchString(entry) {
				unknown = append(unknown, name)
			}
			continue
		}
		value, err := cleanValue(name, raw)
		if err != nil {
			return nil, err
		}
		if value == "" && !slices.Contains(neverEmpty, name) {
			err = os.Unsetenv(name)
		} else {
			err = os.Setenv(name, value)
		}
		if err != nil {
			return nil, err
		}
	}
	return unknown, nil
}

func variablesOf(command *kong.Node) (names []string) {
	for _, flag := range command.Flags {
		names = append(names, flag.Envs...)
	}
	for _, child := range command.Children {
		names = append(names, variablesOf(child)...)
	}
	return names
}

// cleanValue never quotes the value in an error, since it may be a secret.
func cleanValue(name, raw string) (string, error) {
	value := trim(raw)
	if inner := quoted.FindStringSubmatch(value); inner != nil {
		value = inner[1] + inner[2]
	} else if comment.MatchString(value) {
		return "", fmt.Errorf("%s seems to end in a comment: put that on a line of its own, or quote the value", name)
	}
	switch {
	case unexpanded.MatchString(value) && !strings.HasPrefix(trim(raw), "'"):
		return "", fmt.Errorf("%s names another variable, which nothing has expanded: define that variable first, or put the value in single quotes if it is meant as it stands", name)
	case name == dataEnv && value != raw && exists(raw) && !sameFile(raw, value):
		return "", fmt.Errorf("%s is read as %q, but there is a directory %q: rename that one, so that its data is not left behind", name, value, raw)
	}
	return value, nil
}

func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// sameFile is true on Windows for names that differ only in trailing spaces.
func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
