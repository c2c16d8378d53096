//go:build integration && linux

package faults_test

import (
	"cmp"
	"flag"
	"maps"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halfway/halfway/e2e/harness/gatewaytest"
	"github.com/halfway/halfway/e2e/harness/gatewaytest/audit"
)

var everyFault = flag.Bool("every-fault", false, "inject faults at every step on every kind of file, and not just the quick selection")

var errorNames = []string{"EDQUOT", "EIO", "ENOMEM", "EACCES"}

// A scenario runs a gateway under a tracer, starts it again without, and checks what it holds.
// It reports whether the fault struck.
type scenario func(*testing.T, *tracer) (struck bool)

// inject runs a scenario once for each fault. With -every-fault, a first run finds the steps
// that there are. Each gets a kill and so many of the errors, and some of its repeats get one of each.
func inject(t *testing.T, run scenario, errorsEach int, quick []fault) {
	faults := quick
	if *everyFault {
		watcher := &tracer{t: t}
		run(t, watcher)
		steps := watcher.steps()
		faults = nil
		for i, s := range slices.SortedFunc(maps.Keys(steps), func(a, b step) int { return cmp.Compare(a.kind+a.call, b.kind+b.call) }) {
			faults = append(faults, fault{s, "SIGKILL", 1})
			for n := range errorsEach {
				faults = append(faults, fault{s, errorNames[(i+n)%len(errorNames)], 1})
			}
			repeats := []int{2}
			switch s.call {
			case "msync", "unlinkat": // these go from file to file
				repeats = []int{2, 3, 4, 5, 6}
			case "pwrite64":
				repeats = []int{20}
			}
			for _, nth := range repeats {
				if nth <= steps[s] {
					faults = append(faults, fault{s, "SIGKILL", nth}, fault{s, errorNames[(i+nth)%len(errorNames)], nth})
				}
			}
		}
		t.Logf("%d steps", len(steps))
	}
	var struck atomic.Int64
	t.Cleanup(func() { t.Logf("%d of %d faults struck", struck.Load(), len(faults)) })
	for _, f := range faults {
		t.Run(f.String(), func(t *testing.T) {
			t.Parallel()
			if run(t, &tracer{fault: f, t: t}) {
				struck.Add(1)
			} else {
				// strace counts for each thread, so a repeat may never come on the same one.
				require.True(t, *everyFault, "the fault never struck")
				t.Log("the fault never struck")
			}
		})
	}
}

// stopTraced ends a gateway that a fault may have ended, or may yet keep from a clean stop.
func stopTraced(g *gatewaytest.Gateway, tr *tracer) (struck bool) {
	g.Signal(syscall.SIGTERM)
	code := g.Wait()
	struck = tr.struck(g)
	require.True(tr.t, struck || code == 0, "it exited with %d, and no fault", code)
	return struck
}

// underLoad has segments filled, sealed, copied forward and removed, and then stops the gateway.
func underLoad(t *testing.T, tr *tracer) bool {
	const firstSegment = 3 // by then there is something to lose
	g := withSmallSegments(t)
	g.Start()
	load, churn := newLoad(t, g, audit.Config{Producers: 4}), newChurn(t, g)
	load.run(10)
	g.Stop()
	if tr.start(g, firstSegment) {
		stopLoad, stopChurn := load.start(), churn.start()
		require.Eventually(t, func() bool {
			return hasExited(g) || removedSegments(g, firstSegment) >= 4 && (*everyFault || tr.struck(g))
		}, gatewaytest.Patience, 10*time.Millisecond)
		stopChurn()
		stopLoad()
	}
	struck := stopTraced(g, tr)
	g.Start()
	load.run(10)
	load.check()
	stopAndVerify(t, g)
	return struck
}

func TestAFaultUnderLoadLosesNothing(t *testing.T) {
	inject(t, underLoad, len(errorNames), []fault{
		{step{"openat", "journal/#"}, "EDQUOT", 1},
		{step{"pwrite64", "journal/#"}, "EIO", 20},
		{step{"pwrite64", "last-batch"}, "EDQUOT", 20},
		{step{"openat", "segments/#/000001.sst"}, "EDQUOT", 1},
		{step{"mmap", "segments/#/000001.vlog"}, "ENOMEM", 1},
		{step{"ftruncate", "segments/#/00001.mem"}, "EDQUOT", 1},
		{step{"renameat", "segments/#/MANIFEST-REWRITE"}, "EACCES", 1},
		{step{"write", "segments/#/MANIFEST"}, "EIO", 1},
		{step{"write", "segments/#/REWRITE-KEYREGISTRY"}, "EDQUOT", 1},
		{step{"mmap", "segments/#/DISCARD"}, "ENOMEM", 1},
		{step{"fsync", "segments/#/SEAL"}, "EIO", 1},
		{step{"msync", ""}, "EIO", 2},

		// The steps of giving space back.
		{step{"write", "segments/#/SEAL"}, "SIGKILL", 1},
		{step{"renameat", "journal/#"}, "SIGKILL", 1},
		{step{"unlinkat", "segments/#"}, "SIGKILL", 3},
	})
}

// inRecovery starts a gateway that was killed under load.
func inRecovery(t *testing.T, tr *tracer) bool {
	g := withSmallSegments(t)
	g.Start()
	load := newLoad(t, g, audit.Config{Producers: 4, LargeBody: 16 << 10})
	stop := load.start()
	load.await(80)
	g.Kill()
	stop()
	tr.start(g, 1)
	struck := stopTraced(g, tr)
	g.Start()
	load.check()
	stopAndVerify(t, g)
	return struck
}

func TestAFaultInRecoveryLosesNothing(t *testing.T) {
	inject(t, inRecovery, 1, []fault{
		{step{"ftruncate", "journal/#"}, "EIO", 1},
		{step{"openat", "segments/#/000001.sst"}, "SIGKILL", 1},
	})
}

func inMigration(t *testing.T, tr *tracer) bool {
	g, ledgers := onKilledDirectory(t), ledgersOf(t, killedDirectory)
	tr.start(g, 1)
	struck := stopTraced(g, tr)
	g.Start()
	checkLedgers(t, g, ledgers)
	stopAndVerify(t, g)
	return struck
}

func TestAFaultInAMigrationLosesNothing(t *testing.T) {
	inject(t, inMigration, 1, []fault{
		{step{"pwrite64", "migrating/new/journal/#"}, "EDQUOT", 1},
		{step{"renameat", "migrating/new/MANIFEST"}, "EIO", 1},
		{step{"renameat", "migrating/new/last-batch"}, "SIGKILL", 1},
		{step{"unlinkat", "1.journal"}, "SIGKILL", 1},
	})
}
