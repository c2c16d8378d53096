// Command bench measures the gateway beside its peers, and prints Markdown tables.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/halfway/halfway/bench/internal/options"
	"github.com/halfway/halfway/bench/internal/proc"
	"github.com/halfway/halfway/bench/internal/suites"
)

func main() {
	var opts options.Options
	cli := kong.Parse(&opts, kong.Name("bench"),
		kong.Description("Measure the gateway beside its peers. Tables go to stdout, progress to stderr."),
		kong.Vars{"suites": strings.Join(suites.Names(), ", "), "rows": strings.Join(suites.RowNames(), ", ")})
	cli.FatalIfErrorf(proc.FollowGoRun())

	// The generator spends memory to leave CPU to the server.
	debug.SetGCPercent(400)
	// A closed stdout must not end the process before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cli.FatalIfErrorf(describeMachine(opts.Dir))
	cli.FatalIfErrorf(suites.Run(ctx, &opts))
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
