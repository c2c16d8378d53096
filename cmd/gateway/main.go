// Command gateway is Halfway: the server, and the tools that go with it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/halfway/halfway/cmd/gateway/internal/cli"
)

// usageExit is the exit code for a mistake in a flag or a variable.
const usageExit = 80

type commandLine struct {
	Version kong.VersionFlag `help:"Print the version and the commit." env:"-"`

	Serve serveCommand `cmd:"" default:"withargs" help:"Run the gateway. This is the default."`

	Send      cli.Send      `cmd:"" help:"Send a message."`
	Tail      cli.Tail      `cmd:"" help:"Print a topic's messages as they arrive."`
	Tx        cli.Tx        `cmd:"" help:"Find and mend transactions."`
	Probe     cli.Probe     `cmd:"" help:"Test a producer's check endpoint. Exits 0 if it is sound, 1 if not, 2 if it does not answer."`
	Fence     cli.Fence     `cmd:"" help:"Run a producer's fence beside its service, for a gateway that has no database password."`
	Reconcile cli.Reconcile `cmd:"" help:"Compare a producer's fence table with the gateway. Exits 1 if they differ."`
	Health    cli.Health    `cmd:"" help:"Exit 0 if the gateway is ready, else 1."`

	Export cli.Export `cmd:"" help:"Print the producers, topics and groups as YAML, with no secret."`
	Apply  cli.Apply  `cmd:"" help:"Create and change producers, topics and groups to match a YAML file. It deletes nothing."`

	Backup  cli.Backup  `cmd:"" help:"Save one consistent snapshot of a running gateway."`
	Restore cli.Restore `cmd:"" help:"Load a backup into an empty store, and start a new epoch."`
	Verify  cli.Verify  `cmd:"" help:"Check a backup, or the directory of a stopped gateway."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	parser := kong.Must(&commandLine{},
		kong.Name("gateway"),
		kong.Description("Halfway, a transactional messaging gateway: change your database and tell other services, both or neither."),
		kong.DefaultEnvars(envPrefix),
		kong.Vars{"version": "halfway " + version()},
		serveDefaults(),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Help(helpWithServeFlags),
	)
	checkUsage := func(err error) {
		if err != nil {
			parser.Errorf("%s", pointToHelp(err))
			parser.Exit(usageExit)
		}
	}
	unknown, err := cleanEnvironment(parser.Model.Node)
	checkUsage(err)
	parsed, err := parser.Parse(os.Args[1:])
	checkUsage(err)
	parser.FatalIfErrorf(parsed.Run(unknown))
}

// urlWithoutFlag finds a URL that was given without its flag. It may have a password.
var urlWithoutFlag = regexp.MustCompile(`(?s)^(unexpected argument \S*?://).*`)

// pointToHelp ends a mistake in usage with the command that explains it.
func pointToHelp(err error) error {
	mistake, ok := errors.AsType[*kong.ParseError](err)
	if !ok {
		return err
	}
	command := mistake.Context.Model.Node
	if selected := mistake.Context.Selected(); selected != nil && selected != command.DefaultCmd {
		command = selected
	}
	return fmt.Errorf("%s (see '%s --help')", urlWithoutFlag.ReplaceAllString(err.Error(), "$1..."), command.FullPath())
}

// helpWithServeFlags shows the default command's flags under a bare --help,
// since that is where users look for them.
func helpWithServeFlags(options kong.HelpOptions, parsed *kong.Context) error {
	options.Compact = true
	if parsed.Selected() == nil {
		root := parsed.Model.Node
		root.Flags = append(root.Flags, root.DefaultCmd.Flags...)
	}
	return kong.DefaultHelpPrinter(options, parsed)
}
