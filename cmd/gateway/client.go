package main

import "github.com/halfway/halfway/internal/cli"

// clientCommands work through a running gateway, or in its place.
type clientCommands struct {
	Send   cli.Send   `cmd:"" help:"Send a message."`
	Tail   cli.Tail   `cmd:"" help:"Print a topic's messages as they arrive."`
	Tx     cli.Tx     `cmd:"" help:"Find and mend transactions."`
	Probe  cli.Probe  `cmd:"" help:"Test a producer's check endpoint. Exits 0 if it is sound, 1 if not, 2 if it does not answer."`
	Health cli.Health `cmd:"" help:"Exit 0 if the gateway is ready, else 1."`
}
