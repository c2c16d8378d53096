// Orders is an order service and an inventory service that stay in step through
// a Halfway gateway. README.md says how to run it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/halfway/halfway/client"
)

// settings are what every command needs.
type settings struct {
	URL               []string `env:"HALFWAY_URL" help:"The gateway, or several with commas. Without it, one is built and started."`
	Token             string   `env:"HALFWAY_TOKEN" help:"The gateway's admin token, if it has one."`
	Listen            string   `env:"ORDERS_LISTEN" help:"Address to listen on. Default 127.0.0.1:9000 for serve, and a free port for the story."`
	CheckURL          string   `env:"ORDERS_CHECK_URL" help:"Where the gateway reaches this service's /check. Default: at the listen address."`
	Data              string   `env:"ORDERS_DATA" help:"Directory for the SQLite files. Default ./orders-data for serve, and a temporary one for the story."`
	OrdersDatabase    string   `env:"ORDERS_DATABASE" help:"A postgres:// URL for the orders, in place of SQLite."`
	InventoryDatabase string   `env:"INVENTORY_DATABASE" help:"A postgres:// URL for the stock, in place of SQLite."`

	name string // of the topic and of the producer
}

func main() {
	var commands struct {
		Settings settings     `embed:""`
		Story    storyCommand `cmd:"" default:"1" help:"Narrate a commit, a rollback, a crash and a duplicate, then end."`
		Serve    serveCommand `cmd:"" help:"Run the services until stopped."`
		Crash    crashCommand `cmd:"" hidden:""`
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := kong.Parse(&commands, kong.Name("orders"), kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run(&commands.Settings))
}

// connect starts a gateway if the settings name none.
func (s *settings) connect(ctx context.Context) (c *client.Client, stop func(), err error) {
	stop = func() {}
	if len(s.URL) == 0 {
		var url string
		if url, stop, err = startGateway(ctx, s.Data); err != nil {
			return nil, nil, fmt.Errorf("start a gateway: %w", err)
		}
		s.URL = []string{url}
	}
	if c, err = client.New(s.clientConfig()); err != nil {
		stop()
	}
	return c, stop, err
}

func (s *settings) clientConfig() client.Config {
	return client.Config{URLs: s.URL, Token: s.Token, Producer: s.name}
}
