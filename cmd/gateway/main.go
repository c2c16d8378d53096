// Command gateway is Halfway: the server, and the tools that go with it.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

type commandLine struct {
	Version kong.VersionFlag `help:"Print the version." env:"-"`

	Serve          serveCommand `cmd:"" default:"withargs" help:"Run the gateway. This is the default."`
	clientCommands `embed:""`
	storeCommands  `embed:""`
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	parsed := kong.Parse(&commandLine{},
		kong.Name("gateway"),
		kong.Description("Halfway, a transactional messaging gateway: change your database and tell other services, both or neither."),
		kong.DefaultEnvars("HALFWAY"),
		kong.Vars{"version": "halfway " + version()},
		serveDefaults(),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Help(helpWithServeFlags),
	)
	parsed.FatalIfErrorf(parsed.Run())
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
