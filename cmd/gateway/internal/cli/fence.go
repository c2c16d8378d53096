package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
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

// asProducer returns a client for the named producer, or else the token's, once the gateway has shown that it exists.
func (r Remote) asProducer(ctx context.Context, name string, retryFor time.Duration) (*client.Client, error) {
	config := client.Config{URLs: r.URL, Token: r.Token, RetryFor: retryFor}
	gateway, err := client.New(config)
	if err != nil {
		return nil, err
	}
	defer gateway.Close()
	var me api.Caller
	if err := gateway.Do(ctx, http.MethodGet, "/me", nil, &me); err != nil {
		return nil, err
	}
	if config.Producer = cmp.Or(name, me.Producer); config.Producer == "" {
		return nil, errors.New("no token names a producer: give --producer")
	}
	if err := api.CheckName("--producer", config.Producer); err != nil {
		return nil, err
	}
	if err := gateway.Do(ctx, http.MethodGet, "/producers/"+config.Producer, nil, nil); err != nil {
		return nil, err
	}
	return client.New(config)
}
