//go:build unix

// Package doctest runs the code blocks of a Markdown page as a reader would.
package doctest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// Blocks returns a page's code blocks in order, with the replacements made.
func Blocks(t testing.TB, page string, moved *strings.Replacer) (blocks []string) {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, moved.Replace(match[1]))
	}
	return blocks
}

// Terminal is where the reader types: a directory, and variables that are added to the test's own.
type Terminal struct {
	Dir string
	Env []string
}

// command ends with the test, and so do its children.
func (term Terminal) command(t testing.TB, name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), name, args...)
	command.Dir, command.SysProcAttr = term.Dir, &syscall.SysProcAttr{Setpgid: true}
	command.Env = append(append(command.Environ(), "no_proxy=*"), term.Env...)
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}

// Try runs shell lines up to the first that fails, and returns all that they printed.
func (term Terminal) Try(t testing.TB, lines string) (string, error) {
	output, err := term.command(t, "sh", "-e", "-c", lines).CombinedOutput()
	return string(output), err
}

// Paste is Try for lines that must succeed.
func (term Terminal) Paste(t testing.TB, lines string) string {
	t.Helper()
	output, err := term.Try(t, lines)
	require.NoError(t, err, "%s\n%s", lines, output)
	return output
}

// Await repeats shell lines until they succeed.
func (term Terminal) Await(t testing.TB, lines string) {
	t.Helper()
	require.Eventually(t, func() bool {
		_, err := term.Try(t, lines)
		return err == nil
	}, gatewaytest.Patience, 50*time.Millisecond, lines)
}

// Start runs a program until the test ends. Each call of nextLine waits for one more line of its output.
func (term Terminal) Start(t testing.TB, name string, args ...string) (nextLine func() string) {
	command := term.command(t, name, args...)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	command.Stderr = command.Stdout
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_, _ = io.Copy(io.Discard, output)
		_ = command.Wait()
	})
	lines := bufio.NewScanner(output)
	return func() string {
		t.Helper()
		require.True(t, lines.Scan(), "%s %q has ended", name, args)
		return lines.Text()
	}
}

// Serve runs shell lines that start a gateway, and waits until it listens.
func (term Terminal) Serve(t testing.TB, lines string) {
	nextLine := term.Start(t, "sh", "-c", lines)
	for line := nextLine(); !strings.Contains(line, "msg=listening"); line = nextLine() {
		t.Log(line)
	}
}
