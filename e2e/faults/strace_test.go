//go:build integration && linux

package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

// changingCalls are the system calls that create, write, sync, map, rename or remove a file.
const changingCalls = "openat,mkdirat,linkat,write,pwrite64,ftruncate,truncate,fsync,fdatasync,msync,mmap,renameat,unlinkat"

// step is a system call on a kind of file, which is a path in the data directory with # for a
// segment's number. With no kind it is that call on any file: msync takes none, and some names are random.
type step struct{ call, kind string }

// fault is an error's name, or SIGKILL, at the nth time that a thread takes a step.
type fault struct {
	step
	what string
	nth  int
}

func (f fault) String() string {
	return fmt.Sprintf("%s at %s %d of %s", f.what, f.call, f.nth, strings.ReplaceAll(f.kind, "/", ">"))
}

// tracer runs a gateway under strace, which causes a fault. With the zero fault it only takes notes.
type tracer struct {
	fault
	t           *testing.T
	notes, data string
}

// start has the fault wait for a segment from firstSegment on. It reports whether the gateway came to listen.
func (tr *tracer) start(g *gatewaytest.Gateway, firstSegment int) bool {
	tr.notes, tr.data = filepath.Join(tr.t.TempDir(), "notes"), g.Data
	// With -D the gateway is the child, so signals and the exit code are its own.
	command := []string{"strace", "-D", "-f", "-qq", "-y", "-s0", "-o", tr.notes, "-e", "signal=none"}
	switch tr.what {
	case "":
		command = append(command, "--seccomp-bpf", "-e", "trace="+changingCalls)
	case "SIGKILL": // strace delivers no signal at a stop that seccomp caused
		command = append(command, "-e", "trace="+tr.call, "-e", fmt.Sprintf("inject=%s:signal=SIGKILL:when=%d", tr.call, tr.nth))
	default:
		command = append(command, "--seccomp-bpf", "-e", "trace="+tr.call, "-e", fmt.Sprintf("inject=%s:error=%s:when=%d", tr.call, tr.what, tr.nth))
	}
	for segment := firstSegment; tr.kind != "" && segment < firstSegment+60; segment++ {
		command = append(command, "-P", filepath.Join(g.Data, strings.ReplaceAll(tr.kind, "#", fmt.Sprintf("%010d", segment))))
	}
	plain := g.Command
	defer func() { g.Command = plain }()
	g.Command = slices.Concat(command, plain)
	err := g.TryStart()
	if err != nil {
		require.ErrorContains(tr.t, err, "exited with")
		require.True(tr.t, tr.struck(g), "%s", err)
	}
	return err == nil
}

func (tr *tracer) read() string {
	notes, err := os.ReadFile(tr.notes)
	require.NoError(tr.t, err)
	return string(notes)
}

func hasExited(g *gatewaytest.Gateway) bool {
	select {
	case <-g.Exited():
		return true
	default:
		return false
	}
}

// struck reports whether the fault has happened.
func (tr *tracer) struck(g *gatewaytest.Gateway) bool {
	if tr.what == "SIGKILL" {
		return hasExited(g) && g.Wait() == -1
	}
	return strings.Contains(tr.read(), "(INJECTED)")
}

// steps counts the steps in the notes.
func (tr *tracer) steps() map[step]int {
	counts := map[step]int{}
	segment, random := regexp.MustCompile(`(journal|segments)/\d+`), regexp.MustCompile(`\.MANIFEST\.\d+`)
	line := regexp.MustCompile(`(?m)^\d+ +(\w+)\((?:.*?["<]` + regexp.QuoteMeta(tr.data) + `(.*?)[">])?`)
	notes := tr.read()
	for _, at := range line.FindAllStringSubmatchIndex(notes, -1) {
		switch call := notes[at[2]:at[3]]; {
		case call == "msync":
			counts[step{call: call}]++
		case at[4] < 0:
		case !random.MatchString(notes[at[4]:at[5]]):
			counts[step{call, segment.ReplaceAllString(filepath.Join(".", notes[at[4]:at[5]]), "$1/#")}]++
		case call == "fsync" || call == "renameat":
			counts[step{call: call}]++
		}
	}
	return counts
}
