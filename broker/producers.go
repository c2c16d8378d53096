package broker

import (
	"cmp"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/writer"
	"github.com/halfway/halfway/txn"
	"github.com/halfway/halfway/webhook"
)

// PutProducer registers a producer, or replaces its settings.
func (b *Broker) PutProducer(name string, sent api.ProducerSettings) (api.Producer, error) {
	put, err := b.putProducer(name, sent)
	return query(b, err, put)
}

// PreviewProducer answers as PutProducer would, and changes nothing.
func (b *Broker) PreviewProducer(name string, sent api.ProducerSettings) (api.Producer, error) {
	settings, err := b.parseProducer(name, sent)
	return query(b, err, func(*writer.Batch) (api.Producer, error) { return b.ledger.PreviewProducer(name, settings) })
}

func (b *Broker) parseProducer(name string, sent api.ProducerSettings) (txn.ProducerSettings, error) {
	settings, err := txn.ParseProducerSettings(sent)
	if err == nil && settings.CheckURL != "" {
		err = b.config.Guard.JudgeURL("checkUrl", settings.CheckURL)
	}
	return settings, cmp.Or(api.CheckName("name", name), err)
}

func (b *Broker) putProducer(name string, sent api.ProducerSettings) (command[api.Producer], error) {
	settings, err := b.parseProducer(name, sent)
	secret := webhook.NewSecret()
	return func(batch *writer.Batch) (api.Producer, error) {
		return b.withFence(b.ledger.PutProducer(batch, name, settings, secret))
	}, err
}

// Producer describes a producer, without its secret.
func (b *Broker) Producer(name string) (api.Producer, error) {
	return query(b, api.CheckName("name", name), func(*writer.Batch) (api.Producer, error) { return b.describeProducer(name) })
}

// Producers lists the producers by name.
func (b *Broker) Producers(page Page) (api.ProducerList, error) {
	return query(b, nil, func(*writer.Batch) (list api.ProducerList, err error) {
		list.Items, list.NextCursor, err = pageOf(page, b.ledger.ProducerNames(), b.describeProducer)
		return list, err
	})
}

// DeleteProducer removes a producer that has no undecided half.
func (b *Broker) DeleteProducer(name string) error {
	return b.change(api.CheckName("name", name), func(batch *writer.Batch) error { return b.deleteProducer(batch, name) })
}

// RecheckProducer asks now about all of a producer's undecided halves.
func (b *Broker) RecheckProducer(name string) (api.Rechecked, error) {
	if err := api.CheckName("name", name); err != nil {
		return api.Rechecked{}, err
	}
	bulk := txn.BulkRecheck{Producer: name}
	err := b.steps(func(batch *writer.Batch) (bool, error) { return b.ledger.RecheckAll(batch, &bulk) })
	return bulk.Result, err
}
