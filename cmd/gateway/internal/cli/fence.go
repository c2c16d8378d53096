package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/client/fence/fencerun"
	"github.com/halfway/halfway/internal/fencedb"
)

// Fence does over HTTP what --fence does inside a gateway.
type Fence struct {
	Remote
	Database  string `required:"" placeholder:"URL" help:"The producer's PostgreSQL or MySQL database."`
	Producer  string `env:"-" help:"Whose fence it is. Default: the token's producer."`
	FenceKeep string `default:"7d" help:"How long fence rows are kept."`
}

func (f *Fence) Run(ctx context.Context) error {
	database, err := fencedb.Parse(f.Database)
	if err != nil {
		return fmt.Errorf("--database: %w", err)
	}
	keep, err := api.ParseDuration("--fence-keep", f.FenceKeep)
	if err != nil {
		return oneLine(err)
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	gateway, err := f.asProducer(ctx, f.Producer, -1)
	for waited := false; errors.Is(err, client.ErrUnavailable); waited = true {
		if !waited {
			log.Warn("waiting for the gateway", "error", explain(err))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(250 * time.Millisecond):
		}
		gateway, err = f.asProducer(ctx, f.Producer, -1)
	}
	if err != nil {
		return explain(err)
	}
	defer gateway.Close()
	config, closePool := database.Open(keep)
	log.Info("running the fence", "producer", gateway.Producer(), "database", database.String())
	fencerun.NewRunner(config, fencerun.Remote{Client: gateway}, log).Run(ctx)
	return closePool()
}
