package main

import (
	"context"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
)

func (e *endpoint) clientConfig() client.Config {
	return client.Config{URLs: []string{e.url.String()}, Token: e.token, TLS: e.tls}
}

// produceByClient has every producer call Send on one shared client.
func (g *gateway) produceByClient(l *load) error {
	return g.sendByClient(l, func(t turn, _ string) error {
		l.committing(t)
		return nil
	})
}

// sendByClient runs local as each Send's local transaction.
func (g *gateway) sendByClient(l *load, local func(t turn, txID string) error) error {
	config := g.clientConfig()
	config.RetryFor = -1
	c, err := client.New(config)
	if err != nil {
		return err
	}
	defer c.Close()
	return l.produce(l.producers, 1, func() (transact, error) {
		var body []byte
		return func(t turn) error {
			body = l.appendBody(body[:0], t.first)
			half := api.Half{Topic: l.topic(t.first), Body: body}
			if l.ids {
				half.TxID = new(string(appendRandomID(nil)))
			}
			if l.keys {
				half.Key = string(appendKey(nil, t.first))
			}
			_, err := c.Send(l.ctx, half, func(_ context.Context, txID string) error { return local(t, txID) })
			return err
		}, nil
	})
}
