package main

import (
	"context"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/bench/internal/report"
	"github.com/halfway/halfway/client"
)

const clientRowName = "client"

var _ = addRow(row{
	name: clientRowName, title: "Halfway, Go client", producers: 512, batches: true,
	start: gatewayWith((*gateway).produceByClient),
	targets: map[string]func(report.Results) []report.Target{
		"standard": func(results report.Results) []report.Target {
			return []report.Target{report.AtLeast("Go client / single calls", results.Ratio(clientRowName, singleRow.name, throughput), 2)}
		},
		"latency": func(results report.Results) []report.Target {
			return []report.Target{report.Under("p50, Go client / single calls", results.Ratio(clientRowName, singleRow.name, latencyP50), 1.1)}
		},
	},
})

func (e *endpoint) clientConfig() client.Config {
	return client.Config{URLs: []string{e.url.String()}, Token: e.token, TLS: e.tls}
}

// produceByClient has every producer call Send on one shared client.
func (g *gateway) produceByClient(l *load) error {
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
			_, err := c.Send(l.ctx, half, func(context.Context, string) error {
				l.committing(t)
				return nil
			})
			return err
		}, nil
	})
}
