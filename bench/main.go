// Command bench measures the gateway beside its peers, and prints Markdown tables.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/halfway/halfway/bench/internal/proc"
)

type suite struct {
	name string
	run  func(*site) error
}

var suites = []suite{
	{"standard", standardSuite},
	{"sustained", sustainedSuite},
	{"baseline", baselineSuite},
	{"delivery", deliverySuite},
	{"shapes", shapesSuite},
	{"orders", ordersSuite},
	{"backlog", backlogSuite},
	{"ordering", orderingSuite},
	{"fence-recheck", fenceRecheckSuite},
	{"fence-relay", fenceRelaySuite},
	{"fence-idle", fenceIdleSuite},
	{"push", pushSuite},
	{"keyed-tails", keyedTailsSuite},
	{"filter", filterSuite},
	{"calls", callsSuite},
	{"soak", soakSuite},
}

func main() {
	var suiteNames []string
	for _, s := range suites {
		suiteNames = append(suiteNames, s.name)
	}
	var opts options
	cli := kong.Parse(&opts, kong.Name("bench"),
		kong.Description("Measure the gateway beside its peers. Tables go to stdout, progress to stderr."),
		kong.Vars{"suites": strings.Join(suiteNames, ", "), "rows": strings.Join(rowNames(), ", ")})
	cli.FatalIfErrorf(proc.FollowGoRun())

	// The generator spends memory to leave CPU to the server.
	debug.SetGCPercent(400)
	// A closed stdout must not end the process before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cli.FatalIfErrorf(run(ctx, &opts))
}

func run(ctx context.Context, opts *options) error {
	if err := describeMachine(opts.Dir); err != nil {
		return err
	}
	if opts.Token != "" || opts.TLS {
		fmt.Printf("The gateway demands a token: %t. It speaks TLS: %t.\n\n", opts.Token != "", opts.TLS)
	}
	root := &site{ctx: ctx, opts: opts, dir: opts.Dir}
	for _, s := range suites {
		if !slices.Contains(opts.Suites, s.name) && (!slices.Contains(opts.Suites, "all") || s.name == "baseline" && opts.Baseline == "") {
			continue
		}
		if err := root.within(s.run); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func describeMachine(dir string) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("--dir %s: %w", dir, err)
	}
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	cpus, err := system.CPUInfo()
	if err != nil {
		return err
	}
	memory, err := system.Meminfo()
	if err != nil {
		return err
	}
	fmt.Printf("%d cores (%s), %s of memory, %s.\n\n",
		runtime.NumCPU(), cpus[0].ModelName, humanize.IBytes(*memory.MemTotalBytes), runtime.Version())
	if disk.Type == unix.TMPFS_MAGIC {
		fmt.Printf("**%s is in memory, so no sync reaches a disk.** Pass --dir for figures that count.\n\n", dir)
	}
	return nil
}
