package gateway

import (
	"context"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/client"
)

// ClientConfig points the Go client at the endpoint.
func (e *Endpoint) ClientConfig() client.Config {
	return client.Config{URLs: []string{e.URL.String()}, Token: e.Token}
}

// ProduceByClient has every producer call Send on one shared client.
func (g *Gateway) ProduceByClient(l *load.Load) error {
	return g.SendByClient(l, noLocalWork(l))
}

// SendByClient runs local as each Send's local transaction.
func (g *Gateway) SendByClient(l *load.Load, local func(t load.Turn, txID string) error) error {
	config := g.ClientConfig()
	config.RetryFor = -1
	c, err := client.New(config)
	if err != nil {
		return err
	}
	defer c.Close()
	return l.Produce(l.Producers, 1, func() (load.Transact, error) {
		var body []byte
		return func(t load.Turn) error {
			body = l.AppendBody(body[:0], t.First)
			half := api.Half{Topic: l.Topic(t.First), Body: body}
			if l.IDs {
				half.TxID = new(string(load.AppendRandomID(nil)))
			}
			if l.Keys {
				half.Key = string(load.AppendKey(nil, t.First))
			}
			_, err := c.Send(l.Ctx, half, func(_ context.Context, txID string) error { return local(t, txID) })
			return err
		}, nil
	})
}
