package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/cmd/gateway/internal/settings"
)

// Export prints a namespace's settings.
type Export struct{ Remote }

func (e *Export) Run(ctx context.Context) error {
	return e.with(patience, func(gateway *client.Client) error { return settings.Export(ctx, gateway, os.Stdout) })
}

// Apply makes a namespace's settings those of a file.
type Apply struct {
	File   string `arg:"" help:"YAML as export prints it, or - for standard input."`
	DryRun bool   `env:"-" help:"Show the difference, and change nothing."`
	Remote
}

func (a *Apply) read() (*settings.File, error) {
	name, read := a.File, os.ReadFile
	if name == "-" {
		name, read = "standard input", func(string) ([]byte, error) { return io.ReadAll(os.Stdin) }
	}
	text, err := read(a.File)
	if err != nil {
		return nil, err
	}
	return settings.Read(name, text, os.Getenv)
}

func (a *Apply) Run(ctx context.Context) error {
	file, err := a.read()
	if err != nil {
		return oneLine(fmt.Errorf("%w; nothing was changed", err))
	}
	return a.with(patience, func(gateway *client.Client) error {
		changes, err := file.Plan(ctx, gateway)
		if err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
		for _, change := range changes {
			if !a.DryRun {
				if err := change.Apply(ctx, gateway); err != nil {
					return fmt.Errorf("%w; only what is listed above was changed, and it is safe to apply the file again", err)
				}
			}
			for _, line := range change.Lines {
				fmt.Println(safe(line))
			}
		}
		if len(changes) == 0 {
			note("nothing to change")
		} else if a.DryRun {
			note("a dry run: nothing was changed")
		}
		return nil
	})
}
